#include "arrays.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

namespace penlight::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype dlpack_type(Code code, uint8_t bits) { return {static_cast<uint8_t>(code), bits, 1}; }

struct ElementType {
  penlight_dtype penlight;
  nb::dlpack::dtype dlpack;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {PENLIGHT_UINT8, dlpack_type(Code::UInt, 8)},
    {PENLIGHT_INT8, dlpack_type(Code::Int, 8)},
    {PENLIGHT_INT16, dlpack_type(Code::Int, 16)},
    {PENLIGHT_INT32, dlpack_type(Code::Int, 32)},
    {PENLIGHT_INT64, dlpack_type(Code::Int, 64)},
    {PENLIGHT_FLOAT16, dlpack_type(Code::Float, 16)},
    {PENLIGHT_FLOAT32, dlpack_type(Code::Float, 32)},
    {PENLIGHT_FLOAT64, dlpack_type(Code::Float, 64)},
    {PENLIGHT_COMPLEX64, dlpack_type(Code::Complex, 64)},
    {PENLIGHT_COMPLEX128, dlpack_type(Code::Complex, 128)},
    {PENLIGHT_BOOL, dlpack_type(Code::Bool, 8)},
    {PENLIGHT_BFLOAT16, dlpack_type(Code::Bfloat, 16)},
    {PENLIGHT_UINT16, dlpack_type(Code::UInt, 16)},
    {PENLIGHT_UINT32, dlpack_type(Code::UInt, 32)},
});

template <class Key>
const ElementType& element_type(Key ElementType::*member, Key key) {
  const auto found = std::ranges::find(kElementTypes, key, member);
  if (found == kElementTypes.end()) throw nb::type_error("Penlight has no dtype for its elements");
  return *found;
}

/// The bytes from the first element to the last.
size_t extent_of(const Array& array) {
  if (array.size() == 0) return 0;
  size_t last = 0;
  for (size_t i = 0; i < array.ndim(); ++i) last += (array.shape(i) - 1) * array.stride(i);
  return (last + 1) * array.itemsize();
}

template <class... Access>
nb::object numpy_view(void* data, penlight_dtype dtype, size_t rank, const int64_t* shape, const int64_t* strides,
                      const nb::capsule& owner) {
  const std::vector<size_t> sizes(shape, shape + rank);
  const ElementType& type = element_type(&ElementType::penlight, dtype == PENLIGHT_BFLOAT16 ? PENLIGHT_INT16 : dtype);
  return nb::cast(nb::ndarray<nb::numpy, Access...>(data, rank, sizes.data(), owner, strides, type.dlpack));
}

template <class Object, class Deleter>
nb::capsule owner_of(std::unique_ptr<Object, Deleter> object) {
  nb::capsule owner(object.get(), [](void* pointer) noexcept { Deleter()(static_cast<Object*>(pointer)); });
  static_cast<void>(object.release());  // NOLINT(bugprone-unused-return-value): the capsule has it.
  return owner;
}

}  // namespace

Tensor::Tensor(Array array, bool is_writable, bool is_bfloat16) : array_(std::move(array)) {
  const penlight_dtype dtype =
      is_bfloat16 ? PENLIGHT_BFLOAT16 : element_type(&ElementType::dlpack, array_.dtype()).penlight;
  value_.reset(checked(penlight_tensor_borrow, array_.data(), extent_of(array_), is_writable, dtype, array_.shape_ptr(),
                       array_.stride_ptr(), array_.ndim()));
}

void Tensor::quantize(double scale, int64_t zero_point) {
  value_.reset(checked(penlight_tensor_quantized, value(), scale, zero_point));
}

PlainArrays::PlainArrays(const nb::tuple& arguments) {
  const size_t count = arguments.size();
  for (size_t i = 0; i < count; ++i) {
    PyObject* const array = PyTuple_GetItem(arguments.ptr(), static_cast<Py_ssize_t>(i));
    const bool is_repeated = std::ranges::any_of(held_, [&](const Held& held) { return held.buffer.obj == array; });
    if (i == kMost || is_repeated || std::string_view(Py_TYPE(array)->tp_name) != "numpy.ndarray" ||
        !borrow(array, held_[i]))
      return;
    values_[i] = held_[i].value.get();
  }
  count_ = count;
}

bool PlainArrays::borrow(PyObject* array, Held& held) {
  Py_buffer& buffer = held.buffer;
  if (PyObject_GetBuffer(array, &buffer, PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return false;
  }
  // NumPy gives one letter only for aligned elements in the machine's byte order.
  const std::string_view format = buffer.format;
  const auto is_among = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format) != std::string_view::npos;
  };
  constexpr int kMostDims = 8;
  if (buffer.len == 0 || buffer.ndim > kMostDims || !is_among("efdbhilqB?")) return false;
  const Code code = is_among("efd") ? Code::Float : is_among("B") ? Code::UInt : is_among("?") ? Code::Bool : Code::Int;
  const penlight_dtype dtype =
      element_type(&ElementType::dlpack, dlpack_type(code, static_cast<uint8_t>(8 * buffer.itemsize))).penlight;
  std::array<int64_t, kMostDims> shape{};
  std::copy_n(buffer.shape, buffer.ndim, shape.begin());
  held.value.reset(checked(penlight_tensor_borrow, buffer.buf, static_cast<size_t>(buffer.len), true, dtype,
                           shape.data(), nullptr, static_cast<size_t>(buffer.ndim)));
  return true;
}

nb::object to_array(const penlight_value* tensor) {
  Owned<penlight_value> share(checked(penlight_value_share, tensor));
  void* const data = penlight_tensor_data(share.get(), nullptr);
  const penlight_dtype dtype = penlight_tensor_dtype(tensor);
  nb::object array = numpy_view(data, dtype, penlight_tensor_rank(tensor), penlight_tensor_shape(tensor),
                                penlight_tensor_strides(tensor), owner_of(std::move(share)));
  if (dtype == PENLIGHT_BFLOAT16) return nb::module_::import_("penlight._arrays").attr("as_bfloat16")(array);

  double scale = 0;
  int64_t zero_point = 0;
  if (!penlight_tensor_quantization(tensor, &scale, &zero_point)) return array;
  return nb::module_::import_("penlight._arrays").attr("QuantizedTensor")(array, scale, zero_point);
}

nb::tuple from_dlpack(const nb::capsule& capsule, bool is_known_writable) {
  const bool can_tell = is_known_writable || PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  nb::ndarray<nb::device::cpu> writable;
  const bool is_writable = can_tell && nb::try_cast(capsule, writable, false);
  auto owned = std::make_unique<Array>(writable);
  Array& array = *owned;
  if (!is_writable && !nb::try_cast(capsule, array, false)) throw nb::type_error("it is not in the CPU's memory");

  const penlight_dtype dtype = element_type(&ElementType::dlpack, array.dtype()).penlight;
  const auto view = is_writable ? &numpy_view<> : &numpy_view<nb::ro>;
  const nb::capsule owner = owner_of(std::move(owned));
  return nb::make_tuple(
      view(const_cast<void*>(array.data()), dtype, array.ndim(), array.shape_ptr(), array.stride_ptr(), owner),
      dtype == PENLIGHT_BFLOAT16);
}

}  // namespace penlight::python
