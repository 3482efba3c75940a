#include <algorithm>
#include <array>

#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/spellings.h"
#include "tokenizer/steps.h"

namespace penlight::tasks {
namespace {

// What becomes of a pattern's matches.
enum class Behavior : uint8_t { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

constexpr std::string_view kSpaceRuns = R"(\p{White_Space}+)";
constexpr std::string_view kPunctuation = R"([!-/:-@\[-`{-~\p{P}])";

Behavior behavior_of(const Json& description) {
  static constexpr std::array<std::string_view, 5> kNames = {"Removed", "Isolated", "MergedWithPrevious",
                                                             "MergedWithNext", "Contiguous"};
  const std::string name = text_of(description, "behavior", "Isolated");
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) fail(ErrorCode::Unsupported, "the behavior \"", name, "\" is not supported");
  return static_cast<Behavior>(found - kNames.begin());
}

struct Run {
  Span span;
  bool is_match;
};

std::vector<Run> runs_of(std::string_view text, const Regex& pattern, bool inverts) {
  std::vector<Run> runs;
  size_t at = 0;
  for (const Span& match : pattern.find_all(text)) {
    if (match.first > at) runs.push_back({{at, match.first}, inverts});
    runs.push_back({match, !inverts});
    at = match.end;
  }
  if (at < text.size()) runs.push_back({{at, text.size()}, inverts});
  return runs;
}

bool goes_with_previous(Behavior behavior, const Run& previous, const Run& run) {
  if (behavior == Behavior::MergedWithPrevious) return run.is_match && !previous.is_match;
  if (behavior == Behavior::MergedWithNext) return !run.is_match && previous.is_match;
  return behavior == Behavior::Contiguous && run.is_match == previous.is_match;
}

PreTokenizer splitting(Regex pattern, Behavior behavior, bool inverts = false) {
  return [pattern = std::move(pattern), behavior, inverts](const Word& word, std::vector<Word>& words) {
    const std::vector<Run> runs = runs_of(word.text, pattern, inverts);
    for (size_t i = 0; i < runs.size(); ++i) {
      if (behavior == Behavior::Removed && runs[i].is_match) continue;
      Span span = runs[i].span;
      for (; i + 1 < runs.size() && goes_with_previous(behavior, runs[i], runs[i + 1]); ++i)
        span.end = runs[i + 1].span.end;
      if (span.end > span.first)
        words.push_back({std::string(span.of(word.text)), word.starts_text && span.first == 0});
    }
  };
}

template <class Change>
PreTokenizer rewriting(Change change) {
  return [change = std::move(change)](const Word& word, std::vector<Word>& words) {
    words.push_back({change(word), word.starts_text});
  };
}

void add_byte_level(const Json& description, std::vector<PreTokenizer>& steps) {
  if (flag_of(description, "add_prefix_space", true))
    steps.push_back(
        rewriting([](const Word& word) { return word.text.starts_with(' ') ? word.text : " " + word.text; }));
  if (flag_of(description, "use_regex", true)) steps.push_back(isolating(Regex::from_oniguruma(kGpt2Pattern)));
  steps.push_back(rewriting([](const Word& word) { return spelled_by_bytes(word.text); }));
}

void add_metaspace(const Json& description, std::vector<PreTokenizer>& steps) {
  const std::string space = text_of(description, "replacement", kMetaspace);
  require_valid(count_characters(space) == 1, "a Metaspace's replacement must be one character");
  const std::string scheme =
      text_of(description, "prepend_scheme", flag_of(description, "add_prefix_space", true) ? "always" : "never");
  steps.push_back(rewriting([=](const Word& word) {
    const bool is_wanted = scheme == "always" || (scheme == "first" && word.starts_text);
    std::string text = is_wanted && !word.text.starts_with(' ') && !word.text.starts_with(space) ? space : "";
    for (const char& byte : word.text) text += byte == ' ' ? std::string_view(space) : std::string_view(&byte, 1);
    return text;
  }));
  if (flag_of(description, "split", true)) steps.push_back(splitting(Regex::literal(space), Behavior::MergedWithNext));
}

PreTokenizer pre_tokenizer_of(const std::string& type, const Json& description) {
  if (type == "Split")
    return splitting(pattern_of(description), behavior_of(description), flag_of(description, "invert", false));
  if (type == "Punctuation") return splitting(Regex(kPunctuation), behavior_of(description));
  if (type == "WhitespaceSplit") return splitting(Regex(kSpaceRuns), Behavior::Removed);
  if (type == "CharDelimiterSplit")
    return splitting(Regex::literal(text_of(description, "delimiter")), Behavior::Removed);
  if (type == "FixedLength") return isolating(Regex(joined("(?s).{1,", count_of(description, "length", 5), "}")));
  if (type == "Digits")
    return splitting(Regex(R"(\p{N})"),
                     flag_of(description, "individual_digits", false) ? Behavior::Isolated : Behavior::Contiguous);
  if (type != "Whitespace") fail(ErrorCode::Unsupported, "the pre-tokenizer \"", type, "\" is not supported");
  return splitting(Regex::from_oniguruma(R"([\w\u200c\u200d]+|[^\w\u200c\u200d\s]+)"), Behavior::Removed, true);
}

}  // namespace

PreTokenizer isolating(Regex pattern) { return splitting(std::move(pattern), Behavior::Isolated); }

void read_pre_tokenizers(const Json& description, std::vector<PreTokenizer>& steps) {
  if (description.is_null()) return;
  require_valid(steps.size() < kMostSteps, "it has more than the limit of ", kMostSteps, " pre-tokenizers");
  const std::string type = text_of(description, "type");
  if (type == "Sequence") {
    for (const Json& each : items_of(description, "pretokenizers")) read_pre_tokenizers(each, steps);
  } else if (type == "ByteLevel") {
    add_byte_level(description, steps);
  } else if (type == "Metaspace") {
    add_metaspace(description, steps);
  } else if (type == "BertPreTokenizer") {
    steps.push_back(splitting(Regex(kSpaceRuns), Behavior::Removed));
    steps.push_back(isolating(Regex(kPunctuation)));
  } else {
    steps.push_back(pre_tokenizer_of(type, description));
  }
}

}  // namespace penlight::tasks
