#pragma once

#include "generation/signature.h"

namespace penlight::tasks {

/// One session of a decoder, which knows what its cache holds.
class CachedDecoder {
 public:
  CachedDecoder(Module module, std::optional<int64_t> context_length);

  /// Runs one step, which packs the weights, and finds what is wrong with the model before a user has typed anything.
  /// Returns the size of its vocabulary.
  int64_t warm_up();
  /// It may run while another thread uses this one.
  CachedDecoder new_session() const;

  /// Forgets all but the start that the cache shares with `tokens`, short of the last of those. Returns its length.
  int64_t rewind_to(std::span<const TokenId> tokens);
  /// The logits that follow `tokens`, as float32. The cache must hold a start of them.
  Tensor logits_after(std::span<const TokenId> tokens, const std::optional<Cancellation>& cancellation);

  const Module& module() const { return module_; }
  bool has_cache() const { return prefill_.takes_positions(); }
  int64_t context_length() const { return context_length_; }

 private:
  CachedDecoder(const CachedDecoder& original, Module session);

  Tensor call(const Signature& signature, std::span<const TokenId> tokens,
              const std::optional<Cancellation>& cancellation) const;

  Module module_;
  Signature prefill_;
  Signature decode_;
  int64_t context_length_;
  /// Whether all its state goes by position, so that an earlier position can simply be written again.
  bool can_rewind_;
  std::vector<TokenId> held_;
  /// Whether a call has failed, which may have left the state half way.
  bool is_in_doubt_ = false;
};

}  // namespace penlight::tasks
