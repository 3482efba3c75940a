#include "generation/defaults.h"

#include <algorithm>

#include "models/methods.h"
#include "support/failure.h"
#include "tokenizer/pipeline.h"

namespace penlight::tasks {
namespace {

// One id, or a list of them.
void add_ids(const Json& given, std::vector<TokenId>& ids) {
  for (const Json& id : given) {
    if (id.is_number_unsigned()) ids.push_back(checked_id(id.get<double>()));
  }
}

Sampling sampling_in(const Json& settings) {
  const auto number = [&](const char* name, double otherwise) {
    const Json& given = member(settings, name);
    require_valid(given.is_null() || given.is_number(), "\"", name, "\" must be a number");
    return given.is_null() ? otherwise : given.get<double>();
  };
  const bool samples = flag_of(settings, "do_sample", false);
  constexpr double kTransformersTopK = 50;
  const auto top_k =
      static_cast<int64_t>(std::clamp<double>(number("top_k", samples ? kTransformersTopK : 0), 0, kMostTokens));
  return {samples ? number("temperature", 1) : 0, top_k, number("top_p", 1), number("min_p", 0),
          number("repetition_penalty", 1)};
}

}  // namespace

Defaults::Defaults(const ModelSource& source, const Tokenizer& tokenizer)
    : start(token_named(source.folder, "bos_token", tokenizer)) {
  const Pipeline& pipeline = pipeline_of(tokenizer);
  missing_start =
      flag_of(source.folder.settings("tokenizer_config.json"), "add_bos_token", true) ? pipeline.usual_start : kNoToken;
  if (start == kNoToken) start = pipeline.before.empty() ? pipeline.usual_start : pipeline.before[0];
  for (const int64_t id : constants_of(source.module, "get_bos_id")) start = static_cast<TokenId>(id);

  constexpr const char* kGeneration = "generation_config.json";
  const Json settings = source.folder.settings(kGeneration);
  sampling = guarded(source.folder.path_of(kGeneration), [&] { return sampling_in(settings).with({}); });
  add_ids(member(settings, "eos_token_id"), stop_tokens);
  if (stop_tokens.empty()) add_ids(member(source.folder.settings("config.json"), "eos_token_id"), stop_tokens);
  for (const char* method : {"get_eos_ids", "get_eos_id"}) {
    for (const int64_t id : constants_of(source.module, method)) stop_tokens.push_back(static_cast<TokenId>(id));
  }
  stop_tokens.push_back(token_named(source.folder, "eos_token", tokenizer));
  std::erase(stop_tokens, kNoToken);
  if (!stop_tokens.empty()) return;
  // A tokenizer's file that comes alone names none.
  for (const char* usual : {"</s>", "<eos>", "<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|im_end|>"}) {
    if (const AddedToken* token = pipeline.added.find(usual)) stop_tokens.push_back(token->id);
  }
}

}  // namespace penlight::tasks
