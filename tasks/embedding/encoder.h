#pragma once

#include <span>

#include "penlight/module.h"
#include "penlight/tasks/tokenizer.h"

namespace penlight::tasks {

/// A model that takes a batch of token ids, a mask of the padding, and perhaps the tokens' types.
class Encoder {
 public:
  explicit Encoder(Module module);

  using Batch = std::span<const std::vector<TokenId>* const>;
  /// float32 [texts, tokens, width] or [texts, width], with further texts and tokens if it had to pad them.
  Tensor run(Batch texts, TokenId padding, const std::optional<Cancellation>& cancellation) const;

  /// Without a mask, padding would change the results.
  bool can_pad() const { return has_mask_; }

  int64_t most_texts = INT32_MAX;
  int64_t most_tokens = INT32_MAX;

 private:
  enum class Role : uint8_t { Ids, Mask, Types, Positions };

  Module module_;
  std::vector<std::pair<Role, DType>> inputs_;
  bool has_mask_ = false;
  bool has_fixed_texts_ = false;
  bool has_fixed_tokens_ = false;
};

}  // namespace penlight::tasks
