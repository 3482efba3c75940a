#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "penlight/c_api.h"
#include "penlight/libtorch/array_ref.h"
#include "penlight/libtorch/containers.h"
#include "penlight/libtorch/error.h"
#include "penlight/libtorch/tensor.h"

namespace penlight {
namespace libtorch {

template <class T>
using intrusive_ptr = std::shared_ptr<T>;

struct nullopt_t {};
constexpr nullopt_t nullopt{};

namespace ivalue {

class Tuple;

class ConstantString {
 public:
  explicit ConstantString(std::string text) : text_(std::move(text)) {}

  const std::string& string() const { return text_; }

 private:
  std::string text_;
};

}  // namespace ivalue

/// An argument or a result. Asking for the wrong kind throws an Error that gives the real structure.
class IValue {
  using GenericDict = Dict<IValue, IValue>;

  // As in libtorch, a vector of IValues is no IValue, so that `forward({arguments})` can't wrap them in a list.
  template <class T>
  using IfElement = std::enable_if_t<!std::is_same<T, IValue>::value, int>;

 public:
  IValue() = default;
  IValue(nullopt_t /*none*/) {}
  IValue(bool value) : IValue(PENLIGHT_KIND_BOOL, value) {}
  template <class T, std::enable_if_t<std::is_integral<T>::value, int> = 0>
  IValue(T value) : IValue(PENLIGHT_KIND_INT, static_cast<int64_t>(value)) {}
  IValue(double value) : IValue(PENLIGHT_KIND_FLOAT, value) {}
  IValue(std::string text) : IValue(PENLIGHT_KIND_STRING, ivalue::ConstantString(std::move(text))) {}
  IValue(const char* text) : IValue(std::string(text)) {}
  IValue(const void* pointer) = delete;  // It would become a bool.
  IValue(Tensor tensor) : IValue(PENLIGHT_KIND_TENSOR, std::move(tensor)) {}
  IValue(intrusive_ptr<ivalue::Tuple> tuple)
      : kind_(tuple ? PENLIGHT_KIND_TUPLE : PENLIGHT_KIND_NONE), content_(std::move(tuple)) {}
  template <class T>
  IValue(const List<T>& items) : IValue(list_of(items)) {}
  template <class T, IfElement<T> = 0>
  IValue(ArrayRef<T> items) : IValue(list_of(items)) {}
  template <class T, IfElement<T> = 0>
  IValue(const std::vector<T>& items) : IValue(list_of(items)) {}
  template <class Key, class Value>
  IValue(const Dict<Key, Value>& dict) {
    std::vector<typename GenericDict::Entry> entries;
    for (const auto& entry : dict) entries.emplace_back(entry.key(), entry.value());
    *this = IValue(PENLIGHT_KIND_DICT, GenericDict(std::move(entries)));
  }

  // A value that was moved from keeps its content, which its kind promises.
  IValue(const IValue&) = default;
  IValue& operator=(const IValue&) = default;

  bool isNone() const { return kind_ == PENLIGHT_KIND_NONE; }
  bool isBool() const { return kind_ == PENLIGHT_KIND_BOOL; }
  bool isInt() const { return kind_ == PENLIGHT_KIND_INT; }
  bool isDouble() const { return kind_ == PENLIGHT_KIND_FLOAT; }
  bool isString() const { return kind_ == PENLIGHT_KIND_STRING; }
  bool isTensor() const { return kind_ == PENLIGHT_KIND_TENSOR; }
  bool isTuple() const { return kind_ == PENLIGHT_KIND_TUPLE; }
  bool isList() const { return kind_ == PENLIGHT_KIND_LIST; }
  bool isGenericDict() const { return kind_ == PENLIGHT_KIND_DICT; }

  bool toBool() const { return *content<bool>(PENLIGHT_KIND_BOOL, "a bool"); }
  int64_t toInt() const { return *content<int64_t>(PENLIGHT_KIND_INT, "an int"); }
  double toDouble() const { return *content<double>(PENLIGHT_KIND_FLOAT, "a float"); }
  intrusive_ptr<ivalue::ConstantString> toString() const {
    return content<ivalue::ConstantString>(PENLIGHT_KIND_STRING, "a string");
  }
  const std::string& toStringRef() const { return toString()->string(); }
  const Tensor& toTensor() const& { return *content<Tensor>(PENLIGHT_KIND_TENSOR, "a tensor"); }
  Tensor toTensor() const&& { return toTensor(); }
  intrusive_ptr<ivalue::Tuple> toTuple() const { return content<ivalue::Tuple>(PENLIGHT_KIND_TUPLE, "a tuple"); }
  List<IValue> toList() const { return *content<List<IValue>>(PENLIGHT_KIND_LIST, "a list"); }
  GenericDict toGenericDict() const { return *content<GenericDict>(PENLIGHT_KIND_DICT, "a dict"); }

  std::vector<Tensor> toTensorVector() const {
    std::vector<Tensor> tensors;
    for (const IValue& item : toList()) tensors.push_back(item.toTensor());
    return tensors;
  }
  List<Tensor> toTensorList() const { return List<Tensor>(toTensorVector()); }

  // To and from the C interface. No tensor's elements are copied.
  detail::Handle to_handle() const;
  static IValue from_handle(const penlight_value* value);

  /// Numbers and strings by their value, and the rest by identity, as the keys of a dict are compared.
  friend bool operator==(const IValue& a, const IValue& b) {
    if (a.kind_ != b.kind_) return false;
    switch (a.kind_) {
      case PENLIGHT_KIND_BOOL: return a.toBool() == b.toBool();
      case PENLIGHT_KIND_INT: return a.toInt() == b.toInt();
      case PENLIGHT_KIND_FLOAT: return a.toDouble() == b.toDouble();
      case PENLIGHT_KIND_STRING: return a.toStringRef() == b.toStringRef();
      default: return a.content_ == b.content_;
    }
  }

  /// Numbers and strings as they are, and the structure of the rest.
  friend std::ostream& operator<<(std::ostream& out, const IValue& value) {
    switch (value.kind_) {
      case PENLIGHT_KIND_BOOL: return out << (value.toBool() ? "True" : "False");
      case PENLIGHT_KIND_INT: return out << value.toInt();
      case PENLIGHT_KIND_FLOAT: return out << value.toDouble();
      case PENLIGHT_KIND_STRING: return out << value.toStringRef();
      default: return out << detail::describe(value.to_handle().get());
    }
  }

 private:
  template <class T>
  IValue(penlight_kind kind, T held) : kind_(kind), content_(std::make_shared<T>(std::move(held))) {}

  template <class Items>
  static IValue list_of(const Items& items) {
    return IValue(PENLIGHT_KIND_LIST, List<IValue>(std::vector<IValue>(items.begin(), items.end())));
  }

  template <class T>
  std::shared_ptr<T> content(penlight_kind kind, const char* name) const {
    if (kind_ == kind) return std::static_pointer_cast<T>(content_);
    throw Error(std::string("expected ") + name + ", but the value is " + detail::describe(to_handle().get()));
  }

  penlight_kind kind_ = PENLIGHT_KIND_NONE;
  std::shared_ptr<void> content_;
};

namespace ivalue {

class Tuple {
 public:
  explicit Tuple(std::vector<IValue> elements) : elements_(std::move(elements)) {}

  static intrusive_ptr<Tuple> create(std::vector<IValue> elements) {
    return std::make_shared<Tuple>(std::move(elements));
  }
  template <class... Items>
  static intrusive_ptr<Tuple> create(const IValue& first, const Items&... rest) {
    return create(std::vector<IValue>{first, IValue(rest)...});
  }

  const std::vector<IValue>& elements() const { return elements_; }
  size_t size() const { return elements_.size(); }

 private:
  std::vector<IValue> elements_;
};

}  // namespace ivalue

namespace detail {

/// Values as the array that the C interface takes.
class Handles {
 public:
  Handles() = default;
  template <class Values>
  explicit Handles(const Values& values) {
    for (const IValue& value : values) add(value);
  }

  void add(const IValue& value) {
    owners_.push_back(value.to_handle());
    pointers_.push_back(owners_.back().get());
  }
  const penlight_value* const* data() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  std::vector<Handle> owners_;
  std::vector<const penlight_value*> pointers_;
};

template <class T>
T read(bool (*getter)(const penlight_value*, T*, penlight_error**), const penlight_value* value) {
  T result{};
  checked(getter, value, &result);
  return result;
}

}  // namespace detail

inline detail::Handle IValue::to_handle() const {
  switch (kind_) {
    case PENLIGHT_KIND_BOOL: return detail::make(penlight_bool, toBool());
    case PENLIGHT_KIND_INT: return detail::make(penlight_int, toInt());
    case PENLIGHT_KIND_FLOAT: return detail::make(penlight_float, toDouble());
    case PENLIGHT_KIND_COMPLEX: {
      const auto number = *std::static_pointer_cast<std::complex<double>>(content_);
      return detail::make(penlight_complex, number.real(), number.imag());
    }
    case PENLIGHT_KIND_STRING: return detail::make(penlight_string, toStringRef().data(), toStringRef().size());
    case PENLIGHT_KIND_TENSOR: return toTensor().defined() ? toTensor().handle() : detail::make(penlight_none);
    case PENLIGHT_KIND_LIST: {
      const detail::Handles items(toList());
      return detail::make(penlight_list, items.data(), items.size());
    }
    case PENLIGHT_KIND_TUPLE: {
      const detail::Handles items(toTuple()->elements());
      return detail::make(penlight_tuple, items.data(), items.size());
    }
    case PENLIGHT_KIND_DICT: {
      detail::Handles keys;
      detail::Handles items;
      for (const auto& entry : toGenericDict()) {
        keys.add(entry.key());
        items.add(entry.value());
      }
      return detail::make(penlight_dict, keys.data(), items.data(), items.size());
    }
    default: return detail::make(penlight_none);
  }
}

inline IValue IValue::from_handle(const penlight_value* value) {
  std::vector<IValue> items(penlight_value_count(value));
  for (size_t i = 0; i < items.size(); ++i) items[i] = from_handle(detail::checked(penlight_value_item, value, i));

  switch (penlight_value_kind(value)) {
    case PENLIGHT_KIND_BOOL: return detail::read(penlight_to_bool, value);
    case PENLIGHT_KIND_INT: return detail::read(penlight_to_int, value);
    case PENLIGHT_KIND_FLOAT: return detail::read(penlight_to_float, value);
    case PENLIGHT_KIND_COMPLEX: {
      double real = 0;
      double imaginary = 0;
      detail::checked(penlight_to_complex, value, &real, &imaginary);
      return IValue(PENLIGHT_KIND_COMPLEX, std::complex<double>(real, imaginary));
    }
    case PENLIGHT_KIND_STRING: return detail::text_of(value);
    case PENLIGHT_KIND_TENSOR: return Tensor(detail::make(penlight_value_share, value));
    case PENLIGHT_KIND_LIST: return IValue(PENLIGHT_KIND_LIST, List<IValue>(std::move(items)));
    case PENLIGHT_KIND_TUPLE: return ivalue::Tuple::create(std::move(items));
    case PENLIGHT_KIND_DICT: {
      std::vector<GenericDict::Entry> entries;
      for (size_t i = 0; i < items.size(); ++i) {
        entries.emplace_back(from_handle(detail::checked(penlight_value_key, value, i)), items[i]);
      }
      return IValue(PENLIGHT_KIND_DICT, GenericDict(std::move(entries)));
    }
    default: return {};
  }
}

}  // namespace libtorch
}  // namespace penlight
