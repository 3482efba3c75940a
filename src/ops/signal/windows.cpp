#include <array>
#include <numbers>
#include "graph/record.h"
#include "ops/creation/factories.h"
#include "ops/creation/options.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/special.h"

namespace penlight::impl {
namespace {

// From -1 to 1 over one period. A window of one sample has only its middle.
Tensor window_places(int64_t length, bool periodic) {
  require(length >= 0, "the window's length must not be negative, got {}", length);
  if (length <= 1) return repeated(0, {length}, DType::Float64);
  return cast(iota(length), DType::Float64) * (2 / static_cast<double>(periodic ? length : length - 1)) - 1;
}

Tensor bartlett(int64_t length, bool periodic, OptionalDType dtype) {
  return cast(1 - abs(window_places(length, periodic)), dtype.value_or(DType::Float32));
}

Tensor kaiser_beta(int64_t length, bool periodic, double beta, OptionalDType dtype) {
  const auto height = [beta](const Tensor& x) {
    return special(SpecialFunction::BesselI0, beta * sqrt(abs(1 - x * x)));
  };
  return cast(height(window_places(length, periodic)) / height(literal(0, DType::Float64)),
              dtype.value_or(DType::Float32));
}

Tensor kaiser(int64_t length, bool periodic, OptionalDType dtype) { return kaiser_beta(length, periodic, 12, dtype); }

// a0 - a1 cos(x) + a2 cos(2x), over one period.
Tensor cosine_window(int64_t length, bool periodic, std::array<double, 3> a, OptionalDType dtype) {
  require(length >= 0, "the window's length must not be negative, got {}", length);
  if (length <= 1) return full({length}, 1, dtype.value_or(DType::Float32));
  const auto period = static_cast<double>(periodic ? length : length - 1);
  const Tensor angle = cast(iota(length), DType::Float64) * (2 * std::numbers::pi / period);
  return cast(a[0] - a[1] * cos(angle) + a[2] * cos(2 * angle), dtype.value_or(DType::Float32));
}

Tensor general_hamming(int64_t length, bool periodic, double alpha, double beta, OptionalDType dtype) {
  return cosine_window(length, periodic, {alpha, beta, 0}, dtype);
}

Tensor hamming_alpha(int64_t length, bool periodic, double alpha, OptionalDType dtype) {
  return general_hamming(length, periodic, alpha, 0.46, dtype);
}

Tensor hamming(int64_t length, bool periodic, OptionalDType dtype) {
  return hamming_alpha(length, periodic, 0.54, dtype);
}

Tensor hann(int64_t length, bool periodic, OptionalDType dtype) {
  return general_hamming(length, periodic, 0.5, 0.5, dtype);
}

Tensor blackman(int64_t length, bool periodic, OptionalDType dtype) {
  return cosine_window(length, periodic, {0.42, 0.5, 0.08}, dtype);
}

template <auto kWindow>
Tensor periodic_window(int64_t length, OptionalDType dtype) {
  return kWindow(length, true, dtype);
}

template <auto kWindow>
void add_window(Registry& ops, const std::string& name) {
  ops.add(factory(name + "(int window_length"), with_options<periodic_window<kWindow>, int64_t>);
  ops.add(factory(name + ".periodic(int window_length, bool periodic"), with_options<kWindow, int64_t, bool>);
}

}  // namespace

void add_windows(Registry& ops) {
  add_window<hann>(ops, "hann_window");
  add_window<blackman>(ops, "blackman_window");
  add_window<hamming>(ops, "hamming_window");
  ops.add(factory("hamming_window.periodic_alpha(int window_length, bool periodic, float alpha"),
          with_options<hamming_alpha, int64_t, bool, double>);
  ops.add(factory("hamming_window.periodic_alpha_beta(int window_length, bool periodic, float alpha, float beta"),
          with_options<general_hamming, int64_t, bool, double, double>);
  add_window<bartlett>(ops, "bartlett_window");
  add_window<kaiser>(ops, "kaiser_window");
  ops.add(factory("kaiser_window.beta(int window_length, bool periodic, float beta"),
          with_options<kaiser_beta, int64_t, bool, double>);
}

}  // namespace penlight::impl
