#include <array>
#include <charconv>
#include <numeric>

#include "support/failure.h"
#include "tokenizer/readers.h"
#include "tokenizer/spellings.h"

namespace penlight::tasks {
namespace {

constexpr TokenId kLlama3Specials = 256;

// The file has no pattern, so it is told from the number of tokens. As in ExecuTorch, any other file is Llama 3's.
std::string pattern_for(TokenId size) {
  constexpr std::string_view kEndings = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
  constexpr std::string_view kLead = R"([^\r\n\p{L}\p{N}]?)";
  constexpr std::string_view kSpaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  if (size >= 50256 && size <= 50281) return std::string(kGpt2Pattern);
  if (size == 199998 || size == 200000) {
    constexpr std::string_view kUpper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
    constexpr std::string_view kLower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
    return joined(kLead, kUpper, "*", kLower, "+", kEndings, "?|", kLead, kUpper, "+", kLower, "*", kEndings,
                  R"(?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*)", kSpaces);
  }
  const bool is_qwen = size == 151643;
  return joined(kEndings, "|", kLead, R"(\p{L}+|\p{N})", is_qwen ? "" : "{1,3}", R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)",
                kSpaces);
}

void add_llama3_tokens(Pipeline& pipeline) {
  static constexpr std::array<std::string_view, 11> kNamed = {
      "begin_of_text", "end_of_text", "",       "",          "finetune_right_pad_id", "", "start_header_id",
      "end_header_id", "eom_id",      "eot_id", "python_tag"};
  pipeline.usual_start = pipeline.model->vocabulary.size();
  for (TokenId i = 0, reserved = 0; i < kLlama3Specials; ++i) {
    const bool is_named = i < std::ssize(kNamed) && !kNamed[i].empty();
    const std::string name = is_named ? std::string(kNamed[i]) : joined("reserved_special_token_", reserved++);
    pipeline.added.add({joined("<|", name, "|>"), pipeline.usual_start + i}, {});
  }
}

}  // namespace

void read_tiktoken(std::string_view contents, bool has_added_tokens, Pipeline& pipeline) {
  Vocabulary vocabulary;
  for (size_t number = 1; !contents.empty(); ++number) {
    std::string_view line = contents.substr(0, contents.find_first_of("\r\n"));
    contents.remove_prefix(
        std::min(line.size() + (contents.substr(line.size()).starts_with("\r\n") ? 2 : 1), contents.size()));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line.empty()) continue;
    const size_t space = std::min(line.find(' '), line.size() - 1);
    const std::optional<std::string> token = from_base64(line.substr(0, space));
    const std::string_view digits = line.substr(space + 1);
    TokenId rank = -1;
    if (!token ||
        std::from_chars(digits.data(), digits.data() + digits.size(), rank).ptr != digits.data() + digits.size() ||
        rank < 0)
      fail(ErrorCode::InvalidModel, "line ", number,
           " is not a token in Base64 and its rank, as a tiktoken file has them");
    vocabulary.add(*token, rank);
  }
  for (int byte = 0; byte < 256; ++byte)
    require_valid(vocabulary.find(std::string(1, static_cast<char>(byte))) != kNoToken,
                  "the tiktoken file has no token for the byte ", byte);
  const std::string pattern = pattern_for(vocabulary.size());
  std::vector<int32_t> ranks(vocabulary.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  pipeline.model =
      bpe_of_ranks(std::move(vocabulary), {.keeps_whole_words = true, .starts_from_bytes = true}, std::move(ranks));
  pipeline.pre_tokenizers.push_back(isolating(Regex::from_oniguruma(pattern)));
  if (!has_added_tokens && pattern == pattern_for(0)) add_llama3_tokens(pipeline);
}

}  // namespace penlight::tasks
