#include "values/value.h"

#include <algorithm>
#include <array>
#include <utility>

#include "values/dict.h"
#include "values/type.h"

namespace penlight::impl {
namespace {

struct Sequence {
  std::vector<Value> items;
  bool is_state = false;
};

std::string_view name_of(Value::Kind kind) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"None", "bool", "int", "float", "complex", "str", "Device", "Tensor", "List", "Tuple", "Dict", "an object"});
  return kNames[static_cast<size_t>(kind)];
}

bool is_instance_of_class(const Value& value, const Class& definition) {
  if (definition.kind == Class::Kind::NamedTuple) {
    return value.kind() == Value::Kind::Tuple &&
           std::ranges::equal(value.items(), definition.fields, is_instance, {}, &Class::Field::type);
  }
  return value.kind() == Value::Kind::Object &&
         (value.to_object().definition == &definition || definition.kind == Class::Kind::Interface);
}

std::string repr(const Value& value, int depth) {
  if (depth > kMaxNesting) return "...";
  std::string text;
  const auto add = [&](const std::string& item) { text += (text.empty() ? "" : ", ") + item; };
  switch (value.kind()) {
    case Value::Kind::String: return "'" + value.to_text() + "'";
    case Value::Kind::Device: return "cpu";
    case Value::Kind::List:
    case Value::Kind::Tuple:
      for (const Value& item : value.items()) add(repr(item, depth + 1));
      if (value.kind() == Value::Kind::List) return "[" + text + "]";
      return "(" + text + (value.items().size() == 1 ? ",)" : ")");
    case Value::Kind::Dict:
      for (const auto& [key, item] : value.to_dict().entries())
        add(repr(key, depth + 1) + ": " + repr(item, depth + 1));
      return "{" + text + "}";
    default: return value.is_number() ? to_string(value.to_scalar()) : describe(value);
  }
}

}  // namespace

Value::Value(const Scalar& value) {
  switch (value.dtype()) {
    case DType::Bool: *this = value.to_bool(); break;
    case DType::Int64: *this = value.to_int(); break;
    case DType::Float64: *this = value.to_double(); break;
    default: *this = {Kind::Complex, std::make_shared<Scalar>(value)};
  }
}

Value::Value(std::string value) : Value(Kind::String, std::make_shared<std::string>(std::move(value))) {}

Value Value::list(std::vector<Value> items) {
  return {Kind::List, std::make_shared<Sequence>(Sequence{std::move(items)})};
}

Value Value::tuple(std::vector<Value> items) {
  Value value = list(std::move(items));
  value.kind_ = Kind::Tuple;
  return value;
}

Value Value::dict() { return {Kind::Dict, std::make_shared<Dict>()}; }

Value Value::object(const Class& definition) {
  auto object = std::make_shared<Object>();
  object->definition = &definition;
  object->slots.resize(definition.fields.size());
  return {Kind::Object, std::move(object)};
}

Value Value::device() { return {Kind::Device, nullptr}; }

Scalar Value::to_scalar() const {
  switch (kind_) {
    case Kind::Bool: return int_ != 0;
    case Kind::Int: return int_;
    case Kind::Complex: return as<Scalar>();
    default: return expect(Kind::Float).float_;
  }
}

Tensor Value::to_tensor() const {
  Tensor tensor;
  tensor.impl_ = std::static_pointer_cast<Tensor::Impl>(expect(Kind::Tensor).shared_);
  return tensor;
}

const std::vector<Value>& Value::items() const { return kind_ == Kind::Tuple ? as<Sequence>().items : list_items(); }

std::vector<Value>& Value::list_items() const { return expect(Kind::List).as<Sequence>().items; }

bool Value::is(const Value& other) const {
  if (kind_ != other.kind_ || shared_ != other.shared_) return false;
  return kind_ == Kind::Float ? float_ == other.float_ : int_ == other.int_;
}

bool* Value::state_flag() const {
  switch (kind_) {
    case Kind::List:
    case Kind::Tuple: return &as<Sequence>().is_state;
    case Kind::Dict: return &as<Dict>().is_state;
    case Kind::Object: return &as<Object>().is_state;
    default: return nullptr;
  }
}

bool Value::is_state() const {
  if (is_tensor()) return as<Tensor::Impl>().storage->is_state();
  const bool* flag = state_flag();
  return flag != nullptr && *flag;
}

void Value::mark_as_state() const {
  std::vector<const Value*> waiting = {this};
  while (!waiting.empty()) {
    const Value& value = *waiting.back();
    waiting.pop_back();
    if (value.is_tensor()) value.as<Tensor::Impl>().storage->mark_as_state();
    bool* flag = value.state_flag();
    if (flag == nullptr || std::exchange(*flag, true)) continue;
    if (value.kind_ == Kind::Dict) {
      for (const auto& [key, item] : value.to_dict().entries()) waiting.insert(waiting.end(), {&key, &item});
    } else {
      for (const Value& item : value.is_sequence() ? value.items() : value.to_object().slots) waiting.push_back(&item);
    }
  }
}

void Value::fail_expecting(Kind kind) const {
  fail(ErrorCode::InvalidArgument, "expected {}, got {}", name_of(kind), describe(*this));
}

bool is_instance(const Value& value, const Type& type) {
  const Value::Kind kind = value.kind();
  const std::vector<Type>& arguments = type.arguments;
  switch (type.kind) {
    case Type::Kind::Any:
    case Type::Kind::Variable: return true;
    case Type::Kind::None: return value.is_none();
    case Type::Kind::Bool: return kind == Value::Kind::Bool;
    case Type::Kind::Int: return kind == Value::Kind::Int;
    case Type::Kind::Float: return kind == Value::Kind::Float;
    case Type::Kind::Complex: return kind == Value::Kind::Complex;
    case Type::Kind::Number: return value.is_number();
    case Type::Kind::String: return kind == Value::Kind::String;
    case Type::Kind::Device: return kind == Value::Kind::Device;
    case Type::Kind::Tensor: return value.is_tensor();
    case Type::Kind::List:
      if (arguments[0].kind == Type::Kind::Any) return kind == Value::Kind::List;
      return kind == Value::Kind::List &&
             std::ranges::all_of(value.items(), [&](const Value& item) { return is_instance(item, arguments[0]); });
    case Type::Kind::Tuple:
      return kind == Value::Kind::Tuple && std::ranges::equal(value.items(), arguments, is_instance);
    case Type::Kind::Dict:
      if (arguments[0].kind == Type::Kind::Any && arguments[1].kind == Type::Kind::Any)
        return kind == Value::Kind::Dict;
      return kind == Value::Kind::Dict && std::ranges::all_of(value.to_dict().entries(), [&](const Dict::Entry& entry) {
               return is_instance(entry.first, arguments[0]) && is_instance(entry.second, arguments[1]);
             });
    case Type::Kind::Optional: return value.is_none() || is_instance(value, arguments[0]);
    case Type::Kind::Union:
    case Type::Kind::Future:
      return std::ranges::any_of(arguments, [&](const Type& member) { return is_instance(value, member); });
    case Type::Kind::Class: return is_instance_of_class(value, *type.definition);
  }
  return false;
}

std::string describe(const Value& value) {
  if (value.is_tensor()) return to_string(value.to_tensor());
  if (value.kind() == Value::Kind::Object) return to_string(Type{Type::Kind::Class, {}, value.to_object().definition});
  return std::string(name_of(value.kind()));
}

std::string to_string(const Value& value) { return repr(value, 0); }

}  // namespace penlight::impl
