#include "generation/text_stream.h"

#include <algorithm>
#include <array>

#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks {

TextStream::TextStream(const Pipeline& tokenizer, TokenId context, const std::vector<std::string>& stop_strings,
                       const std::function<void(std::string_view)>& on_text)
    : tokenizer_(tokenizer), stop_strings_(stop_strings), on_text_(on_text), previous_(context) {
  for (const std::string& stop : stop_strings) {
    require(!stop.empty() && stop.size() <= kLongestToken, "a stop string must have from 1 to ", kLongestToken,
            " bytes");
    require_utf8(stop, "a stop string");
  }
}

bool TextStream::add(TokenId id) {
  // What a token adds can depend on whether it is the first, so it is decoded together with the one before.
  const std::string before = tokenizer_.decode({&previous_, 1}, false);
  const std::string both = tokenizer_.decode(std::array{previous_, id}, false);
  unfinished_.append(std::ranges::mismatch(both, before).in1, both.end());
  if (tokenizer_.model->vocabulary.has(id) || tokenizer_.added.find(id) != nullptr) previous_ = id;

  size_t whole = unfinished_.size();
  if (whole > 0 &&
      can_start_character(std::string_view(unfinished_).substr(previous_character(unfinished_, whole)).substr(0, 4)))
    whole = previous_character(unfinished_, whole);
  const std::string more = repaired_utf8(std::string_view(unfinished_).substr(0, whole));
  unfinished_.erase(0, whole);
  return add_text(more);
}

bool TextStream::add_text(std::string_view more) {
  text_ += more;
  size_t stop_at = std::string::npos;
  size_t safe = text_.size();
  for (const std::string& stop : stop_strings_) {
    stop_at = std::min(stop_at, text_.find(stop, released_));
    for (size_t at = released_; at < safe; ++at) {
      if (stop.starts_with(std::string_view(text_).substr(at))) safe = at;
    }
  }
  if (stop_at == std::string::npos) {
    release(safe);
    return false;
  }
  text_.resize(stop_at);
  unfinished_.clear();
  return true;
}

void TextStream::release(size_t end) {
  const size_t first = std::exchange(released_, end);
  if (on_text_ && end > first) on_text_(std::string_view(text_).substr(first, end - first));
}

std::string TextStream::finish() {
  text_ += repaired_utf8(std::exchange(unfinished_, {}));
  release(text_.size());
  return std::move(text_);
}

}  // namespace penlight::tasks
