#include <optional>

#include "api/c/handles.h"
#include "core/dtype.h"
#include "core/limits.h"

using namespace penlight;
using namespace penlight::c;

namespace {

Shape shape_of(const int64_t* sizes, size_t rank, const char* name) {
  impl::require(rank <= impl::kMaxRank, "a tensor may have at most {} dimensions, got {}", impl::kMaxRank, rank);
  const std::span<const int64_t> given = array_of(sizes, rank, name);
  return {given.begin(), given.end()};
}

// What the result refers to lives as long as the handle, with which it shares its state.
std::optional<Tensor> tensor_in(const penlight_value* value) {
  if (penlight_value_kind(value) != PENLIGHT_KIND_TENSOR) return std::nullopt;
  return value_of(value).to_tensor();
}

}  // namespace

penlight_value* penlight_tensor_zeros(penlight_dtype dtype, const int64_t* shape, size_t rank, penlight_error** error) {
  return reporting(
      error, [&] { return to_handle(Tensor::zeros(impl::dtype_from_code(dtype), shape_of(shape, rank, "shape"))); });
}

penlight_value* penlight_tensor_borrow(const void* data, size_t size, bool writable, penlight_dtype dtype,
                                       const int64_t* shape, const int64_t* strides, size_t rank,
                                       penlight_error** error) {
  return reporting(error, [&] {
    const std::span<std::byte> memory = array_of(static_cast<std::byte*>(const_cast<void*>(data)), size, "data");
    const DType type = impl::dtype_from_code(dtype);
    const Shape sizes = shape_of(shape, rank, "shape");
    const Shape steps = strides != nullptr ? shape_of(strides, rank, "strides") : Shape();
    return to_handle(writable ? Tensor::borrow(memory, type, sizes, steps)
                              : Tensor::borrow(std::span<const std::byte>(memory), type, sizes, steps));
  });
}

penlight_value* penlight_tensor_convert(const penlight_value* tensor, penlight_dtype dtype, penlight_error** error) {
  return reporting(error,
                   [&] { return to_handle(value_of(tensor, "tensor").to_tensor().to(impl::dtype_from_code(dtype))); });
}

penlight_value* penlight_tensor_quantized(const penlight_value* integers, double scale, int64_t zero_point,
                                          penlight_error** error) {
  return reporting(error, [&] {
    return to_handle(value_of(integers, "integers").to_tensor().quantized({scale, zero_point}));
  });
}

penlight_dtype penlight_tensor_dtype(const penlight_value* tensor) {
  const std::optional<Tensor> found = tensor_in(tensor);
  return found ? static_cast<penlight_dtype>(found->dtype()) : -1;
}

size_t penlight_tensor_rank(const penlight_value* tensor) {
  const std::optional<Tensor> found = tensor_in(tensor);
  return found ? found->shape().size() : 0;
}

const int64_t* penlight_tensor_shape(const penlight_value* tensor) {
  const std::optional<Tensor> found = tensor_in(tensor);
  return found ? found->shape().data() : nullptr;
}

const int64_t* penlight_tensor_strides(const penlight_value* tensor) {
  const std::optional<Tensor> found = tensor_in(tensor);
  return found ? found->strides().data() : nullptr;
}

void* penlight_tensor_data(const penlight_value* tensor, size_t* size) {
  const std::optional<Tensor> found = tensor_in(tensor);
  const std::span<const std::byte> bytes = found ? found->bytes() : std::span<const std::byte>();
  if (size != nullptr) *size = bytes.size();
  return const_cast<std::byte*>(bytes.data());
}

bool penlight_tensor_quantization(const penlight_value* tensor, double* scale, int64_t* zero_point) {
  const std::optional<Tensor> found = tensor_in(tensor);
  const std::optional<Quantization> quantization = found ? found->quantization() : std::nullopt;
  if (!quantization) return false;
  if (scale != nullptr) *scale = quantization->scale;
  if (zero_point != nullptr) *zero_point = quantization->zero_point;
  return true;
}

penlight_value* penlight_tensor_requiring_grad(const penlight_value* tensor, penlight_error** error) {
  return reporting(error, [&] { return to_handle(value_of(tensor, "tensor").to_tensor().requiring_grad()); });
}
