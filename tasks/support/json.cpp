#include "support/json.h"

#include <vector>

#include "support/failure.h"

namespace penlight::tasks {
namespace {

constexpr size_t kDeepestJson = 100;

class TreeBuilder {
 public:
  TreeBuilder(Json& root, std::string_view subject, ErrorCode code, TableSink* tables)
      : root_(root), subject_(subject), code_(code), tables_(tables) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return number(value); }
  bool number_unsigned(uint64_t value) { return number(value); }
  bool number_float(double value, const std::string& /*text*/) { return number(value); }
  bool string(const std::string& value) {
    if (table_depth_ > 0) tables_->text(value, table_depth_);
    return table_depth_ > 0 || add(value);
  }
  bool key(const std::string& value) {
    if (table_depth_ > 0) return string(value);
    key_ = value;
    if (open_.size() == 1) outer_key_ = value;
    return true;
  }
  bool start_object(size_t /*count*/) { return open(Json::value_t::object); }
  bool start_array(size_t /*count*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  static bool binary(const Json::binary_t& /*value*/) { return false; }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) const {
    fail(code_, subject_, " is not JSON at byte ", position);
  }

 private:
  template <class T>
  bool number(T value) {
    if (table_depth_ > 0) tables_->number(static_cast<double>(value));
    return table_depth_ > 0 || add(value);
  }

  Json& place() {
    if (open_.empty()) return root_;
    if (open_.back()->is_array()) return open_.back()->emplace_back();
    // Without the search for an equal key, which would take quadratic time.
    Json::object_t::Container& members = open_.back()->get_ref<Json::object_t&>();
    return members.emplace_back(key_, nullptr).second;
  }

  bool add(Json value) {
    if (table_depth_ == 0) place() = std::move(value);
    return true;
  }

  bool open(Json::value_t kind) {
    if (open_.size() + table_depth_ >= kDeepestJson)
      fail(code_, subject_, " is nested more than ", kDeepestJson, " deep");
    if (table_depth_ > 0 || (tables_ != nullptr && open_.size() == 2 && tables_->takes(outer_key_, key_))) {
      ++table_depth_;
    } else {
      Json& opened = place();
      opened = Json(kind);
      open_.push_back(&opened);
    }
    return true;
  }

  bool close() {
    if (table_depth_ > 0) {
      --table_depth_;
    } else {
      open_.pop_back();
    }
    return true;
  }

  Json& root_;
  std::string_view subject_;
  ErrorCode code_;
  TableSink* tables_;
  int table_depth_ = 0;
  std::string outer_key_;
  std::string key_;
  std::vector<Json*> open_;
};

const Json& typed_member(const Json& object, const char* key, bool (Json::*is_right)() const noexcept,
                         const char* type) {
  const Json& value = member(object, key);
  require_valid(value.is_null() || (value.*is_right)(), "\"", key, "\" must be ", type);
  return value;
}

}  // namespace

Json parse_json(std::string_view text, std::string_view subject, ErrorCode code, TableSink* tables) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) fail(code, subject, " is UTF-16; save it as UTF-8");
  Json root;
  TreeBuilder builder(root, subject, code, tables);
  Json::sax_parse(text.data(), text.data() + text.size(), &builder);
  return root;
}

Json parse_object(std::string_view text, std::string_view subject) {
  Json object = text.empty() ? Json::object() : parse_json(text, subject, ErrorCode::InvalidArgument);
  require(object.is_object(), subject, " must be a JSON object");
  return object;
}

const Json& member(const Json& object, const char* key) {
  static const Json* const kNull = new Json();
  const auto found = object.find(key);
  return found == object.end() ? *kNull : *found;
}

std::span<const Json> items_of(const Json& object, const char* key) {
  const Json& list = typed_member(object, key, &Json::is_array, "a list");
  return list.is_null() ? std::span<const Json>() : list.get_ref<const Json::array_t&>();
}

std::string text_of(const Json& object, const char* key, std::string_view otherwise) {
  const Json& text = typed_member(object, key, &Json::is_string, "a string");
  return text.is_null() ? std::string(otherwise) : text.get_ref<const std::string&>();
}

bool flag_of(const Json& object, const char* key, bool otherwise) {
  const Json& flag = typed_member(object, key, &Json::is_boolean, "true or false");
  return flag.is_null() ? otherwise : flag.get<bool>();
}

int64_t count_of(const Json& object, const char* key, int64_t otherwise) {
  const Json& count = typed_member(object, key, &Json::is_number_unsigned, "a whole number from 0");
  return count.is_null() ? otherwise : static_cast<int64_t>(std::min<uint64_t>(count.get<uint64_t>(), INT32_MAX));
}

}  // namespace penlight::tasks
