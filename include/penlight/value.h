#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "penlight/export.h"
#include "penlight/tensor.h"

namespace penlight {

/// An argument or a result: None, a number, a string, a tensor, or a list, tuple or dict of values.
/// A Value never changes, and is cheap to copy.
class PENLIGHT_API Value {
 public:
  /// Later releases may add kinds.
  enum class Kind { None, Bool, Int, Float, Complex, String, Tensor, List, Tuple, Dict };
  using Entries = std::vector<std::pair<Value, Value>>;

  // NOLINTBEGIN(google-explicit-constructor): `forward({image, 3, "text"})` should read like Python.
  /// None.
  Value() noexcept = default;
  template <std::same_as<bool> T>  // A template, so that pointers do not convert.
  Value(T value) : Value(of_bool(value)) {}
  template <std::integral T>
  requires(!std::same_as<T, bool>) Value(T value) : Value(of_int(static_cast<std::int64_t>(value))) {}
  Value(double value);
  Value(std::complex<double> value);
  Value(std::string value);
  Value(const char* value);
  Value(penlight::Tensor value);
  // NOLINTEND(google-explicit-constructor)

  /// As an argument, a list also serves where the method asks for a tuple, and the other way round.
  static Value list(std::vector<Value> items);
  static Value tuple(std::vector<Value> items);
  static Value dict(Entries entries);

  Kind kind() const noexcept;

  // Each of these throws if the value is of another kind, with the real structure in the message.
  bool to_bool() const;
  std::int64_t to_int() const;
  double to_float() const;
  std::complex<double> to_complex() const;
  const std::string& to_string() const;
  /// Shares the tensor's memory and keeps it alive.
  penlight::Tensor to_tensor() const;
  /// The items of a list or a tuple.
  const std::vector<Value>& items() const;
  /// The keys and values of a dict, in insertion order.
  const Entries& entries() const;

  /// Every tensor in the value, depth first, whatever the nesting.
  std::vector<penlight::Tensor> tensors() const;

  /// The structure in words, such as "a tuple of (float32[1,1000], int)".
  std::string describe() const;

 private:
  struct State;

  explicit Value(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  static Value of_bool(bool value);
  static Value of_int(std::int64_t value);

  std::shared_ptr<const State> state_;
};

}  // namespace penlight
