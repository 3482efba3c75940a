#include "graph/element_op.h"

#include <array>

namespace penlight::impl {

std::string_view name_of(ElementOp op) {
  static constexpr auto kNames = std::to_array<std::string_view>({
      "copy",       "neg",         "abs",        "sign",  "floor",     "ceil",  "round",      "trunc",     "sqrt",
      "exp",        "expm1",       "log",        "log1p", "log2",      "log10", "sin",        "cos",       "tan",
      "asin",       "acos",        "atan",       "sinh",  "cosh",      "tanh",  "erf",        "sigmoid",   "silu",
      "gelu",       "gelu_tanh",   "hardswish",  "add",   "sub",       "mul",   "div",        "floor_div", "remainder",
      "fmod",       "pow",         "max",        "min",   "atan2",     "hypot", "and",        "or",        "xor",
      "shift_left", "shift_right", "wrap_index", "equal", "not_equal", "less",  "less_equal", "select",
  });
  static_assert(kNames.size() == static_cast<size_t>(ElementOp::Select) + 1);
  return kNames[static_cast<size_t>(op)];
}

}  // namespace penlight::impl
