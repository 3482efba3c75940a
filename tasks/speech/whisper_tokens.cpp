#include "speech/whisper_tokens.h"

#include <algorithm>
#include <cmath>

#include "models/methods.h"
#include "support/failure.h"
#include "tokenizer/pipeline.h"

namespace penlight::tasks {
namespace {

constexpr float kRuledOut = -HUGE_VALF;

std::vector<TokenId> ids_in(const Json& settings, const char* name) {
  std::vector<TokenId> ids;
  for (const Json& id : items_of(settings, name)) ids.push_back(checked_id(id.is_number() ? id.get<double>() : -1));
  return ids;
}

// Whisper's own choice, for a folder that has no settings: what would start a note such as "[music]", and not speech.
std::vector<TokenId> annotation_tokens(const Pipeline& tokenizer) {
  constexpr std::string_view kSymbols =
      "\" # ( ) * + / : ; < = > @ [ \\ ] ^ _ ` { | } ~ 「 」 『 』 << >> <<< >>> -- --- -( -[ (' (\" (( )) ((( ))) [[ "
      "]] {{ }} ♪♪ ♪♪♪ ";
  std::vector<TokenId> ids;
  const auto add = [&](const std::string& text, bool may_be_longer) {
    const std::vector<TokenId> tokens = tokenizer.encode(text);
    if (tokens.size() == 1 || (may_be_longer && !tokens.empty())) ids.push_back(tokens[0]);
  };
  for (size_t at = 0; at < kSymbols.size(); at = kSymbols.find(' ', at) + 1) {
    for (const char* space : {"", " "}) add(joined(space, kSymbols.substr(at, kSymbols.find(' ', at) - at)), false);
  }
  for (const char* note : {"♩", "♪", "♫", "♬", "♭", "♮", "♯"}) {
    for (const char* space : {"", " "}) add(joined(space, note), true);
  }
  add(" -", true);
  add(" '", true);
  return ids;
}

void rule_out(std::span<float> logits, int64_t first, int64_t end) {
  for (int64_t id = std::max<int64_t>(first, 0); id < std::min<int64_t>(end, std::ssize(logits)); ++id)
    logits[id] = kRuledOut;
}

}  // namespace

double log_sum_exp(std::span<const float> logits) {
  float top = kRuledOut;
  for (const float logit : logits) top = std::max(top, logit);
  double sum = 0;
  for (const float logit : logits) sum += logit > top - 20 ? std::exp(logit - top) : 0;
  return top + std::log(sum);
}

WhisperTokens::WhisperTokens(const ModelSource& source, const Tokenizer& tokenizer) {
  const Pipeline& pipeline = pipeline_of(tokenizer);
  const Json settings = source.folder.settings("generation_config.json");
  start = pipeline.find("<|startoftranscript|>");
  no_timestamps_ = pipeline.find("<|notimestamps|>");
  translate_ = pipeline.find("<|translate|>");
  transcribe_ = pipeline.find("<|transcribe|>");
  suppressed_ = ids_in(settings, "suppress_tokens");
  suppressed_at_first_ = ids_in(settings, "begin_suppress_tokens");
  latest_first_time_ = count_of(settings, "max_initial_timestamp_index", 50);
  if (!has_timestamps()) {
    const std::vector<int64_t> declared = constants_of(source.module, "decoder_start_token_id");
    start = static_cast<TokenId>(
        count_of(settings, "decoder_start_token_id",
                 declared.empty() ? token_named(source.folder, "bos_token", tokenizer) : declared[0]));
    end = token_named(source.folder, "eos_token", tokenizer);
    require(start != kNoToken && end != kNoToken,
            "the tokenizer is not Whisper's, and its files name no start and end tokens");
    return;
  }

  end = pipeline.find("<|endoftext|>");
  no_speech = no_timestamps_ - 1;
  require_valid(
      end > 0 && end < start && start < translate_ && translate_ < transcribe_ && transcribe_ < no_timestamps_,
      "the tokenizer lacks some of Whisper's tokens");
  constexpr TokenId kEnglishOnlyStart = 50257;
  for (TokenId id = start + 1; id < translate_ && flag_of(settings, "is_multilingual", start != kEnglishOnlyStart);
       ++id) {
    std::string code = pipeline.decode({&id, 1}, false);
    std::erase_if(code, [](char letter) { return letter < 'a' || letter > 'z'; });
    languages_.push_back(std::move(code));
  }
  if (!settings.empty()) return;
  suppressed_ = annotation_tokens(pipeline);
  suppressed_at_first_ = pipeline.encode(" ");
  suppressed_at_first_.push_back(end);
}

std::string WhisperTokens::known_language(std::string_view given, bool translates) const {
  std::string code;
  for (const char letter : given.substr(0, given.find_first_of("-_")))
    code += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
  if (languages_.empty()) {
    require((code.empty() || code == "en") && !translates,
            "the model knows only one language, so it can't be given another, or translate");
    return has_timestamps() ? "en" : "";
  }
  if (given.empty() || std::ranges::count(languages_, code) > 0) return code;
  std::string all;
  for (const std::string& each : languages_) all += " " + each;
  throw Error(ErrorCode::InvalidArgument, joined("the model has no language with the code \"", given, "\""), {},
              "it has" + all);
}

std::string WhisperTokens::likeliest_language(std::span<const float> logits) const {
  const std::span<const float> own = logits.subspan(start + 1, languages_.size());
  return own.empty() ? "" : languages_[std::ranges::max_element(own) - own.begin()];
}

std::vector<TokenId> WhisperTokens::task(const std::string& language, bool translates, bool with_timestamps) const {
  std::vector<TokenId> ids;
  if (!languages_.empty())
    ids = {start + 1 + static_cast<TokenId>(std::ranges::find(languages_, language) - languages_.begin()),
           translates ? translate_ : transcribe_};
  if (has_timestamps() && !with_timestamps) ids.push_back(no_timestamps_);
  return ids;
}

void WhisperTokens::constrain(std::span<float> logits, std::span<const TokenId> written, bool with_timestamps) const {
  for (const TokenId id : suppressed_) rule_out(logits, id, id + 1);
  for (const TokenId id : suppressed_at_first_) rule_out(logits, id, written.empty() ? id + 1 : id);
  if (!has_timestamps()) return;
  rule_out(logits, end + 1, with_timestamps ? no_timestamps_ + 1 : INT32_MAX);
  if (with_timestamps) constrain_timestamps(logits, written);
}

// A phrase lies between two timestamps, and time never goes back.
void WhisperTokens::constrain_timestamps(std::span<float> logits, std::span<const TokenId> written) const {
  const int64_t zero = no_timestamps_ + 1;
  const bool follows_time = !written.empty() && is_timestamp(written.back());
  const bool follows_phrase = follows_time && written.size() > 1 && !is_timestamp(written[written.size() - 2]);
  if (follows_time) rule_out(logits, follows_phrase ? 0 : zero, follows_phrase ? end : INT32_MAX);
  const auto last = std::find_if(written.rbegin(), written.rend(), [&](TokenId id) { return is_timestamp(id); });
  if (last != written.rend()) rule_out(logits, zero, follows_phrase ? *last : *last + 1);
  if (written.empty()) {
    rule_out(logits, 0, zero);
    rule_out(logits, zero + latest_first_time_ + 1, INT32_MAX);
  }
  if (log_sum_exp(logits.subspan(zero)) > std::ranges::max(logits.first(zero))) rule_out(logits, 0, zero);
}

}  // namespace penlight::tasks
