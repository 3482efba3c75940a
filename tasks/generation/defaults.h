#pragma once

#include "generation/sampler.h"
#include "models/model_source.h"

namespace penlight::tasks {

/// What a model's files say about how it generates.
struct Defaults {
  /// From `generation_config.json` and its neighbours, and from the model's own constants.
  Defaults(const ModelSource& source, const Tokenizer& tokenizer);

  Sampling sampling;
  std::vector<TokenId> stop_tokens;
  /// What goes before a plain prompt where the tokenizer's own file has nothing, or kNoToken.
  TokenId missing_start;
  /// The model's start token, or kNoToken.
  TokenId start;
};

}  // namespace penlight::tasks
