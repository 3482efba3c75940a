#include <array>
#include <charconv>

#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/spellings.h"
#include "tokenizer/steps.h"

namespace penlight::tasks {
namespace {

using Tokens = std::vector<std::string>;

void replace_in(std::string& text, std::string_view old, std::string_view replacement) {
  if (old.empty() || text.find(old) == std::string::npos) return;
  std::string result;
  size_t copied = 0;
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, copied)) {
    result.append(text, copied, at - copied).append(replacement);
    copied = at + old.size();
  }
  text = result.append(text, copied);
}

// English has no space before these.
void close_up(std::string& token) {
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kChanges = {{{" .", "."},
                                                                                              {" ?", "?"},
                                                                                              {" !", "!"},
                                                                                              {" ,", ","},
                                                                                              {" ' ", "'"},
                                                                                              {" n't", "n't"},
                                                                                              {" 'm", "'m"},
                                                                                              {" do not", " don't"},
                                                                                              {" 's", "'s"},
                                                                                              {" 've", "'ve"},
                                                                                              {" 're", "'re"}}};
  for (const auto& [old, replacement] : kChanges) replace_in(token, old, replacement);
}

// `change(token, is_first, is_last)`
template <class Change>
Decoder each_token(Change change) {
  return [change = std::move(change)](Tokens& tokens) {
    for (size_t i = 0; i < tokens.size(); ++i) change(tokens[i], i == 0, i + 1 == tokens.size());
  };
}

void fuse_tokens(Tokens& tokens) {
  std::string all;
  for (const std::string& token : tokens) all += token;
  tokens = {std::move(all)};
}

void decode_byte_level(Tokens& tokens) {
  for (std::string& token : tokens) token = bytes_of_spelling(token).value_or(token);
  fuse_tokens(tokens);
}

Decoder stripping_tokens(const Json& description) {
  return each_token([content = text_of(description, "content"), start = count_of(description, "start", 0),
                     stop = count_of(description, "stop", 0)](std::string& token, bool /*is_first*/, bool /*is_last*/) {
    std::string_view rest = token;
    for (int64_t i = 0; i < start && !content.empty() && rest.starts_with(content); ++i)
      rest.remove_prefix(content.size());
    for (int64_t i = 0; i < stop && !content.empty() && rest.ends_with(content); ++i)
      rest.remove_suffix(content.size());
    token = std::string(rest);
  });
}

Decoder joining_word_pieces(const Json& description) {
  return each_token([prefix = text_of(description, "prefix", "##"), cleans = flag_of(description, "cleanup", true)](
                        std::string& token, bool is_first, bool /*is_last*/) {
    if (!is_first) token = token.starts_with(prefix) ? token.substr(prefix.size()) : " " + token;
    if (cleans) close_up(token);
  });
}

Decoder collapsing_repeats(const Json& description) {
  return [padding = text_of(description, "pad_token"), space = text_of(description, "word_delimiter_token"),
          cleans = flag_of(description, "cleanup", true)](Tokens& tokens) {
    tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
    for (std::string& token : tokens) {
      replace_in(token, padding, "");
      if (cleans) close_up(token);
      if (cleans) replace_in(token, space, " ");
    }
  };
}

Decoder decoder_of(const std::string& type, const Json& description) {
  if (type == "ByteLevel") return decode_byte_level;
  if (type == "ByteFallback") return decode_byte_tokens;
  if (type == "Fuse") return fuse_tokens;
  if (type == "Strip") return stripping_tokens(description);
  if (type == "WordPiece") return joining_word_pieces(description);
  if (type == "CTC") return collapsing_repeats(description);
  if (type == "Replace") {
    return each_token([pattern = pattern_of(description), content = text_of(description, "content")](
                          std::string& token, bool /*is_first*/, bool /*is_last*/) {
      if (valid_length(token) == token.size()) token = replace_all(token, pattern, content);
    });
  }
  if (type == "BPEDecoder") {
    return each_token(
        [suffix = text_of(description, "suffix", "</w>")](std::string& token, bool /*is_first*/, bool is_last) {
          replace_in(token, suffix, is_last ? "" : " ");
        });
  }
  if (type != "Metaspace") fail(ErrorCode::Unsupported, "the decoder \"", type, "\" is not supported");
  const bool was_prepended = text_of(description, "prepend_scheme",
                                     flag_of(description, "add_prefix_space", true) ? "always" : "never") != "never";
  return each_token([space = text_of(description, "replacement", kMetaspace), was_prepended](
                        std::string& token, bool is_first, bool /*is_last*/) {
    replace_in(token, space, is_first && was_prepended ? "" : " ");
  });
}

}  // namespace

void decode_byte_tokens(Tokens& tokens) {
  for (std::string& token : tokens) {
    uint8_t byte = 0;
    if (token.size() == 6 && token.starts_with("<0x") && token[5] == '>' &&
        std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5])
      token.assign(1, static_cast<char>(byte));
  }
}

void read_decoders(const Json& description, std::vector<Decoder>& steps) {
  require_valid(steps.size() < kMostSteps, "it has more than the limit of ", kMostSteps, " decoders");
  const std::string type = text_of(description, "type");
  if (description.is_null()) {
    steps.push_back(
        each_token([](std::string& token, bool is_first, bool /*is_last*/) { token.insert(0, is_first ? "" : " "); }));
  } else if (type == "Sequence") {
    for (const Json& each : items_of(description, "decoders")) read_decoders(each, steps);
  } else {
    steps.push_back(decoder_of(type, description));
  }
}

}  // namespace penlight::tasks
