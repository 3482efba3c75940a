#include "tokenizer/pipeline.h"

#include <algorithm>

#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks {
namespace {

// No real step comes near this. It keeps a sequence of them from growing a text without end.
void require_modest_growth(size_t before, size_t after) {
  require_valid(after <= 1024 + uint64_t{32} * before, "the tokenizer's steps make the text far too long");
}

}  // namespace

std::string Pipeline::normalize(std::string_view text) const {
  std::string result(text);
  for (const Normalizer& step : normalizers) {
    result = step(result);
    require_modest_growth(text.size(), result.size());
  }
  return result;
}

void Pipeline::encode_plain(Word text, std::vector<TokenId>& ids) const {
  const size_t size = text.text.size();
  std::vector<Word> words = {std::move(text)};
  for (const PreTokenizer& step : pre_tokenizers) {
    size_t total = 0;
    for (const Word& word : std::exchange(words, {})) {
      step(word, words);
      require_modest_growth(size, total += word.text.size());
    }
  }
  for (const Word& word : words) model->tokenize(word.text, ids);
}

// A model may have a special token in its own vocabulary too, and find it in plain text.
void Pipeline::spell_out(std::vector<TokenId>& ids, size_t first, const std::vector<TokenId>& guarded) const {
  const auto is_forged = [&](TokenId id) { return id != model->unknown && std::ranges::binary_search(guarded, id); };
  const std::vector<TokenId> found(ids.begin() + static_cast<ptrdiff_t>(first), ids.end());
  ids.resize(first);
  for (const TokenId id : found) {
    if (!is_forged(id)) {
      ids.push_back(id);
      continue;
    }
    const std::string_view token = model->vocabulary.token(id);
    std::vector<TokenId> letters;
    for (size_t at = 0; at < token.size(); at += character_length(token, at))
      model->tokenize(token.substr(at, character_length(token, at)), letters);
    std::ranges::remove_copy_if(letters, std::back_inserter(ids), is_forged);
  }
}

std::vector<TokenId> Pipeline::encode_with(const MarkedText& text, const std::vector<TokenId>& guarded) const {
  require(text.size() <= kLongestText, "the text is longer than the limit of ", kLongestText >> 20, " MiB");
  require_utf8(text.bytes(), "the text");
  const auto is_guarded = [&](const AddedToken& token) { return std::ranges::binary_search(guarded, token.id); };
  const AddedTokens::Filter as_given = [&](const AddedToken& token, Span span) {
    return is_guarded(token) ? !text.has_marks(span.first, span.end - span.first) : !token.is_normalized;
  };
  const AddedTokens::Filter as_normalized = [&](const AddedToken& token, Span /*span*/) { return !is_guarded(token); };
  std::vector<TokenId> ids;
  for (const Stretch& outer : added.split(text.bytes(), false, as_given)) {
    if (outer.id != kNoToken) {
      ids.push_back(outer.id);
      continue;
    }
    const std::string normal = normalize(outer.span.of(text.bytes()));
    const size_t first = ids.size();
    for (const Stretch& inner : added.split(normal, true, as_normalized)) {
      if (inner.id != kNoToken) {
        ids.push_back(inner.id);
      } else {
        encode_plain({std::string(inner.span.of(normal)), outer.span.first == 0 && inner.span.first == 0}, ids);
      }
    }
    if (!guarded.empty()) spell_out(ids, first, guarded);
  }
  return ids;
}

std::vector<TokenId> Pipeline::encode(std::string_view text) const {
  return encode_with(MarkedText(std::string(text)), {});
}

std::vector<TokenId> Pipeline::encode_guarded(const MarkedText& text, std::string_view markup) const {
  std::vector<TokenId> guarded;
  for (const AddedToken& token : added.all()) {
    if (token.is_special) guarded.push_back(token.id);
  }
  // Some models' turns start with tokens that are not called special. Runs of spaces and words are only vocabulary.
  const AddedTokens::Filter is_bracketed = [](const AddedToken& token, Span /*span*/) {
    return token.text.find_first_of("<[|") != std::string::npos;
  };
  for (const Stretch& segment : added.split(markup, false, is_bracketed)) {
    if (segment.id != kNoToken) guarded.push_back(segment.id);
  }
  std::ranges::sort(guarded);
  std::vector<TokenId> safe = encode_with(text, guarded);
  const auto is_guarded = [&](TokenId id) { return std::ranges::binary_search(guarded, id); };
  if (std::ranges::none_of(added.all(),
                           [&](const AddedToken& token) { return token.is_normalized && is_guarded(token.id); }))
    return safe;

  // Marks do not pass through the normalizers, so such tokens were taken before those, which may change their
  // neighbours. The usual result stands if it has no further guarded token.
  const std::vector<TokenId> usual = encode(text.bytes());
  const auto guarded_in = [&](std::vector<TokenId> ids) {
    std::erase_if(ids, std::not_fn(is_guarded));
    return ids;
  };
  return guarded_in(usual) == guarded_in(safe) ? usual : safe;
}

void Pipeline::finish(std::vector<TokenId>& ids, const EncodeOptions& options) const {
  const size_t around = options.add_special_tokens ? before.size() + after.size() : 0;
  if (const size_t room = lengths.most - std::min(around, lengths.most); options.apply_lengths && ids.size() > room) {
    if (lengths.cuts_start) ids.erase(ids.begin(), ids.end() - static_cast<ptrdiff_t>(room));
    ids.resize(room);
  }
  if (options.add_special_tokens) {
    ids.insert(ids.begin(), before.begin(), before.end());
    ids.insert(ids.end(), after.begin(), after.end());
  }
  if (!options.apply_lengths) return;
  size_t wanted = lengths.least > 0 ? lengths.least : ids.size();
  if (lengths.multiple > 0) wanted += (lengths.multiple - wanted % lengths.multiple) % lengths.multiple;
  if (wanted > ids.size())
    ids.insert(lengths.pads_start ? ids.begin() : ids.end(), wanted - ids.size(), lengths.padding);
}

std::string Pipeline::run_decoders(std::vector<std::string> tokens) const {
  const auto total_size = [&] {
    size_t size = 0;
    for (const std::string& token : tokens) size += token.size() + 1;
    return size;
  };
  const size_t size = total_size();
  for (const Decoder& step : decoders) {
    step(tokens);
    require_modest_growth(size, total_size());
  }
  std::string text;
  for (const std::string& token : tokens) text += token;
  return text;
}

std::string Pipeline::decode(std::span<const TokenId> ids, bool skips_special) const {
  std::vector<std::string> tokens;
  for (const TokenId id : ids) {
    const AddedToken* token = added.find(id);
    if (token == nullptr && model->vocabulary.has(id)) tokens.emplace_back(model->vocabulary.token(id));
    if (token != nullptr && !(token->is_special && skips_special)) tokens.push_back(token->text);
  }
  return run_decoders(std::move(tokens));
}

std::string Pipeline::bytes_of(TokenId id) const {
  const AddedToken* token = added.find(id);
  if (token != nullptr ? token->is_special : !model->vocabulary.has(id)) return {};
  const std::string text =
      run_decoders({"a", token != nullptr ? token->text : std::string(model->vocabulary.token(id))});
  return text.substr(std::min<size_t>(text.size(), 1));
}

TokenId Pipeline::find(std::string_view token) const {
  const AddedToken* found = added.find(token);
  return found != nullptr ? found->id : model->vocabulary.find(token);
}

TokenId Pipeline::size() const {
  TokenId size = model->vocabulary.size();
  for (const AddedToken& token : added.all()) size = std::max(size, token.id + 1);
  return size;
}

}  // namespace penlight::tasks
