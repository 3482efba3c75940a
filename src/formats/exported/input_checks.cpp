#include "formats/exported/input_checks.h"

#include <algorithm>
#include <cmath>

#include "formats/exported/formula.h"
#include "program/builtins/comparison.h"

namespace penlight::impl::exported {
namespace {

constexpr int64_t kDynamic = -1;
constexpr int64_t kUnbounded = kMaxElements;
constexpr std::string_view kShapesHint = "change the input, or export again with other dynamic_shapes";

// What the emitted code calls.

std::string shape_text(const Dims& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += (text.empty() ? "" : ",") + (size == kDynamic ? "?" : std::to_string(size));
  return "[" + text + "]";
}

void check_tensor(const Value& input, std::string_view name, DType dtype, const Dims& sizes) {
  require(input.is_tensor(), "the input {} must be a tensor, got {}", name, describe(input));
  const Tensor x = input.to_tensor();
  if (x.dtype() != dtype) {
    fail_with_hint(ErrorCode::InvalidArgument, fmt::format("convert it to {}", dtype),
                   "the input {} must have the dtype {}, got {}", name, dtype, x);
  }
  if (x.rank() != sizes.size()) {
    fail_with_hint(ErrorCode::InvalidArgument,
                   x.rank() == sizes.size() - 1 ? "add a batch dimension of size 1 in front" : "",
                   "the input {} must have {} dimensions, {}, got {}", name, sizes.size(), shape_text(sizes), x);
  }
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (sizes[dim] == kDynamic || sizes[dim] == x.sizes()[dim]) continue;
    const bool has_channels_last = x.rank() == 4 && dim == 1 && x.sizes()[3] == sizes[1];
    fail_with_hint(
        ErrorCode::InvalidArgument,
        has_channels_last ? "the input looks like [N,H,W,C]; the model takes [N,C,H,W]" : kShapesHint,
        "dimension {} of the input {} must be {}, got {}: the model was exported for the shape {}, and got {}", dim,
        name, sizes[dim], x.sizes()[dim], shape_text(sizes), x);
  }
}

void check_constant(const Value& input, std::string_view name, const Value& exported) {
  const auto is_nan = [](const Value& x) { return x.kind() == Value::Kind::Float && std::isnan(x.to_double()); };
  if ((!input.is_tensor() && values_equal(input, exported)) || (is_nan(input) && is_nan(exported))) return;
  fail_with_hint(ErrorCode::InvalidArgument, "to let it vary, make it a tensor and export again",
                 "the input {} must be {}, the constant that the model was exported with, got {}", name,
                 to_string(exported), to_string(input));
}

void check_range(int64_t size, std::string_view what, int64_t least, int64_t most) {
  if (size >= least && (most == kUnbounded || size <= most)) return;
  const std::string range =
      most == kUnbounded ? fmt::format("at least {}", least) : fmt::format("from {} to {}", least, most);
  fail_with_hint(ErrorCode::InvalidArgument, kShapesHint, "{} must be {}, got {}", what, range, size);
}

void check_relation(int64_t size, std::string_view what, const Scalar& expected, std::string_view reason) {
  if (expected.to_double() == static_cast<double>(size)) return;
  fail_with_hint(ErrorCode::InvalidArgument, kShapesHint, "{} must be {}, to fit {}, got {}", what, expected, reason,
                 size);
}

// The n for which `size` is `factor * n + offset`.
int64_t solve(int64_t size, std::string_view what, int64_t factor, int64_t offset) {
  int64_t product = 0;
  if (!__builtin_sub_overflow(size, offset, &product) && product % factor == 0) return product / factor;
  fail_with_hint(ErrorCode::InvalidArgument, kShapesHint, "{} must be a multiple of {}{}, got {}", what, factor,
                 offset % factor == 0 ? "" : fmt::format(" plus {}", offset), size);
}

void check_guard(const Value& holds, std::string_view guard, const Value& names, const Value& inputs) {
  if (holds.to_scalar().to_bool()) return;
  std::string given;
  for (size_t i = 0; i < names.items().size(); ++i) {
    given += fmt::format("{}{} = {}", i == 0 ? "" : ", ", names.items()[i].to_text(), to_string(inputs.items()[i]));
  }
  fail_with_hint(ErrorCode::InvalidArgument, kShapesHint, "the model was exported only for sizes where {}, got {}",
                 guard, given);
}

// It is none of the model's operators, so it has no name to put before its errors.
template <auto kCheck>
Slot call_check(Emitter& code, const std::vector<Slot>& arguments) {
  // Never destroyed, like the registry.
  static const Operator* const op = [] {
    const BoxedFunction function(kCheck);
    Schema schema;
    schema.arguments.resize(function.parameters().value_or(std::span<const BoxedFunction::Fits>()).size());
    return new Operator(std::move(schema), function, Operator::Form::Plain);
  }();
  return code.call(*op, arguments);
}

// Each run of letters and digits, in lower case and with an underscore after it.
std::string plain_name(std::string_view path) {
  std::string name;
  for (const char c : std::string(path) + ' ') {
    const bool is_upper = c >= 'A' && c <= 'Z';
    if (is_upper || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      name += is_upper ? static_cast<char>(c - 'A' + 'a') : c;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return name;
}

// A size that may vary has the example's as a hint.
int64_t example_of(Choice size) {
  const Json* hint = size.tag == "as_expr" ? size.value->find("hint") : nullptr;
  const Json* number = size.tag == "as_int"                 ? size.value
                       : hint == nullptr                    ? nullptr
                       : hint->kind() == Json::Kind::Object ? choice_of(*hint).value
                                                            : hint;
  return number != nullptr && number->kind() == Json::Kind::Int ? number->to_int() : 2;
}

// `name` is "min_val" or "max_val".
std::optional<int64_t> bound_of(const Json& program, const std::optional<Formula::Linear>& size,
                                std::string_view name) {
  const Json* range = size && size->factor > 0 ? program["range_constraints"].find(size->symbol) : nullptr;
  const Json* number = range != nullptr ? range->find(name) : nullptr;
  if (!size || number == nullptr || !(std::abs(number->to_double()) < static_cast<double>(kUnbounded)))
    return std::nullopt;
  return size->factor * number->to_int() + size->offset;
}

class InputChecker {
 public:
  InputChecker(Emitter& code, const Json& program) : code_(code), program_(program) {}

  void add_input(Choice input, const LeafArgument& argument, size_t index) {
    // A guard reaches an input by its path, or by its place among all the leaves.
    const size_t name_end = std::min(argument.path.find('['), argument.path.size());
    references_ = {fmt::format("L['{}']{}", argument.path.substr(0, name_end), argument.path.substr(name_end)),
                   fmt::format("L['flat_args'][{}]", index)};
    const Json& graph = program_["graph_module"]["graph"];
    const std::string* name = name_of(input);
    plain_names_ = {plain_name(argument.path), plain_name(name != nullptr ? *name : "")};
    add_reference("", argument.slot);
    if (name == nullptr) {
      call_check<check_constant>(code_, {argument.slot, text(argument.path), code_.constant(literal_of(input))});
    } else if (input.tag == "as_tensor") {
      add_tensor(tensor_meta(graph, *name), argument);
    } else if (input.tag == "as_sym_int") {
      add_size(choice_of(graph["sym_int_values"][*name]), argument.slot, "the input " + argument.path, "");
    }
  }

  // A size that is a symbol defines it. Other symbols are solved for, and then the remaining sizes must follow.
  void check_sizes() {
    for (const bool may_solve : {false, true}) {
      for (Size& size : sizes_) {
        if (!size.linear || size.linear->factor <= 0 || symbols_.contains(size.linear->symbol)) continue;
        const auto& [symbol, factor, offset] = *size.linear;
        if (!may_solve && (factor != 1 || offset != 0)) continue;
        check_bounds(size);
        symbols_[symbol] =
            may_solve
                ? call_check<solve>(code_, {size.slot, text(size.what), code_.constant(factor), code_.constant(offset)})
                : size.slot;
        sources_[symbol] = size.what;
        size.defines_symbol = true;
      }
    }
    for (const Size& size : sizes_) {
      const std::optional<Slot> expected = size.defines_symbol ? std::nullopt : size.formula.emit(code_, symbols_);
      if (!expected) continue;
      const bool has_source = size.linear && sources_.contains(size.linear->symbol);
      call_check<check_relation>(code_, {size.slot, text(size.what), *expected,
                                         text(has_source ? sources_[size.linear->symbol] : "the other sizes")});
      check_bounds(size);
    }
  }

  void check_guards(std::span<const Json> guards, std::span<const LeafArgument> arguments) {
    std::vector<Value> names;
    std::vector<Slot> slots;
    for (const LeafArgument& argument : arguments) {
      names.emplace_back(argument.path);
      slots.push_back(argument.slot);
    }
    const Slot all_names = code_.constant(Value::tuple(std::move(names)));
    const Slot all_inputs = code_.emit(OpCode::MakeTuple, slots);
    for (const Json& guard : guards) {
      const std::string& source = guard.to_text();
      // No result depends on how an input lies in memory.
      if (source.find(".stride()") != std::string::npos || source.find(".storage_offset()") != std::string::npos)
        continue;
      if (const std::optional<Slot> holds = emit_guard(source)) {
        call_check<check_guard>(code_, {*holds, text(source), all_names, all_inputs});
      } else {
        code_.fail({ErrorCode::Unsupported,
                    fmt::format("the model holds only for inputs where {}, which Penlight cannot evaluate", source), "",
                    "export it with fixed sizes, or state the sizes with torch.export.Dim"});
      }
    }
  }

 private:
  struct Size {
    Slot slot;
    std::string what;
    Formula formula;
    std::optional<Formula::Linear> linear;
    bool defines_symbol = false;
  };

  void add_reference(std::string_view accessor, Slot slot) {
    for (const std::string& reference : references_) symbols_[fmt::format("{}{}", reference, accessor)] = slot;
    for (const std::string& name : plain_names_) by_plain_name_.emplace(name + plain_name(accessor), slot);
  }

  // The file does not keep every name that a guard uses, such as those of a named tuple's fields and of `*args`. But
  // the graph's inputs are named after the same paths.
  std::optional<Slot> emit_guard(std::string_view source) {
    const std::optional<Formula> formula = Formula::parse(source);
    if (!formula) return std::nullopt;
    for (const std::string& symbol : formula->symbols()) {
      const auto found =
          by_plain_name_.find(plain_name(std::string_view(symbol).substr(symbol.starts_with('L') ? 1 : 0)));
      if (found != by_plain_name_.end()) symbols_.emplace(symbol, found->second);
    }
    return formula->emit(code_, symbols_);
  }

  void add_tensor(const Json& meta, const LeafArgument& argument) {
    std::vector<Value> fixed;
    for (const Json& size : meta["sizes"].items()) {
      const Choice choice = choice_of(size);
      fixed.emplace_back(choice.tag == "as_int" ? choice.value->to_int() : kDynamic);
    }
    const Slot dtype = code_.constant(static_cast<int64_t>(dtype_of(meta["dtype"])));
    call_check<check_tensor>(code_, {argument.slot, text(argument.path), dtype, code_.constant(Value::list(fixed))});
    for (size_t dim = 0; dim < fixed.size(); ++dim) {
      const Slot size = fixed[dim].to_int() == kDynamic
                            ? code_.builtin("aten::size.int", {argument.slot, code_.constant(dim)})
                            : code_.constant(fixed[dim]);
      add_size(choice_of(meta["sizes"].at(dim)), size, fmt::format("dimension {} of the input {}", dim, argument.path),
               fmt::format(".size()[{}]", dim));
    }
  }

  void add_size(Choice size, Slot slot, std::string what, std::string_view accessor) {
    add_reference(accessor, slot);
    if (size.tag != "as_expr") return;
    if (const std::optional<Formula> formula = Formula::parse((*size.value)["expr_str"].to_text())) {
      sizes_.push_back({slot, std::move(what), *formula, formula->linear()});
    }
  }

  void check_bounds(const Size& size) {
    if (!size.linear || size.linear->factor <= 0 || program_["range_constraints"].find(size.linear->symbol) == nullptr)
      return;
    const auto bound = [&](std::string_view name, int64_t if_none) {
      return bound_of(program_, size.linear, name).value_or(if_none);
    };
    // Tracing assumes that every size is at least 2, so PyTorch does not hold a caller to that.
    const int64_t least = bound("min_val", 0);
    call_check<check_range>(code_, {size.slot, text(size.what), code_.constant(least == 1 || least == 2 ? 0 : least),
                                    code_.constant(bound("max_val", kUnbounded))});
  }

  Slot text(std::string value) { return code_.constant(std::move(value)); }

  Emitter& code_;
  const Json& program_;
  std::vector<std::string> references_;   // To the input that is being added.
  std::vector<std::string> plain_names_;  // Likewise.
  Symbols by_plain_name_;
  std::vector<Size> sizes_;
  Symbols symbols_;
  std::map<std::string, std::string> sources_;  // For each symbol, the size that defines it.
};

}  // namespace

DeclaredValue declaration_of(const Json& program, Choice input) {
  const Json& graph = program["graph_module"]["graph"];
  const std::string* name = name_of(input);
  if (name == nullptr) return {.example = literal_of(input)};
  if (input.tag == "as_sym_int") return {.example = example_of(choice_of(graph["sym_int_values"][*name]))};
  if (input.tag != "as_tensor") return {.example = input.tag == "as_sym_bool" ? Value(true) : Value(1.0)};
  const Json& meta = tensor_meta(graph, *name);
  DeclaredValue declared{.kind = DeclaredValue::Kind::Tensor, .type = {dtype_of(meta["dtype"]), {}}};
  for (const Json& each : meta["sizes"].items()) {
    const Choice size = choice_of(each);
    declared.example_sizes.push_back(example_of(size));
    declared.type.sizes.push_back(size.tag == "as_int" ? size.value->to_int() : kDynamic);
    const std::optional<Formula> formula =
        size.tag == "as_expr" ? Formula::parse((*size.value)["expr_str"].to_text()) : std::nullopt;
    declared.largest_sizes.push_back(formula ? bound_of(program, formula->linear(), "max_val").value_or(kDynamic)
                                             : declared.type.sizes.back());
  }
  return declared;
}

void check_inputs(Emitter& code, const Json& program, std::span<const Choice> inputs,
                  std::span<const LeafArgument> arguments) {
  InputChecker checker(code, program);
  for (size_t i = 0; i < inputs.size(); ++i) checker.add_input(inputs[i], arguments[i], i);
  checker.check_sizes();
  if (const Json* guards = program.find("guards_code")) checker.check_guards(guards->items(), arguments);
}

}  // namespace penlight::impl::exported
