#include "tokenizer/added_tokens.h"

#include <algorithm>

#include "support/unicode.h"

namespace penlight::tasks {
namespace {

bool touches_word(std::string_view text, Span span) {
  return (span.first > 0 && is_word_character(character_at(text, previous_character(text, span.first)))) ||
         (span.end < text.size() && is_word_character(character_at(text, span.end)));
}

// `taken` is where the text that no token has starts.
Span with_spaces(const AddedToken& token, std::string_view text, Span span, size_t taken) {
  span.first = std::max(span.first, taken);
  while (token.strips_left && span.first > taken &&
         is_white_space(character_at(text, previous_character(text, span.first))))
    span.first = previous_character(text, span.first);
  span.end = std::max(span.end, taken);
  while (token.strips_right && span.end < text.size() && is_white_space(character_at(text, span.end)))
    span.end += character_length(text, span.end);
  return span;
}

}  // namespace

void AddedTokens::add(const AddedToken& token, std::string_view pattern) {
  if (token.text.empty()) return;
  const auto index = static_cast<int32_t>(tokens_.size());
  tokens_.push_back(token);
  by_id_[token.id] = by_text_[token.text] = index;
  as_given_.add(token.text, index);
  if (token.is_normalized) as_normalized_.add(pattern, index);
}

const AddedToken* AddedTokens::find(TokenId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : &tokens_[found->second];
}

const AddedToken* AddedTokens::find(std::string_view text) const {
  const auto found = by_text_.find(text);
  return found == by_text_.end() ? nullptr : &tokens_[found->second];
}

std::vector<Stretch> AddedTokens::split(std::string_view text, bool is_normalized, const Filter& allows) const {
  std::vector<Stretch> segments;
  size_t taken = 0;
  for (size_t at = 0; at < text.size();) {
    const AddedToken* longest = nullptr;
    Span span{at, at + 1};
    (is_normalized ? as_normalized_ : as_given_).for_each_prefix(text.substr(at), [&](size_t length, int32_t index) {
      if (!allows(tokens_[index], {at, at + length})) return;
      longest = &tokens_[index];
      span.end = at + length;
    });
    at = span.end;
    if (longest == nullptr || (longest->is_whole_word && touches_word(text, span))) continue;
    span = with_spaces(*longest, text, span, taken);
    if (span.first > taken) segments.push_back({{taken, span.first}});
    segments.push_back({span, longest->id});
    taken = span.end;
  }
  if (taken < text.size()) segments.push_back({{taken, text.size()}});
  return segments;
}

}  // namespace penlight::tasks
