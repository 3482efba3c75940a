#include "ops/native_classes.h"

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace penlight::impl {
namespace {

struct NativeClass {
  Class definition;
  RestoreFields restore = nullptr;
};

struct Table {
  std::mutex mutex;
  std::map<std::string, NativeClass, std::less<>> by_name;
};

Table& table() {
  // Never destroyed: another thread may still be in a call while the process exits.
  static Table* const instance = std::make_unique<Table>().release();
  return *instance;
}

const NativeClass* find(std::string_view name) {
  const std::lock_guard lock(table().mutex);
  const auto found = table().by_name.find(name);
  return found == table().by_name.end() ? nullptr : &found->second;
}

}  // namespace

void define_native_class(std::string_view name, std::initializer_list<std::string_view> fields, RestoreFields restore) {
  NativeClass added{.definition = {}, .restore = restore};
  added.definition.name = std::string(kNativePrefix).append(name);
  for (const std::string_view field : fields) added.definition.fields.push_back({std::string(field), {}});
  const std::lock_guard lock(table().mutex);
  table().by_name.emplace(name, std::move(added));
}

const Class* find_native_class(std::string_view qualified_name) {
  const NativeClass* found =
      is_native_class(qualified_name) ? find(qualified_name.substr(kNativePrefix.size())) : nullptr;
  return found == nullptr ? nullptr : &found->definition;
}

Value make_native_object(std::string_view name, std::vector<Value> fields) {
  const NativeClass* found = find(name);
  ensure(found != nullptr, "a native class is not defined");
  require_valid(fields.size() == found->definition.fields.size(), "an object of {} has {} values, but needs {}", name,
                fields.size(), found->definition.fields.size());
  Value object = Value::object(found->definition);
  object.to_object().slots = std::move(fields);
  return object;
}

Value restore_native_object(std::string_view qualified_name, const Value& state) {
  require_valid(is_native_class(qualified_name), "{} is no native class", qualified_name);
  const std::string_view name = qualified_name.substr(kNativePrefix.size());
  const NativeClass* found = find(name);
  if (found == nullptr) {
    fail_with_hint(ErrorCode::Unsupported, "keep the object's data in tensors, lists or a script class",
                   "the model holds an object of the native class {}, which Penlight lacks", name);
  }
  return make_native_object(name, found->restore(state));
}

const std::vector<Value>& native_fields(const Value& object, std::string_view name) {
  const Object& native = object.to_object();
  const std::string_view actual = native.definition->name;
  require_valid(is_native_class(actual) && actual.substr(kNativePrefix.size()) == name,
                "expected an object of {}, got one of {}", name, actual);
  return native.slots;
}

}  // namespace penlight::impl
