#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "values/type.h"
#include "values/value.h"

namespace penlight::impl {

/// How a C++ parameter of type T is read from a Value (`unbox`), and which schema types it may stand for (`fits`).
template <class T>
struct Boxing;

template <class T, Type::Kind kKind, auto kRead>
struct PlainBoxing {
  static bool fits(const Type& type) { return type.kind == kKind; }
  static T unbox(const Value& value) { return (value.*kRead)(); }
};

template <>
struct Boxing<bool> : PlainBoxing<bool, Type::Kind::Bool, &Value::to_bool> {};
template <>
struct Boxing<int64_t> : PlainBoxing<int64_t, Type::Kind::Int, &Value::to_int> {};
template <>
struct Boxing<double> : PlainBoxing<double, Type::Kind::Float, &Value::to_double> {};
template <>
struct Boxing<std::string_view> : PlainBoxing<std::string_view, Type::Kind::String, &Value::to_text> {};
template <>
struct Boxing<Tensor> : PlainBoxing<Tensor, Type::Kind::Tensor, &Value::to_tensor> {};

/// Any schema type, as it is: for devices, type variables, and lists whose identity matters.
template <>
struct Boxing<Value> {
  static bool fits(const Type& /*type*/) { return true; }
  static const Value& unbox(const Value& value) { return value; }
};

template <>
struct Boxing<Scalar> {
  static bool fits(const Type& type) { return type.kind >= Type::Kind::Bool && type.kind <= Type::Kind::Number; }
  static Scalar unbox(const Value& value) { return value.to_scalar(); }
};

template <>
struct Boxing<DType> : Boxing<int64_t> {
  static DType unbox(const Value& value) { return dtype_from_code(value.to_int()); }
};

template <class T>
struct Boxing<std::optional<T>> {
  static bool fits(const Type& type) { return type.kind == Type::Kind::Optional && Boxing<T>::fits(type.arguments[0]); }
  static std::optional<T> unbox(const Value& value) {
    return value.is_none() ? std::nullopt : std::optional<T>(Boxing<T>::unbox(value));
  }
};

template <class T>
struct Boxing<std::vector<T>> {
  static bool fits(const Type& type) { return type.kind == Type::Kind::List && Boxing<T>::fits(type.arguments[0]); }
  static std::vector<T> unbox(const Value& value) {
    std::vector<T> items;
    items.reserve(value.items().size());
    for (const Value& item : value.items()) items.push_back(Boxing<T>::unbox(item));
    return items;
  }
};

/// For an `int[]` that is no longer than a shape.
template <>
struct Boxing<Dims> {
  static bool fits(const Type& type) { return Boxing<std::vector<int64_t>>::fits(type); }
  static Dims unbox(const Value& value) {
    Dims dims;
    for (const Value& item : value.items()) dims.push_back(item.to_int());
    return dims;
  }
};

/// An operator's C++ result as a Value.
inline Value box(Value value) { return value; }
inline Value box(DType dtype) { return static_cast<int64_t>(dtype); }
inline Value box(const Dims& dims) { return Value::list({dims.begin(), dims.end()}); }

template <class T>
Value box(std::optional<T> value) {
  return value ? box(std::move(*value)) : Value();
}

template <class T>
Value box(std::vector<T> items) {  // NOLINT(performance-unnecessary-value-param): the items are moved.
  std::vector<Value> boxed;
  boxed.reserve(items.size());
  for (T& item : items) boxed.push_back(box(std::move(item)));
  return Value::list(std::move(boxed));
}

template <class... Ts>
Value box(std::tuple<Ts...> items) {
  return std::apply([](Ts&... item) { return Value::tuple({box(std::move(item))...}); }, items);
}

/// A C++ function that can be called on Values. The glue is made once for each signature, not for each function.
class BoxedFunction {
 public:
  /// For a variadic operator, which takes its arguments as they are.
  explicit BoxedFunction(Value (*function)(std::span<const Value>))
      : function_(reinterpret_cast<Erased>(function)), call_([](Erased erased, std::span<const Value> arguments) {
          return reinterpret_cast<Value (*)(std::span<const Value>)>(erased)(arguments);
        }) {}

  template <class Result, class... Parameters>
  explicit BoxedFunction(Result (*function)(Parameters...))
      : function_(reinterpret_cast<Erased>(function)),
        call_(&call_unboxed<Result, Parameters...>),
        parameters_(std::span(kFits<std::remove_cvref_t<Parameters>...>)) {}

  Value operator()(std::span<const Value> arguments) const { return call_(function_, arguments); }

  using Fits = bool (*)(const Type&);
  /// Which schema types each parameter fits; absent for a variadic function.
  const std::optional<std::span<const Fits>>& parameters() const { return parameters_; }

 private:
  using Erased = void (*)();

  template <class... Parameters>
  static constexpr std::array<Fits, sizeof...(Parameters)> kFits = {&Boxing<Parameters>::fits...};

  template <class Result, class... Parameters>
  static Value call_unboxed(Erased erased, [[maybe_unused]] std::span<const Value> arguments) {
    const auto function = reinterpret_cast<Result (*)(Parameters...)>(erased);
    const auto call = [&]<size_t... kIndex>(std::index_sequence<kIndex...> /*indices*/) {
      return function(Boxing<std::remove_cvref_t<Parameters>>::unbox(arguments[kIndex])...);
    };
    if constexpr (std::is_void_v<Result>) {
      call(std::index_sequence_for<Parameters...>{});
      return {};
    } else {
      return box(call(std::index_sequence_for<Parameters...>{}));
    }
  }

  Erased function_;
  Value (*call_)(Erased, std::span<const Value>);
  std::optional<std::span<const Fits>> parameters_;
};

}  // namespace penlight::impl
