#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "penlight/error.h"

namespace penlight::tasks {

/// Some bytes of a text.
struct Span {
  size_t first;
  size_t end;

  std::string_view of(std::string_view text) const { return text.substr(first, end - first); }
};

/// A pattern over UTF-8. Any number of threads may use it at once.
class Regex {
 public:
  /// In PCRE2's syntax. `code` is that of the error if it is wrong.
  explicit Regex(std::string_view pattern, ErrorCode code = ErrorCode::InvalidModel, bool knows_unicode_classes = true);
  /// In Oniguruma's syntax, which tokenizers use.
  static Regex from_oniguruma(std::string_view pattern);
  static Regex literal(std::string_view text);

  /// `text` must be UTF-8.
  std::vector<Span> find_all(std::string_view text) const;

  enum class Fit { No, Start, Whole };
  /// Whether it matches in `text`, or might once more is added. For that it must be anchored.
  Fit fit(std::string_view text) const;

 private:
  std::shared_ptr<void> code_;
};

std::string replace_all(std::string_view text, const Regex& pattern, std::string_view replacement);

}  // namespace penlight::tasks
