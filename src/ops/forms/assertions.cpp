// What an exported graph assumed while it was traced, and checks as it runs.

#include "graph/record.h"
#include "ops/arguments.h"

namespace penlight::impl {
namespace {

void assert_number(const Scalar& holds, std::string_view message) { require(holds.to_bool(), "{}", message); }

void assert_tensor(const Tensor& holds, std::string_view message) {
  require(holds.numel() == 1, "the truth of {} is ambiguous, since it has {} elements", holds, holds.numel());
  assert_number(item(holds), message);
}

// Strides are left unchecked: no result here depends on those that the example had.
void assert_metadata(const Tensor& tensor, const OptionalDims& sizes, Unused /*strides*/, OptionalDType dtype,
                     Unused /*device*/, Strided /*layout*/) {
  if (sizes) require(tensor.sizes() == *sizes, "expected the shape {}, got {}", *sizes, tensor);
  if (dtype) require(tensor.dtype() == *dtype, "expected {}, got {}", *dtype, tensor);
}

void constrain_range(const Scalar& size, OptionalInt least, OptionalInt most) {
  if (least) require(size.to_int() >= *least, "the value must be at least {}, got {}", *least, size);
  if (most) require(size.to_int() <= *most, "the value must be at most {}, got {}", *most, size);
}

}  // namespace

void add_assertions(Registry& ops) {
  ops.add("aten::_assert_scalar(Scalar self, str assert_msg) -> ()", assert_number);
  ops.add("aten::_assert_async(Tensor self) -> ()",
          [](const Tensor& holds) { assert_tensor(holds, "an assertion in the model failed"); });
  ops.add("aten::_assert_async.msg(Tensor self, str assert_msg) -> ()", assert_tensor);
  ops.add(
      "aten::_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? dtype=None, *, "
      "Device? device=None, Layout? layout=None) -> ()",
      assert_metadata);
  ops.add("aten::sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()", constrain_range);
  ops.add(
      "aten::sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
      [](const Scalar& size, OptionalInt least, OptionalInt most) { constrain_range(size, least.value_or(0), most); });
}

}  // namespace penlight::impl
