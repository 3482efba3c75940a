#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>

#include "penlight/error.h"

namespace penlight::tasks {

using Json = nlohmann::ordered_json;

/// Takes the contents of tables that are too large to be worth a tree, as one run of their keys and values.
class TableSink {
 public:
  virtual ~TableSink() = default;

  /// Asked for each list and object in an object in the root, by those two keys.
  virtual bool takes(std::string_view outer, std::string_view inner) = 0;
  /// `depth` is 1 for the table's own items.
  virtual void text(std::string_view text, int depth) = 0;
  virtual void number(double number) = 0;
};

/// `subject` and `code` are for its errors.
Json parse_json(std::string_view text, std::string_view subject, ErrorCode code, TableSink* tables = nullptr);
/// An object from the app, for which empty text stands too.
Json parse_object(std::string_view text, std::string_view subject);

// Reading a model's files. A member that is missing is null, and one of another type is an error.
const Json& member(const Json& object, const char* key);
std::span<const Json> items_of(const Json& object, const char* key);
std::string text_of(const Json& object, const char* key, std::string_view otherwise = {});
bool flag_of(const Json& object, const char* key, bool otherwise);
int64_t count_of(const Json& object, const char* key, int64_t otherwise);

}  // namespace penlight::tasks
