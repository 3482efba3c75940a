#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "graph/history.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/layers/dropout.h"
#include "ops/layers/normalization.h"
#include "ops/linalg/matmul.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/rearranging.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

Tensor share_among_heads(const Tensor& x, const Tensor& query) {
  require(x.size(-3) > 0 && query.size(-3) % x.size(-3) == 0, "the heads of {} do not divide those of the query {}", x,
          query);
  return repeat_each(x, query.size(-3) / x.size(-3), -3);
}

// Of keys or values that are the start of a cache, how many it has room for. Otherwise it is their own number.
int64_t capacity_of(const Tensor& x) {
  View view = x.view();
  const int dim = x.rank() - 2;
  const int64_t stride = view.strides[dim];
  if (x.numel() == 0 || stride == 0 || view.strides.back() != 1) return x.size(dim);
  int64_t period = x.storage()->numel();
  for (int other = 0; other < dim; ++other) {
    if (view.sizes[other] > 1 && view.strides[other] >= stride) period = std::min(period, view.strides[other]);
  }
  // Caches may lie one after another. A window that slides along one gets few different answers, and so few plans.
  view.sizes[dim] = std::gcd(view.offset % period / stride, period / stride);
  return view.sizes[dim] > x.size(dim) && view.fits_in(x.storage()->numel()) ? view.sizes[dim] : x.size(dim);
}

Tensor with_keys(const Tensor& x, int64_t count) {
  View view = x.view();
  view.sizes[x.rank() - 2] = count;
  return count == x.size(-2) ? x : x.with_view(view);
}

void require_fitting(const Tensor& query, const Tensor& key, const Tensor& value) {
  require(query.rank() >= 2 && key.rank() >= 2 && value.rank() >= 2 && query.size(-1) == key.size(-1) &&
              key.size(-2) == value.size(-2),
          "the query {}, key {} and value {} do not fit together", query, key, value);
}

// Those of an Attention, with their leading dimensions broadcast. `mask` may be undefined.
Tensors attention_operands(const Tensor& query, Tensor key, Tensor value, const Tensor& mask,
                           std::optional<double> scale) {
  const int64_t count = key.size(-2);
  if (!mask.defined() && !is_tracked(key) && !is_tracked(value)) {
    const int64_t capacity = std::min(capacity_of(key), capacity_of(value));
    key = with_keys(key, capacity);
    value = with_keys(value, capacity);
  }
  Dims batch;
  for (const Tensor& x : {query, key, value, mask}) {
    if (x.defined() && x.rank() > 2) batch = broadcast_shapes(batch, x.sizes().slice(0, x.rank() - 2));
  }
  const Dims matrices = concat(batch, {-1, -1});
  const double factor = scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  Tensors operands = {expand(query, matrices), expand(key, matrices), expand(value, matrices),
                      parameter(factor, query.dtype()), parameter(count, DType::Int64)};
  if (mask.defined()) operands.push_back(expand(mask, concat(batch, {query.size(-2), count})));
  return operands;
}

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const OptionalTensor& mask, double dropout_p, bool is_causal,
                                    std::optional<double> scale, bool grouped) {
  require_fitting(query, key, value);
  require(query.dtype() == key.dtype() && query.dtype() == value.dtype(),
          "the query {}, key {} and value {} must have one dtype", query, key, value);
  using Hiding = Attention::Hiding;
  Tensor q = widen_floats(query);
  Tensor k = key;
  Tensor v = value;
  Tensor bias;
  if (mask) bias = mask->dtype() == DType::Bool ? *mask : cast(*mask, q.dtype());
  const int64_t heads = grouped ? key.size(-3) : 0;
  const bool shares_keys =
      heads > 0 && heads == value.size(-3) && heads < query.size(-3) && query.size(-3) % heads == 0;
  if (shares_keys) {
    const Dims groups = {heads, query.size(-3) / heads};
    if (mask && bias.rank() > 2) bias = bias.size(-3) == 1 ? unsqueeze(bias, -3) : unflatten(bias, -3, groups);
    q = unflatten(q, -3, groups);
    k = unsqueeze(k, -3);
    v = unsqueeze(v, -3);
  } else if (grouped) {
    k = share_among_heads(k, query);
    v = share_among_heads(v, query);
  }
  // PyTorch's fused kernel leaves later keys out. Its other path only adds to their scores.
  const bool leaves_out = query.rank() == 4 && query.size(-1) == value.size(-1) && dropout_p == 0;
  const Attention attention{.mask = mask ? Hiding::Adds : Hiding::None,
                            .later_keys = !is_causal   ? Hiding::None
                                          : leaves_out ? Hiding::Replaces
                                                       : Hiding::Adds,
                            .zeroes_masked_rows = mask ? 1 : 0};
  const Tensors operands = attention_operands(q, k, v, bias, scale);
  Tensor result = dropout_p == 0 ? record_fused(attention, operands)
                                 : matmul(dropout(attention_weights(attention, operands), dropout_p, true), widen(v));
  if (shares_keys) result = flatten(result, -4, -3);
  result = cast(result, query.dtype());
  // PyTorch's fused kernel lays its result out as the query is, and models rely on that to `view` it.
  const bool fused = query.rank() == 4 && query.sizes() == result.sizes() && query.strides().back() == 1;
  return fused ? in_order(result, query.view().memory_order()) : result;
}

struct Projections {
  Tensor qkv_weight;
  Tensor qkv_bias;
  Tensor out_weight;
  Tensor out_bias;
};

// The mask marks what may not be seen. Its type is 1 for padding, [batch, keys]; any other broadcasts.
TensorPair attend(const Tensor& query, const Tensor& key, const Tensor& value, int64_t heads, const Projections& p,
                  const OptionalTensor& mask, OptionalInt mask_type, bool need_weights) {
  require(query.rank() == 3 && heads > 0 && query.size(2) % heads == 0,
          "expected [N,L,E] with E divisible by {} heads, got {}", heads, query);
  Tensors qkv;
  if (query.is(key) && query.is(value)) {
    qkv = split_evenly(linear(query, p.qkv_weight, p.qkv_bias), 3, -1);
  } else {
    const Tensors weights = split_evenly(p.qkv_weight, 3, 0);
    const Tensors biases = split_evenly(p.qkv_bias, 3, 0);
    qkv = {linear(query, weights[0], biases[0]), linear(key, weights[1], biases[1]),
           linear(value, weights[2], biases[2])};
  }
  for (Tensor& x : qkv) x = transpose(unflatten(x, 2, {heads, query.size(2) / heads}), 1, 2);
  require_fitting(qkv[0], qkv[1], qkv[2]);
  Tensor visible;
  if (mask) visible = eq(mask_type == 1 ? unsqueeze(unsqueeze(*mask, 1), 1) : *mask, false);
  const Attention attention{.mask = mask ? Attention::Hiding::Replaces : Attention::Hiding::None};
  const Tensors operands = attention_operands(widen(qkv[0]), qkv[1], qkv[2], visible, {});
  const Tensor attended = cast(record_fused(attention, operands), query.dtype());
  return {linear(flatten(transpose(attended, 1, 2), 2, 3), p.out_weight, p.out_bias),
          need_weights ? cast(attention_weights(attention, operands), query.dtype()) : Tensor()};
}

TensorPair multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value, Unused /*embed_dim*/,
                                int64_t heads, const Tensor& qkv_weight, const Tensor& qkv_bias,
                                const Tensor& out_weight, const Tensor& out_bias, const OptionalTensor& mask,
                                bool need_weights, bool average_weights, OptionalInt mask_type) {
  const auto [result, weights] =
      attend(query, key, value, heads, {qkv_weight, qkv_bias, out_weight, out_bias}, mask, mask_type, need_weights);
  return {result, need_weights && average_weights ? mean(weights, Dims{1}) : weights};
}

Tensor encoder_layer(const Tensor& source, int64_t width, int64_t heads, const Tensor& qkv_weight,
                     const Tensor& qkv_bias, const Tensor& out_weight, const Tensor& out_bias, bool use_gelu,
                     bool norm_first, double eps, const Tensor& norm_weight1, const Tensor& norm_bias1,
                     const Tensor& norm_weight2, const Tensor& norm_bias2, const Tensor& weight1, const Tensor& bias1,
                     const Tensor& weight2, const Tensor& bias2, const OptionalTensor& mask, OptionalInt mask_type) {
  // See `nest`.
  if (source.rank() == 3 && source.size(2) - 1 == width && !mask) {
    const Tensor marks = narrow(source, 2, width, 1);
    return cat({encoder_layer(narrow(source, 2, 0, width), width, heads, qkv_weight, qkv_bias, out_weight, out_bias,
                              use_gelu, norm_first, eps, norm_weight1, norm_bias1, norm_weight2, norm_bias2, weight1,
                              bias1, weight2, bias2, eq(squeeze(marks, 2), 0), 1),
                marks},
               2);
  }
  const auto residual = [&](const Tensor& x, const Tensor& weight, const Tensor& bias, const auto& block) {
    if (norm_first) return block(layer_norm(x, {width}, weight, bias, eps)) + x;
    return layer_norm(block(x) + x, {width}, weight, bias, eps);
  };
  const Tensor attended = residual(source, norm_weight1, norm_bias1, [&](const Tensor& x) {
    return std::get<0>(attend(x, x, x, heads, {qkv_weight, qkv_bias, out_weight, out_bias}, mask, mask_type, false));
  });
  return residual(attended, norm_weight2, norm_bias2, [&](const Tensor& x) {
    const Tensor hidden = linear(x, weight1, bias1);
    return linear(use_gelu ? unary(ElementOp::Gelu, hidden) : relu(hidden), weight2, bias2);
  });
}

// Whether, in each row, nothing is marked after something that is not.
bool is_left_aligned(Unused /*tensor*/, const Tensor& mask) {
  require(mask.rank() == 2, "the mask must have 2 dimensions, got {}", mask);
  return item(all(slice(mask, 1, 1, {}, 1) <= slice(mask, 1, 0, -1, 1), {}, false)).to_bool();
}

// TransformerEncoder nests a padded batch for its fused layers, and pads it again after them. Here the batch stays
// padded, with one more feature that marks the real tokens. Any other layer refuses that width.
Tensor nest(const Tensor& x, const Tensor& mask, Unused /*mask_check*/) {
  require(x.rank() == 3 && mask.sizes() == x.sizes().slice(0, 2), "the mask {} does not fit {}", mask, x);
  const Tensor is_token = unsqueeze(iota(x.size(1)) < sum(mask, Dims{1}, true), 2);
  return cat({where(is_token, x, 0), is_token}, 2);  // The padding may hold anything.
}

Tensor unnest(const Tensor& nested, double padding, const OptionalDims& sizes) {
  require(nested.rank() == 3 && nested.size(2) > 0, "expected a nested tensor, got {}", nested);
  const Tensor is_token = ne(slice(nested, 2, -1, {}, 1), 0);
  const Tensor padded = where(is_token, slice(nested, 2, 0, -1, 1), padding);
  if (!sizes) return contiguous(narrow(padded, 1, 0, item(sum(any(is_token, Dims{0}, false))).to_int()));
  require(*sizes == padded.sizes(), "a nested tensor pads only to the shape {} that it came from, got {}",
          padded.sizes(), *sizes);
  return contiguous(padded);
}

// The logarithm of each softmax's sum is for the gradient, and is computed only if something reads it.
TensorPair flash_attention(const Tensor& query, const Tensor& key, const Tensor& value, double dropout_p,
                           bool is_causal, const OptionalTensor& mask, std::optional<double> scale) {
  const Tensor result = scaled_dot_product_attention(query, key, value, mask, dropout_p, is_causal, scale, true);
  Tensor scores = matmul(widen(query), transpose(widen(share_among_heads(key, query)), -2, -1)) *
                  scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  if (mask) scores = scores + *mask;
  if (is_causal) scores = where(iota(key.size(-2)) <= unsqueeze(iota(query.size(-2)), 1), scores, kNever);
  return {result, transpose(contiguous(transpose(logsumexp(scores, {-1}, false), -2, -1)), -2, -1)};
}

}  // namespace

void add_attention(Registry& ops) {
  ops.declare(Trait::Attends);
  ops.add(
      "aten::scaled_dot_product_attention(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, float "
      "dropout_p=0., bool is_causal=False, *, float? scale=None, bool enable_gqa=False) -> Tensor",
      scaled_dot_product_attention);
  ops.add(
      "aten::_native_multi_head_attention(Tensor query, Tensor key, Tensor value, int embed_dim, int num_head, Tensor "
      "qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, Tensor? mask=None, bool need_weights=True, "
      "bool average_attn_weights=True, int? mask_type=None) -> (Tensor, Tensor)",
      multi_head_attention);
  ops.add(
      "aten::_transformer_encoder_layer_fwd(Tensor src, int embed_dim, int num_heads, Tensor qkv_weight, Tensor "
      "qkv_bias, Tensor proj_weight, Tensor proj_bias, bool use_gelu, bool norm_first, float eps, Tensor "
      "norm_weight_1, Tensor norm_bias_1, Tensor norm_weight_2, Tensor norm_bias_2, Tensor ffn_weight_1, Tensor "
      "ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, Tensor? mask=None, int? mask_type=None) -> Tensor",
      encoder_layer);
  ops.add("aten::_nested_tensor_from_mask_left_aligned(Tensor t, Tensor mask) -> bool", is_left_aligned);
  ops.add("aten::_nested_tensor_from_mask(Tensor t, Tensor mask, bool mask_check=True) -> Tensor", nest);
  ops.add("aten::to_padded_tensor(Tensor self, float padding, SymInt[]? output_size=None) -> Tensor", unnest);
  ops.add(
      "aten::_scaled_dot_product_flash_attention_for_cpu(Tensor query, Tensor key, Tensor value, float dropout_p=0., "
      "bool is_causal=False, *, Tensor? attn_mask=None, float? scale=None) -> (Tensor output, Tensor logsumexp)",
      flash_attention);
}

}  // namespace penlight::impl
