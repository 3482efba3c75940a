#pragma once

#include "generation/cached_decoder.h"
#include "generation/defaults.h"
#include "generation/sampler.h"
#include "tokenizer/pipeline.h"

namespace penlight::tasks {

struct Prompt {
  std::vector<TokenId> ids;
  /// Whether the answer goes on from the prompt's text, and does not start a text of its own.
  bool is_continued = true;
  /// If it is set, it gives a shorter prompt with room for so many tokens after it, or none if it has no more to drop.
  std::function<std::optional<std::vector<TokenId>>(int64_t room)> shorten = {};
};

Generation generate(CachedDecoder& decoder, const Pipeline& tokenizer, const Defaults& defaults, const Prompt& prompt,
                    const GenerationOptions& options);

}  // namespace penlight::tasks
