#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace penlight::impl {

/// A JSON value from a model file. Each accessor throws InvalidModel, naming the member, if the value is of another
/// kind. The parser's own types stay out of this header, since they are slow to compile and large.
class Json {
 public:
  enum class Kind : uint8_t { Null, Bool, Int, Float, String, Array, Object };

  /// Also takes Python's bare `Infinity`, `-Infinity` and `NaN`. `name` is for error messages.
  static Json parse(std::string_view text, std::string_view name);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::Null; }
  /// Its name in the object that holds it.
  const std::string& key() const { return *key_; }

  bool to_bool() const { return expect(Kind::Bool).integer_ != 0; }
  int64_t to_int() const { return expect(Kind::Int).integer_; }
  /// Of a number, or of the strings that stand for the non-finite ones.
  double to_double() const;
  const std::string& to_text() const { return *expect(Kind::String).text_; }
  std::span<const Json> items() const { return {expect(Kind::Array).children_, count_}; }
  /// In the file's order.
  std::span<const Json> members() const { return {expect(Kind::Object).children_, count_}; }

  /// Null if the member is absent or null.
  const Json* find(std::string_view key) const;
  const Json& operator[](std::string_view key) const;
  const Json& at(size_t index) const;

 private:
  class Builder;
  struct Document;

  const Json& expect(Kind kind) const;

  Kind kind_ = Kind::Null;
  uint32_t count_ = 0;
  const std::string* key_ = nullptr;
  union {
    int64_t integer_ = 0;
    double real_;
    const std::string* text_;
    const Json* children_;
  };
  std::shared_ptr<const Document> document_;  // Only the root has it.
};

}  // namespace penlight::impl
