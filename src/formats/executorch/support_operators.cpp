#include "formats/executorch/support_operators.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/quantized/affine.h"
#include "ops/quantized/grouped_linear.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/views.h"
#include "program/builtins/comparison.h"

namespace penlight::impl::executorch {
namespace {

void check_tensor_input(const Value& given, std::string_view name, DType dtype, const Dims& sizes, bool is_dynamic) {
  const TensorType expected{dtype, sizes};
  require(given.is_tensor(), "the input {} must be {}, got {}", name, expected, describe(given));
  const Tensor x = given.to_tensor();
  const bool fits = is_dynamic ? std::ranges::equal(x.sizes(), sizes, std::less_equal()) : x.sizes() == sizes;
  if (fits && x.dtype() == dtype) return;
  fail_with_hint(ErrorCode::InvalidArgument,
                 fits                       ? "convert the input to the dtype that the model was exported with"
                 : x.rank() != sizes.size() ? "give the input the dimensions that the model was exported with"
                                            : "for other sizes, export the model with dynamic_shapes that allow them",
                 "the input {} must be {}{}, got {}", name, expected, is_dynamic ? " or smaller" : "", x);
}

void check_fixed_input(const Value& given, std::string_view name, const Value& expected) {
  if (given.kind() == expected.kind() && values_equal(given, expected)) return;
  fail_with_hint(ErrorCode::InvalidArgument, "to vary it, pass it as a tensor and export the model again",
                 "the input {} was fixed at {} when the model was exported, got {}", name, to_string(expected),
                 to_string(given));
}

// Kernels write their results into tensors that the file declares. Delegates give a 0-d result a dimension.
Tensor as_declared(const Tensor& x, DType dtype, const Dims& sizes, bool is_dynamic) {
  const bool fits = is_dynamic ? x.rank() == sizes.size() : x.numel() == numel(sizes);
  require_valid(fits, "a step gave {}, where the program expects the shape {}", x, sizes);
  const Tensor converted = cast(x, dtype);
  return is_dynamic || x.sizes() == sizes ? converted : reshape(converted, sizes);
}

// The rows so far are the start of a tensor with room for all.
Tensor append_row(const Value& rows, const Tensor& row, int64_t index, int64_t capacity) {
  require_valid(index >= 0 && index < capacity, "a loop runs more than the {} times that it was exported for",
                capacity);
  const Dims sizes = concat({capacity}, row.sizes());
  const Tensor all = index == 0 ? full(sizes, 0, row.dtype()) : rows.to_tensor().with_view(View::contiguous(sizes));
  write(select(all, 0, index), row);
  return narrow(all, 0, 0, index + 1);
}

bool is_true(const Value& condition) {
  if (!condition.is_tensor()) return condition.to_scalar().to_bool();
  return std::ranges::count(read_integers(condition.to_tensor()), 0) == 0;
}

Tensor centered_integers(const Tensor& x, double scale, int64_t zero_point, int64_t low, int64_t high, DType dtype) {
  // By way of the integers, which the planner can then multiply as they are.
  return centered(quantize(x, scale, zero_point, {low, high}, dtype), zero_point);
}

TensorPair quantize_rows(const Tensor& x, int64_t row_dims) {
  const IntegerRange range = range_of(DType::Int8);
  const DynamicParameters found =
      dynamic_parameters(x, range, static_cast<int>(std::clamp<int64_t>(row_dims, 0, x.rank())));
  return {quantize_centered(x, found.scale, found.zero_point, range), found.scale};
}

constexpr int64_t kNibbleCenter = 8;

Tensor unpack_nibbles(const Tensor& packed, int64_t columns) {
  const Tensor pairs = stack({packed & Term::fixed(15), binary(ElementOp::ShiftRight, packed, Term::fixed(4))}, -1);
  return centered(narrow(flatten(pairs, -2), -1, 0, columns), Term::fixed(kNibbleCenter));
}

void add_operators(Registry& ops) {
  ops.declare(Trait::Rearranges, {"executorch::result", "executorch::in_order"});
  ops.add("executorch::input.tensor(Any given, str name, ScalarType dtype, int[] sizes, bool is_dynamic) -> ()",
          check_tensor_input);
  ops.add("executorch::input.fixed(Any given, str name, Any expected) -> ()", check_fixed_input);
  ops.add("executorch::result(Tensor x, ScalarType dtype, int[] sizes, bool is_dynamic) -> Tensor", as_declared);
  ops.add("executorch::append_row(Any rows, Tensor row, int index, int capacity) -> Tensor", append_row);
  ops.add("executorch::is_true(Any condition) -> bool", is_true);
  ops.add("executorch::round(Scalar a) -> int", [](const Scalar& a) {
    return a.is_integral() ? a.to_int() : Scalar(std::nearbyint(a.to_double())).to_int();
  });
  ops.add("executorch::choose(Scalar condition, Scalar a, Scalar b) -> Scalar",
          [](const Scalar& condition, const Scalar& a, const Scalar& b) { return condition.to_bool() ? a : b; });
  ops.add("executorch::in_order(Tensor x, int[] order) -> Tensor", [](const Tensor& x, const Dims& order) {
    require_valid(order.size() == x.rank(), "{} can't have the dim order {}", x, order);
    return in_order(x, order);
  });
  ops.add("xnnpack::grouped_linear(Tensor x, Tensor codes, Tensor scales, bool rounds_rows) -> Tensor",
          [](const Tensor& x, const Tensor& codes, const Tensor& scales, bool rounds_rows) {
            return grouped_linear(x, codes, scales,
                                  rounds_rows ? Quantized::Rounding::Rows : Quantized::Rounding::None);
          });
  // The argument's name tells a trainer that it is a parameter.
  ops.add("xnnpack::add_bias(Tensor x, Tensor bias) -> Tensor",
          [](const Tensor& x, const Tensor& bias) { return x + bias; });
  ops.add("xnnpack::unpack(Tensor packed, int columns) -> Tensor", unpack_nibbles);
  // Unlike `aten::mul`, it promises that the number never changes.
  ops.add("xnnpack::scale(Tensor x, float factor) -> Tensor",
          [](const Tensor& x, double factor) { return x * factor; });
  // Both give the integers less their zero point, as floats. The second adds each row's scale.
  ops.add("xnnpack::quantize(Tensor x, float scale, int zero_point, int low, int high, ScalarType dtype) -> Tensor",
          centered_integers);
  ops.add("xnnpack::quantize_rows(Tensor x, int row_dims) -> (Tensor, Tensor)", quantize_rows);
}

}  // namespace

const Registry& support_operators() {
  // Never destroyed: another thread may still be in a call while the process exits.
  static const Registry* const registry = [] {
    auto ops = std::make_unique<Registry>();
    add_operators(*ops);
    return ops.release();
  }();
  return *registry;
}

}  // namespace penlight::impl::executorch
