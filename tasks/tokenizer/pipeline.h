#pragma once

#include <span>
#include <string>
#include <vector>

#include "support/marked_text.h"
#include "tokenizer/added_tokens.h"
#include "tokenizer/models.h"
#include "tokenizer/steps.h"

namespace penlight::tasks {

/// What the file says about the number of tokens.
struct Lengths {
  size_t most = SIZE_MAX;
  bool cuts_start = false;
  size_t least = 0;
  size_t multiple = 0;
  bool pads_start = false;
  TokenId padding = 0;
};

/// A whole tokenizer, whichever kind of file it came from.
class Pipeline {
 public:
  static constexpr size_t kLongestText = size_t{64} << 20;

  /// Without what goes around a text.
  std::vector<TokenId> encode(std::string_view text) const;
  /// The same, but no marked byte is ever part of a special token, or of an added one that `markup` spells.
  std::vector<TokenId> encode_guarded(const MarkedText& text, std::string_view markup) const;
  /// Puts the special tokens around a text's, and brings them to the file's lengths.
  void finish(std::vector<TokenId>& ids, const EncodeOptions& options) const;

  /// The bytes need not be UTF-8.
  std::string decode(std::span<const TokenId> ids, bool skips_special) const;
  /// What the token adds in the middle of a text.
  std::string bytes_of(TokenId id) const;

  std::string normalize(std::string_view text) const;
  TokenId find(std::string_view token) const;
  TokenId size() const;

  std::vector<Normalizer> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  ModelPointer model;
  AddedTokens added;
  std::vector<TokenId> before;
  std::vector<TokenId> after;
  Lengths lengths;
  std::vector<Decoder> decoders;
  /// For a file that does not say what goes before a text: the start token that a language model expects there.
  TokenId usual_start = kNoToken;

 private:
  /// `guarded` is sorted. Its tokens are taken only where `text` spells them without a mark, before the normalizers.
  std::vector<TokenId> encode_with(const MarkedText& text, const std::vector<TokenId>& guarded) const;
  void spell_out(std::vector<TokenId>& ids, size_t first, const std::vector<TokenId>& guarded) const;
  void encode_plain(Word text, std::vector<TokenId>& ids) const;
  std::string run_decoders(std::vector<std::string> tokens) const;
};

}  // namespace penlight::tasks
