#include <algorithm>
#include <variant>

#include "api/boundary.h"
#include "core/allowance.h"

namespace penlight {

struct __attribute__((visibility("hidden"))) Value::State {
  Kind kind;
  std::variant<bool, std::int64_t, double, std::complex<double>, std::string, penlight::Tensor, std::vector<Value>,
               Entries>
      payload;
  int depth;

  static int depth_of(const Value& value) { return value.state_ ? value.state_->depth : 0; }

  template <class T>
  static std::shared_ptr<const State> make(Kind kind, T payload, int depth = 0) {
    return impl::guarded([&] {
      // Freeing a value is recursive too.
      const int64_t most = impl::limits().nesting;
      impl::require(depth <= most, "a value may be nested at most {} deep", most);
      return std::make_shared<const State>(State{kind, std::move(payload), depth});
    });
  }

  static std::shared_ptr<const State> sequence(Kind kind, std::vector<Value> items) {
    int depth = 0;
    for (const Value& item : items) depth = std::max(depth, depth_of(item));
    return make(kind, std::move(items), depth + 1);
  }

  template <class T>
  static const T& get(const Value& value, std::string_view wanted) {
    const T* payload = value.state_ ? std::get_if<T>(&value.state_->payload) : nullptr;
    if (payload != nullptr) return *payload;
    const bool is_nested = value.kind() >= Kind::List && std::is_same_v<T, penlight::Tensor>;
    impl::fail_with_hint(ErrorCode::InvalidArgument, is_nested ? "Value::tensors gives every tensor inside it" : "",
                         "expected {}, but the value is {}", wanted, value.describe());
  }
};

namespace {

// Enough to recognise a structure without flooding a message.
constexpr size_t kItemsDescribed = 8;
constexpr int kLevelsDescribed = 4;

std::string describe_at(const Value& value, int level) {
  using Kind = Value::Kind;
  const auto join = [&](size_t count, const auto& item) {
    const size_t shown = level < kLevelsDescribed ? std::min(count, kItemsDescribed) : 0;
    std::string text;
    for (size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ", ") + item(i);
    return shown == count ? text : fmt::format("{}{}{} in all", text, shown == 0 ? "" : ", ... ", count);
  };
  const auto item = [&](size_t i) { return describe_at(value.items()[i], level + 1); };
  const auto entry = [&](size_t i) {
    const auto& [key, entry_value] = value.entries()[i];
    const std::string name = key.kind() == Kind::String ? "'" + key.to_string() + "'" : describe_at(key, level + 1);
    return name + ": " + describe_at(entry_value, level + 1);
  };
  switch (value.kind()) {
    case Kind::None: return "None";
    case Kind::Bool: return "bool";
    case Kind::Int: return "int";
    case Kind::Float: return "float";
    case Kind::Complex: return "complex";
    case Kind::String: return "str";
    case Kind::Tensor: {
      const Tensor tensor = value.to_tensor();
      return (tensor.quantization() ? "q" : "") +
             to_string(impl::TensorType{tensor.dtype(), impl::Dims(tensor.shape())});
    }
    case Kind::List: return "a list of [" + join(value.items().size(), item) + "]";
    case Kind::Tuple: return "a tuple of (" + join(value.items().size(), item) + ")";
    case Kind::Dict: return "a dict of {" + join(value.entries().size(), entry) + "}";
  }
  return {};
}

}  // namespace

Value::Value(double value) : Value(State::make(Kind::Float, value)) {}
Value::Value(std::complex<double> value) : Value(State::make(Kind::Complex, value)) {}
Value::Value(std::string value) : Value(State::make(Kind::String, std::move(value))) {}
Value::Value(const char* value) : Value(value != nullptr ? Value(std::string(value)) : Value()) {}
Value::Value(penlight::Tensor value) : Value(State::make(Kind::Tensor, std::move(value))) {}
Value Value::of_bool(bool value) { return Value(State::make(Kind::Bool, value)); }
Value Value::of_int(std::int64_t value) { return Value(State::make(Kind::Int, value)); }
Value Value::list(std::vector<Value> items) { return Value(State::sequence(Kind::List, std::move(items))); }
Value Value::tuple(std::vector<Value> items) { return Value(State::sequence(Kind::Tuple, std::move(items))); }
Value Value::dict(Entries entries) {
  int depth = 0;
  for (const auto& [key, item] : entries) depth = std::max({depth, State::depth_of(key), State::depth_of(item)});
  return Value(State::make(Kind::Dict, std::move(entries), depth + 1));
}

Value::Kind Value::kind() const noexcept { return state_ ? state_->kind : Kind::None; }

bool Value::to_bool() const { return State::get<bool>(*this, "a bool"); }
std::int64_t Value::to_int() const { return State::get<std::int64_t>(*this, "an int"); }
double Value::to_float() const { return State::get<double>(*this, "a float"); }
std::complex<double> Value::to_complex() const { return State::get<std::complex<double>>(*this, "a complex number"); }
const std::string& Value::to_string() const { return State::get<std::string>(*this, "a string"); }
Tensor Value::to_tensor() const { return State::get<penlight::Tensor>(*this, "a tensor"); }
const std::vector<Value>& Value::items() const { return State::get<std::vector<Value>>(*this, "a list or a tuple"); }
const Value::Entries& Value::entries() const { return State::get<Entries>(*this, "a dict"); }

std::vector<Tensor> Value::tensors() const {
  return impl::guarded([&] {
    std::vector<penlight::Tensor> found;
    for (std::vector<const Value*> waiting = {this}; !waiting.empty();) {
      const Value& value = *waiting.back();
      waiting.pop_back();
      if (value.kind() == Kind::Tensor) {
        found.push_back(value.to_tensor());
      } else if (value.kind() == Kind::Dict) {
        for (auto entry = value.entries().rbegin(); entry != value.entries().rend(); ++entry) {
          waiting.push_back(&entry->second);
        }
      } else if (value.kind() == Kind::List || value.kind() == Kind::Tuple) {
        for (auto item = value.items().rbegin(); item != value.items().rend(); ++item) waiting.push_back(&*item);
      }
    }
    return found;
  });
}

std::string Value::describe() const {
  return impl::guarded([&] { return describe_at(*this, 0); });
}

}  // namespace penlight
