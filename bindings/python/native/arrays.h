#pragma once

#include <nanobind/ndarray.h>

#include <array>
#include <span>

#include "handles.h"

// Tensors over NumPy's memory, and NumPy arrays over others'. Nothing here copies elements.
// NumPy has no bfloat16 that DLPack can carry, so those arrays cross as int16, with a flag.

namespace penlight::python {

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

/// An argument, which keeps its array alive.
class Tensor {
 public:
  /// The array must be aligned, with no negative stride.
  Tensor(Array array, bool is_writable, bool is_bfloat16);

  void quantize(double scale, int64_t zero_point);
  void require_grad() { value_.reset(checked(penlight_tensor_requiring_grad, value_.get())); }

  const penlight_value* value() const { return value_.get(); }

 private:
  Array array_;
  Owned<penlight_value> value_;
};

/// A short cut for the usual call, whose arguments are a few different arrays that need no conversion.
class PlainArrays {
 public:
  explicit PlainArrays(const nb::tuple& arguments);

  /// Empty unless they all are.
  std::span<const penlight_value* const> values() const { return {values_.data(), count_}; }

 private:
  static constexpr size_t kMost = 8;
  struct Held {
    Held() = default;
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() {
      value.reset();
      if (buffer.obj != nullptr) PyBuffer_Release(&buffer);
    }

    Py_buffer buffer{};
    Owned<penlight_value> value;
  };

  static bool borrow(PyObject* array, Held& held);

  std::array<Held, kMost> held_;
  std::array<const penlight_value*, kMost> values_{};
  size_t count_ = 0;
};

/// A NumPy array or a QuantizedTensor that shares in the ownership of a result.
nb::object to_array(const penlight_value* tensor);

/// Consumes a DLPack capsule, and returns (NumPy array, is_bfloat16). Before version 1, DLPack did not say whether
/// memory may be written, so `is_known_writable` does.
nb::tuple from_dlpack(const nb::capsule& capsule, bool is_known_writable);

}  // namespace penlight::python
