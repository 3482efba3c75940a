#include "inputs/json_text.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>

#include "support/failure.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

constexpr int kMaxNesting = 100;
// The parser knows only strict JSON, so it is given a number that is not finite as an object with this one key.
constexpr const char* kNotFiniteKey = "not finite";

std::optional<double> not_finite(std::string_view word) {
  if (word == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (word == "Infinity") return std::numeric_limits<double>::infinity();
  if (word == "-Infinity") return -std::numeric_limits<double>::infinity();
  return std::nullopt;
}

/// A string, a bare word or number, or one character of punctuation or space.
std::string_view first_token(std::string_view text) {
  if (text[0] != '"') return text.substr(0, std::max<size_t>(text.find_first_of("\"[]{},: \t\r\n"), 1));
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return text.substr(0, end + 1);
}

/// The parser would silently round such an integer to a float.
bool overflows_int64(std::string_view word) {
  int64_t value = 0;
  const std::from_chars_result result = std::from_chars(word.data(), word.data() + word.size(), value);
  return result.ec == std::errc::result_out_of_range && result.ptr == word.data() + word.size();
}

/// With `keep_columns`, what is not finite becomes a zero of the same width, so that an error gives the true position.
std::string to_strict_json(std::string_view text, bool keep_columns) {
  std::string strict;
  int nesting = 0;
  while (!text.empty()) {
    const std::string_view token = first_token(text);
    if (token == "[" || token == "{") ++nesting;
    if (token == "]" || token == "}") --nesting;
    require(nesting <= kMaxNesting, "the JSON is nested more than {} deep", kMaxNesting);
    require(!overflows_int64(token), "the integer {} does not fit in int64; add .0 to make it a float", token);
    if (not_finite(token)) {
      strict +=
          keep_columns ? fmt::format("{:>{}}", 0, token.size()) : fmt::format(R"({{"{}":"{}"}})", kNotFiniteKey, token);
    } else {
      strict += token;
    }
    text.remove_prefix(token.size());
  }
  return strict;
}

}  // namespace

nlohmann::json parse_json(std::string_view text) {
  require(!trim(text).empty(), "the JSON is empty");
  nlohmann::json root = nlohmann::json::parse(to_strict_json(text, false), nullptr, false);
  if (!root.is_discarded()) return root;
  try {
    root = nlohmann::json::parse(to_strict_json(text, true));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    throw Error(
        ErrorCode::InvalidArgument, "not valid JSON: " + printable(trim(message.substr(message.find(']') + 1))), {},
        "JSON has double quotes, digits on both sides of a point, and no comments, code fences or trailing commas");
  }
  fail("not valid JSON");
}

std::optional<double> float_in(const nlohmann::json& node) {
  if (node.is_number_float()) return node.get<double>();
  const auto word = node.find(kNotFiniteKey);
  if (word == node.end() || !word->is_string()) return std::nullopt;
  return not_finite(word->get_ref<const std::string&>());
}

}  // namespace penlight::cli
