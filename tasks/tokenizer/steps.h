#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/json.h"
#include "support/regex.h"

// The steps around a tokenizer's model, as Hugging Face's `tokenizers` defines them.

namespace penlight::tasks {

using Normalizer = std::function<std::string(std::string_view text)>;

struct Word {
  std::string text;
  bool starts_text = false;
};
/// Adds the words that one word divides into.
using PreTokenizer = std::function<void(const Word& word, std::vector<Word>& words)>;

/// Changes tokens on their way to being joined. Their bytes need not be UTF-8 yet.
using Decoder = std::function<void(std::vector<std::string>& tokens)>;

constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// A sequence has at most so many.
constexpr size_t kMostSteps = 64;

// Each adds the steps that a part of tokenizer.json describes.
void read_normalizers(const Json& description, std::vector<Normalizer>& steps);
void read_pre_tokenizers(const Json& description, std::vector<PreTokenizer>& steps);
void read_decoders(const Json& description, std::vector<Decoder>& steps);

/// Of a step that has a "pattern".
Regex pattern_of(const Json& description);

/// Makes a word of each match, and of what lies between them.
PreTokenizer isolating(Regex pattern);
/// Turns tokens such as "<0x0A>" into their bytes.
void decode_byte_tokens(std::vector<std::string>& tokens);

}  // namespace penlight::tasks
