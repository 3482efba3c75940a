#include "api/c/handles.h"

namespace penlight::c {

static_assert(static_cast<penlight_kind>(Value::Kind::None) == PENLIGHT_KIND_NONE &&
              static_cast<penlight_kind>(Value::Kind::Dict) == PENLIGHT_KIND_DICT);

std::vector<Value> values_of(const penlight_value* const* handles, size_t count, const char* name) {
  std::vector<Value> values;
  values.reserve(count);
  for (const penlight_value* handle : array_of(handles, count, name)) {
    impl::require(handle != nullptr, "{}[{}] must not be NULL", name, values.size());
    values.push_back(value_of(handle));
  }
  return values;
}

namespace {

void require_index(const Value& value, size_t index, size_t count) {
  if (index >= count) impl::fail(ErrorCode::InvalidArgument, "there is no item {} in {}", index, value.describe());
}

const std::pair<Value, Value>& entry_at(const Value& dict, size_t index) {
  require_index(dict, index, dict.entries().size());
  return dict.entries()[index];
}

}  // namespace
}  // namespace penlight::c

using namespace penlight;
using namespace penlight::c;

penlight_value* penlight::to_handle(Value value) {
  return reinterpret_cast<penlight_value*>(new Value(std::move(value)));
}

penlight_value* penlight_none(penlight_error** error) {
  return reporting(error, [] { return to_handle({}); });
}

penlight_value* penlight_bool(bool value, penlight_error** error) {
  return reporting(error, [&] { return to_handle(value); });
}

penlight_value* penlight_int(int64_t value, penlight_error** error) {
  return reporting(error, [&] { return to_handle(value); });
}

penlight_value* penlight_float(double value, penlight_error** error) {
  return reporting(error, [&] { return to_handle(value); });
}

penlight_value* penlight_complex(double real, double imaginary, penlight_error** error) {
  return reporting(error, [&] { return to_handle(std::complex<double>(real, imaginary)); });
}

penlight_value* penlight_string(const char* text, size_t size, penlight_error** error) {
  return reporting(error, [&] { return to_handle(size == 0 ? "" : std::string(not_null(text, "text"), size)); });
}

penlight_value* penlight_list(const penlight_value* const* items, size_t count, penlight_error** error) {
  return reporting(error, [&] { return to_handle(Value::list(values_of(items, count, "items"))); });
}

penlight_value* penlight_tuple(const penlight_value* const* items, size_t count, penlight_error** error) {
  return reporting(error, [&] { return to_handle(Value::tuple(values_of(items, count, "items"))); });
}

penlight_value* penlight_dict(const penlight_value* const* keys, const penlight_value* const* items, size_t count,
                              penlight_error** error) {
  return reporting(error, [&] {
    const std::vector<Value> key_values = values_of(keys, count, "keys");
    const std::vector<Value> item_values = values_of(items, count, "items");
    Value::Entries entries;
    for (size_t i = 0; i < count; ++i) entries.emplace_back(key_values[i], item_values[i]);
    return to_handle(Value::dict(std::move(entries)));
  });
}

penlight_value* penlight_value_share(const penlight_value* value, penlight_error** error) {
  return reporting(error, [&] { return to_handle(value_of(value)); });
}

void penlight_value_free(penlight_value* value) { delete reinterpret_cast<Value*>(value); }

penlight_kind penlight_value_kind(const penlight_value* value) {
  return value != nullptr ? static_cast<penlight_kind>(value_of(value).kind()) : 0;
}

penlight_value* penlight_value_describe(const penlight_value* value, penlight_error** error) {
  return reporting(error, [&] { return to_handle(value_of(value).describe()); });
}

bool penlight_to_bool(const penlight_value* value, bool* result, penlight_error** error) {
  return reporting(error, [&] {
    *not_null(result, "result") = value_of(value).to_bool();
    return true;
  });
}

bool penlight_to_int(const penlight_value* value, int64_t* result, penlight_error** error) {
  return reporting(error, [&] {
    *not_null(result, "result") = value_of(value).to_int();
    return true;
  });
}

bool penlight_to_float(const penlight_value* value, double* result, penlight_error** error) {
  return reporting(error, [&] {
    *not_null(result, "result") = value_of(value).to_float();
    return true;
  });
}

bool penlight_to_complex(const penlight_value* value, double* real, double* imaginary, penlight_error** error) {
  return reporting(error, [&] {
    const std::complex<double> number = value_of(value).to_complex();
    not_null(imaginary, "imaginary");
    *not_null(real, "real") = number.real();
    *imaginary = number.imag();
    return true;
  });
}

const char* penlight_to_string(const penlight_value* value, size_t* size, penlight_error** error) {
  return reporting(error, [&] {
    const std::string& text = value_of(value).to_string();
    if (size != nullptr) *size = text.size();
    return text.c_str();
  });
}

size_t penlight_value_count(const penlight_value* value) {
  switch (penlight_value_kind(value)) {
    case PENLIGHT_KIND_LIST:
    case PENLIGHT_KIND_TUPLE: return value_of(value).items().size();
    case PENLIGHT_KIND_DICT: return value_of(value).entries().size();
    default: return 0;
  }
}

const penlight_value* penlight_value_item(const penlight_value* value, size_t index, penlight_error** error) {
  return reporting(error, [&] {
    const Value& whole = value_of(value);
    if (whole.kind() == Value::Kind::Dict) return view_of(entry_at(whole, index).second);
    require_index(whole, index, whole.items().size());
    return view_of(whole.items()[index]);
  });
}

const penlight_value* penlight_value_key(const penlight_value* dict, size_t index, penlight_error** error) {
  return reporting(error, [&] { return view_of(entry_at(value_of(dict, "dict"), index).first); });
}

const penlight_value* penlight_value_find(const penlight_value* dict, const char* key, penlight_error** error) {
  return reporting(error, [&] {
    const Value& whole = value_of(dict, "dict");
    const std::string_view wanted = not_null(key, "key");
    for (const auto& entry : whole.entries()) {
      if (entry.first.kind() == Value::Kind::String && entry.first.to_string() == wanted) return view_of(entry.second);
    }
    impl::fail(ErrorCode::InvalidArgument, "there is no key '{}' in {}", wanted, whole.describe());
  });
}
