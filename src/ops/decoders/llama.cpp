// The operators that ExecuTorch's exporters of language models put in place of attention and its cache. Their tensors
// are [batch, positions, heads, depth].

#include <array>
#include <bit>
#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/indexing/indexing.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/affine.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// These operators are called for their writes, but have to give something.
Tensor placeholder(const Tensor& like) { return full({1}, 0, like.dtype()); }

void require_fits_cache(const Tensor& value, const Tensor& cache) {
  require(value.rank() == 4 && cache.rank() == 4 && value.dtype() == cache.dtype() && value.size(0) == cache.size(0) &&
              value.sizes().slice(2, 4) == cache.sizes().slice(2, 4),
          "{} does not fit the cache {}", value, cache);
}

Tensor update_cache(const Tensor& value, const Tensor& cache, const Term& start) {
  require_fits_cache(value, cache);
  write(cache, index_update(cache, 1, iota(value.size(1)) + start, value, false));
  return placeholder(value);
}

Tensor update_cache_at(const Tensor& value, const Tensor& cache, const Term& /*start*/, const Tensor& indices) {
  require_fits_cache(value, cache);
  require(indices.sizes() == value.sizes().slice(0, 2), "the indices {} do not fit {}", indices, value);
  const Tensor rows = expand(unsqueeze(unsqueeze(indices, 2), 3), value.sizes());
  write(cache, scatter(cache, 1, rows, value, Scatter::Combine::Replace));
  return placeholder(value);
}

// A mask alone says which keys count. Without one, those up to the last query's position do.
Tensor cached_attention(const Tensor& query, const Tensor& key, const Tensor& value, const Term& start,
                        const OptionalTensor& mask, Unused /*dropout*/, bool is_causal, std::optional<double> scale) {
  require(query.rank() == 4 && key.rank() == 4 && value.sizes() == key.sizes() && key.size(0) == query.size(0) &&
              key.size(3) == query.size(3) && key.size(2) > 0 && query.size(2) % key.size(2) == 0 &&
              is_floating(key.dtype()) && is_floating(value.dtype()),
          "the query {}, key {} and value {} do not fit together", query, key, value);
  require(!mask || (!is_causal && mask->sizes() == Dims{query.size(1), key.size(1)}),
          "a mask must be [{},{}], and excludes is_causal", query.size(1), key.size(1));
  const Tensor end = start.as(DType::Int64) + query.size(1);
  if (!mask && !start.is_tensor()) {
    require(start.number().to_int() >= 0 && start.number().to_int() <= key.size(1) - query.size(1),
            "{} positions from {} on do not fit in the cache {}", query.size(1), start.number(), key);
  }
  const Dims heads = {query.size(0), key.size(2), query.size(2) / key.size(2)};
  const auto shared = [&](const Tensor& x) {
    const Tensor narrow_enough =
        size_of(x.dtype()) == 2 && query.dtype() != DType::Float64 ? x : cast(x, compute_dtype(query.dtype()));
    return expand(unsqueeze(transpose(narrow_enough, 1, 2), 2), concat(heads, {-1, -1}));
  };
  const Tensor wide = widen_floats(query);
  Tensors operands = {unflatten(transpose(wide, 1, 2), 1, heads.slice(1, 3)), shared(key), shared(value),
                      parameter(scale.value_or(1 / std::sqrt(static_cast<double>(query.size(3)))), wide.dtype()),
                      mask ? literal(key.size(1), DType::Int64) : reshape(end, {})};
  if (mask) operands.push_back(expand(cast(*mask, wide.dtype()), concat(heads, {-1, -1})));
  using Hiding = Attention::Hiding;
  const Attention attention{.mask = mask ? Hiding::Adds : Hiding::None,
                            .later_keys = is_causal ? Hiding::Replaces : Hiding::None,
                            .zeroes_masked_rows = mask ? 1 : 0,
                            .queries_are_last = 1};
  return contiguous(cast(transpose(flatten(record_fused(attention, operands), 1, 2), 1, 2), query.dtype()));
}

Tensor update_and_attend(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& key_cache,
                         const Tensor& value_cache, const Term& start, Unused /*length*/, const OptionalTensor& mask,
                         Unused dropout, bool is_causal, std::optional<double> scale) {
  update_cache(key, key_cache, start);
  update_cache(value, value_cache, start);
  return cached_attention(query, key_cache, value_cache, start, mask, dropout, is_causal, scale);
}

Tensor quantized_attention(const Tensor& query, const Tensor& key, const Tensor& value, int64_t start,
                           const OptionalTensor& mask, Unused dropout, bool is_causal, std::optional<double> scale,
                           const OptionalTensor& query_zeros, const OptionalTensor& query_scales,
                           const OptionalTensor& key_zeros, const OptionalTensor& key_scales,
                           const OptionalTensor& value_zeros, const OptionalTensor& value_scales,
                           bool heads_come_first) {
  // Only the keys in use are dequantized, in steps that are long enough for one plan to serve many tokens.
  constexpr int64_t kStep = 128;
  const int dim = heads_come_first ? 2 : 1;
  require(query.rank() == 4 && start >= 0 && start <= key.size(dim), "{} can't attend to {} from position {}", query,
          key, start);
  const int64_t keys = mask ? key.size(dim) : round_up(start + query.size(dim), kStep);
  const auto real = [&](const Tensor& x, const OptionalTensor& scales, const OptionalTensor& zeros, int64_t count) {
    require(scales && zeros, "{} needs its scales and zero points", x);
    const auto part = [&](const Tensor& whole) { return transpose(slice(whole, dim, 0, count, 1), 1, dim); };
    return dequantize(part(x), part(*scales), part(*zeros));
  };
  const Tensor result =
      cached_attention(real(query, query_scales, query_zeros, query.size(dim)), real(key, key_scales, key_zeros, keys),
                       real(value, value_scales, value_zeros, keys), Scalar(start), mask, dropout, is_causal, scale);
  return contiguous(transpose(result, 1, dim));
}

// SpinQuant's matrix of order 28, with a bit set for each entry that is -1.
Tensor hadamard_28(DType dtype) {
  static constexpr std::array<int64_t, 28> kRows = {
      0x32961fe, 0x65283fd, 0xc85477b, 0x92a8e77, 0x2751c6f, 0x4ca785f, 0x994b0bf, 0x4b9bf3c, 0x9537ef8, 0x2a6fdf1,
      0x54dbbe3, 0xa9b37c7, 0x5366f8f, 0xa4cdf9e, 0x79f8cda, 0xf1f5935, 0xe3ef26a, 0xc7de4d5, 0x8fbc9ab, 0x1f7d356,
      0x3cfe62d, 0xfd0ed66, 0xfa1dacd, 0xf63b51b, 0xee72ab6, 0xdee15ec, 0xbfc2b59, 0x7f856b3};
  const Tensor bits = binary(ElementOp::ShiftRight, unsqueeze(host_vector(kRows), 1), iota(std::ssize(kRows))) & 1;
  return cast(1 - 2 * bits, dtype);
}

Tensor hadamard_transform(const Tensor& input) {
  const int64_t size = input.rank() > 0 ? input.size(-1) : 0;
  const int64_t length = size % 28 == 0 ? size / 28 : size;
  require(std::has_single_bit(static_cast<uint64_t>(length)),
          "the last size of {} must be a power of two, or 28 times one", input);
  Tensor x = reshape(widen_floats(input), {input.numel() / length, length});
  for (int64_t half = 1; half < length; half *= 2) {
    const Tensors pair = unbind(unflatten(x, 1, {-1, 2, half}), 2);
    x = flatten(stack({pair[0] + pair[1], pair[0] - pair[1]}, 2), 1);
  }
  if (length < size) x = matmul(transpose(hadamard_28(x.dtype()), 0, 1), unflatten(x, 0, {-1, 28}));
  return cast(reshape(x * (1 / std::sqrt(static_cast<double>(length))), input.sizes()), input.dtype());
}

// Here the heads come before the positions, and the state is [batch, heads, keys' depth, values' depth].
TensorPair gated_delta_rule(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& decay,
                            const Tensor& beta, const Tensor& first_state) {
  require(query.rank() == 4 && value.rank() == 4 && key.sizes() == query.sizes() && decay.sizes() == query.sizes() &&
              beta.sizes() == query.sizes().slice(0, 3) && beta.sizes() == value.sizes().slice(0, 3) &&
              first_state.sizes() == Dims{query.size(0), query.size(1), query.size(3), value.size(3)},
          "the query {}, value {} and state {} do not fit together, or with the other arguments", query, value,
          first_state);
  Tensor state = first_state;
  Tensors results;
  for (int64_t step = 0; step < query.size(2); ++step) {
    const auto column = [&](const Tensor& x) { return unsqueeze(select(x, 2, step), -1); };
    state = state * column(decay);
    const Tensor correction = (select(value, 2, step) - sum(state * column(key), Dims{2})) * column(beta);
    state = state + column(key) * unsqueeze(correction, 2);
    results.push_back(sum(state * column(query), Dims{2}));
  }
  return results.empty() ? TensorPair{copy_of(value), copy_of(state)} : TensorPair{stack(results, 2), state};
}

}  // namespace

void add_llama(Registry& ops) {
  ops.declare(Trait::Decodes);
  ops.declare(Trait::Attends);
  constexpr std::string_view kInputs = "Tensor query, Tensor key, Tensor value";
  constexpr std::string_view kSettings =
      "Tensor? attn_mask=None, float drpout_p=0., bool is_causal=False, float? scale=None";
  const auto add_forms = [&](std::string_view overload, std::string_view start) {
    ops.add(fmt::format("llama::update_cache{}(Tensor value, Tensor(a!) cache, {}) -> Tensor", overload, start),
            update_cache);
    ops.add(
        fmt::format("llama::update_cache_with_indices{}(Tensor value, Tensor(a!) cache, {}, Tensor indices) -> Tensor",
                    overload, start),
        update_cache_at);
    ops.add(fmt::format("llama::custom_sdpa{}({}, {}, {}) -> Tensor", overload, kInputs, start, kSettings),
            cached_attention);
    ops.add(fmt::format("llama::sdpa_with_kv_cache{}({}, Tensor(a!) key_cache, Tensor(b!) value_cache, {}, SymInt "
                        "seq_len, {}) -> Tensor",
                        overload, kInputs, start, kSettings),
            update_and_attend);
  };
  add_forms("", "SymInt start_pos");
  // Penlight's own forms, for a position that the call need not read.
  add_forms(".Tensor", "Tensor start_pos");
  ops.add(fmt::format("llama::custom_quantized_sdpa({}, SymInt start_pos, {}, Tensor? q_zero_points=None, Tensor? "
                      "q_scales=None, Tensor? k_zero_points=None, Tensor? k_scales=None, Tensor? v_zero_points=None, "
                      "Tensor? v_scales=None, bool is_seq_at_dim_2=False) -> Tensor",
                      kInputs, kSettings),
          quantized_attention);
  ops.add("llama::fast_hadamard_transform(Tensor mat) -> Tensor", hadamard_transform);
  ops.add(fmt::format("llama::channelwise_gated_delta_rule({}, Tensor decay, Tensor beta, Tensor initial_state) -> "
                      "(Tensor, Tensor)",
                      kInputs),
          gated_delta_rule);
}

}  // namespace penlight::impl
