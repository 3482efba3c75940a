#pragma once

#include <limits>
#include <vector>

#include "backends/cpu/stage.h"

namespace penlight::impl::cpu {

/// Where an Attention's operands lie, and which keys its queries see. A head is one set of keys and values, with all
/// the queries that share them.
class AttentionHeads {
 public:
  static constexpr float kNever = -std::numeric_limits<float>::infinity();

  AttentionHeads(const Attention& primitive, const Node& node, const Simd& kernels);

  /// The keys that take part.
  int64_t keys_in_use(const KernelCall& call) const;
  /// Of the queries or of the mask.
  const std::byte* query_row(const KernelCall& call, int operand, int64_t head, int64_t query) const;
  /// Of the keys or of the values.
  const std::byte* key_row(const KernelCall& call, int operand, int64_t head, int64_t key) const;
  /// Writes queries, times the scale, `stride` apart.
  void load_queries(const KernelCall& call, int64_t head, Range some, float* out, int64_t stride) const;

  /// The keys from there on come after the query. That may be none of them, or all.
  int64_t causal_end(int64_t query, int64_t count) const;
  /// The mask's row hides the keys from there up to `end`, unless it hides them all.
  int64_t masked_end(const std::byte* mask, int64_t end) const;
  /// Applies the mask and the order to the scores of some keys.
  void hide(const KernelCall& call, int64_t head, int64_t query, int64_t count, Range keys, float* scores) const;

  const Simd& simd;
  Attention attention;
  std::vector<Operand> operands;
  int64_t heads;
  int64_t positions;
  int64_t queries;  // Of one head.
  int64_t depth;
  int64_t width;
  int64_t capacity;

 private:
  int head_rank_;
};

}  // namespace penlight::impl::cpu
