#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include "core/dtype.h"

namespace penlight::impl {

/// A Python number: bool, int, float or complex.
class Scalar {
 public:
  // NOLINTBEGIN(google-explicit-constructor): operators take plain numbers.
  template <std::integral T>
  Scalar(T value) : dtype_(std::same_as<T, bool> ? DType::Bool : DType::Int64), int_(static_cast<int64_t>(value)) {}
  Scalar(double value) : dtype_(DType::Float64), real_(value) {}
  // NOLINTEND(google-explicit-constructor)
  static Scalar complex(double real, double imag);

  /// Reads one element.
  static Scalar load(const void* element, DType dtype);
  /// Writes one element, converting as a cast does.
  void store(void* element, DType dtype) const;

  /// Bool, Int64, Float64 or Complex128.
  DType dtype() const { return dtype_; }
  bool is_integral() const { return dtype_ == DType::Int64 || dtype_ == DType::Bool; }

  /// Of a complex number, these two give the real part.
  double to_double() const { return is_integral() ? static_cast<double>(int_) : real_; }
  int64_t to_int() const;
  double imag() const { return imag_; }
  bool to_bool() const { return int_ != 0 || real_ != 0 || imag_ != 0; }
  bool equals(double value) const { return to_double() == value && imag_ == 0; }

 private:
  DType dtype_;
  int64_t int_ = 0;
  double real_ = 0;
  double imag_ = 0;
};

/// As Python prints it.
std::string to_string(const Scalar& scalar);

}  // namespace penlight::impl

template <>
struct fmt::formatter<penlight::impl::Scalar> : penlight::impl::FormatWithToString {};
