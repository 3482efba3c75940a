#include "formats/containers/json.h"

#include <array>
#include <limits>
#include <utility>

#define JSON_NO_IO
#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include <vector>

#include "core/allowance.h"
#include "core/error.h"

namespace penlight::impl {
namespace {

constexpr auto kNonFinite = std::to_array<std::pair<std::string_view, double>>({
    {"Infinity", std::numeric_limits<double>::infinity()},
    {"-Infinity", -std::numeric_limits<double>::infinity()},
    {"NaN", std::numeric_limits<double>::quiet_NaN()},
});

// Python writes these tokens bare, which is not JSON.
std::string with_non_finite_quoted(std::string_view text) {
  std::string quoted;
  size_t copied = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') in_string = !in_string;
    if (in_string && text[i] == '\\') ++i;
    if (in_string) continue;
    for (const auto& [token, value] : kNonFinite) {
      if (!text.substr(i).starts_with(token)) continue;
      quoted.append(text.substr(copied, i - copied)).append("\"").append(token).append("\"");
      copied = i + token.size();
      i = copied - 1;
      break;
    }
  }
  return quoted.append(text.substr(copied));
}

}  // namespace

// A language model's graph has half a million values, with few different strings among them.
struct Json::Document {
  const std::string* intern(const std::string& text) { return &*strings.insert(text).first; }

  const Json* keep(std::span<const Json> values) {
    constexpr size_t kLargestBlock = 4096;
    if (blocks.empty() || blocks.back().capacity() - blocks.back().size() < values.size()) {
      const size_t usual = std::min(16 + 16 * blocks.size() * blocks.size(), kLargestBlock);
      blocks.emplace_back().reserve(std::max(usual, values.size()));
    }
    return std::to_address(blocks.back().insert(blocks.back().end(), values.begin(), values.end()));
  }

  std::unordered_set<std::string> strings;
  std::vector<std::vector<Json>> blocks;
};

// Takes the parser's events, so that the library's own tree is never compiled in.
class Json::Builder {
 public:
  explicit Builder(std::string_view name) : name_(name), subject_(fmt::format("{} is", name)) {}

  Json root() {
    unfinished_[0].document_ = document_;
    return unfinished_[0];
  }

  bool null() { return add(Kind::Null) != nullptr; }
  bool boolean(bool value) {
    add(Kind::Bool)->integer_ = value ? 1 : 0;
    return true;
  }
  bool number_integer(int64_t value) {
    add(Kind::Int)->integer_ = value;
    return true;
  }
  bool number_unsigned(uint64_t value) {
    if (std::in_range<int64_t>(value)) return number_integer(static_cast<int64_t>(value));
    return number_float(static_cast<double>(value), {});
  }
  bool number_float(double value, const std::string& /*text*/) {
    add(Kind::Float)->real_ = value;
    return true;
  }
  bool string(const std::string& value) {
    add(Kind::String)->text_ = document_->intern(value);
    return true;
  }
  bool key(const std::string& value) {
    key_ = document_->intern(value);
    return true;
  }
  bool start_object(size_t /*count*/) { return open(Kind::Object); }
  bool start_array(size_t /*count*/) { return open(Kind::Array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  static bool binary(const nlohmann::json::binary_t& /*value*/) { return false; }
  bool parse_error(size_t position, const std::string& /*token*/, const std::exception& /*error*/) const {
    fail(ErrorCode::InvalidModel, "{} is damaged: it is not JSON at byte {}", name_, position);
  }

 private:
  Json* add(Kind kind) {
    require_room(++count_ * 4 * sizeof(Json));
    Json& added = unfinished_.emplace_back();
    added.kind_ = kind;
    added.key_ = std::exchange(key_, no_key_);
    return &added;
  }
  bool open(Kind kind) {
    check_nesting(std::ssize(open_), subject_, ErrorCode::InvalidModel);
    add(kind);
    open_.push_back(unfinished_.size());
    return true;
  }
  bool close() {
    const size_t first = open_.back();
    open_.pop_back();
    require_valid(std::in_range<uint32_t>(unfinished_.size()), "{} has too many values", name_);
    unfinished_[first - 1].count_ = static_cast<uint32_t>(unfinished_.size() - first);
    unfinished_[first - 1].children_ = document_->keep(std::span(unfinished_).subspan(first));
    unfinished_.resize(first);
    return true;
  }

  std::string_view name_;
  std::string subject_;
  std::shared_ptr<Document> document_ = std::make_shared<Document>();
  uint64_t count_ = 0;
  const std::string* const no_key_ = document_->intern({});
  const std::string* key_ = no_key_;
  std::vector<Json> unfinished_;  // Each open list or object, followed by its children so far.
  std::vector<size_t> open_;      // Where those children start.
};

Json Json::parse(std::string_view text, std::string_view name) {
  std::string quoted;
  if (text.find("Infinity") != std::string_view::npos || text.find("NaN") != std::string_view::npos) {
    quoted = with_non_finite_quoted(text);
    text = quoted;
  }
  Builder builder(name);
  require_valid(nlohmann::json::sax_parse(text.data(), text.data() + text.size(), &builder), "{} is damaged", name);
  return builder.root();
}

double Json::to_double() const {
  if (kind_ == Kind::Int) return static_cast<double>(integer_);
  for (const auto& [token, value] : kNonFinite) {
    if (kind_ == Kind::String && *text_ == token) return value;
  }
  return expect(Kind::Float).real_;
}

const Json* Json::find(std::string_view key) const {
  for (const Json& member : members()) {
    if (member.key() == key) return member.is_null() ? nullptr : &member;
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* member = find(key);
  require_valid(member != nullptr, "the model is damaged: its JSON lacks \"{}\"", key);
  return *member;
}

const Json& Json::at(size_t index) const {
  require_valid(index < items().size(), "the model is damaged: the list \"{}\" in its JSON has no item {}", key(),
                index);
  return children_[index];
}

const Json& Json::expect(Kind kind) const {
  constexpr std::array<std::string_view, 7> kNames = {"null",     "a bool", "an integer", "a real number",
                                                      "a string", "a list", "an object"};
  require_valid(kind_ == kind, "the model is damaged: \"{}\" in its JSON is {}, not {}", key(),
                kNames[static_cast<size_t>(kind_)], kNames[static_cast<size_t>(kind)]);
  return *this;
}

}  // namespace penlight::impl
