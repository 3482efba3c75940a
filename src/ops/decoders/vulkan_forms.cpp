// The layers of transformers, as ExecuTorch's Vulkan delegate fuses them.

#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/layers/normalization.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/embedding.h"
#include "ops/quantized/grouped_linear.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// `x` is [..., 2 n], and the others broadcast to [..., n].
Tensor rotate_pairs(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  const Tensors pair = unbind(unflatten(widen_floats(x), -1, {-1, 2}), -1);
  const Tensor rotated = stack({pair[0] * cosines - pair[1] * sines, pair[0] * sines + pair[1] * cosines}, -1);
  return cast(flatten(rotated, -2), x.dtype());
}

TensorPair rotate_query_and_key(const Tensor& query, const Tensor& key, const Tensor& cosines, const Tensor& sines) {
  const auto rotate = [&](const Tensor& x) { return rotate_pairs(x, unsqueeze(cosines, -2), unsqueeze(sines, -2)); };
  return {rotate(query), rotate(key)};
}

// The tables have a row for every position, and may be narrower than a head, whose rest then stays as it is.
TensorPair rotate_halves(const Tensor& query, const Tensor& key, const Tensor& cosines, const Tensor& sines,
                         const Term& start) {
  const Tensor positions = iota(query.size(1)) + start;
  const auto rows = [&](const Tensor& table) { return unsqueeze(index_select(table, 0, positions), 1); };
  const int64_t width = cosines.size(-1);
  const auto rotate = [&](const Tensor& head) {
    const Tensor x = widen_floats(narrow(head, -1, 0, width));
    const Tensors halves = split_evenly(x, 2, -1);
    const Tensor rotated = cast(x * rows(cosines) + cat({-halves[1], halves[0]}, -1) * rows(sines), head.dtype());
    return width == head.size(-1) ? rotated : cat({rotated, slice(head, -1, width, {}, 1)}, -1);
  };
  return {rotate(query), rotate(key)};
}

Tensor rotate_by_table(const Tensor& x, const Tensor& table) {
  const Tensors parts = unbind(reshape(table, {x.size(-2), -1, 2}), -1);
  return rotate_pairs(x, parts[0], parts[1]);
}

Tensor spelled_attention(const Tensor& query, const Tensor& key, const Tensor& value, const OptionalTensor& mask,
                         std::optional<double> scale) {
  const Tensor scores =
      matmul(query, transpose(key, -2, -1)) * scale.value_or(1 / std::sqrt(static_cast<double>(query.size(-1))));
  return matmul(softmax(mask ? scores + *mask : scores, -1), value);
}

// The exporter pads the weights' rows, and the columns of the scales and of the bias.
template <Quantized::Rounding kRounding>
Tensor linear_by_groups(const Tensor& x, const Tensor& weights, const Tensor& scales, Unused /*group_size*/,
                        const OptionalTensor& bias) {
  require(weights.rank() == 2 && scales.rank() == 2 && x.size(-1) % 2 == 0,
          "the weights {} and scales {} do not fit {}", weights, scales, x);
  const int64_t channels = weights.size(0);
  const Tensor result = grouped_linear(x, narrow(weights, 1, 0, x.size(-1) / 2),
                                       transpose(narrow(scales, 1, 0, channels), 0, 1), kRounding);
  return bias ? result + narrow(*bias, 0, 0, channels) : result;
}

// Here the first of two weights is in the high half of their byte.
Tensor linear_by_channels(const Tensor& x, const Tensor& weights, const Tensor& scales) {
  const Tensor swapped = binary(ElementOp::ShiftRight, weights, 4) | binary(ElementOp::ShiftLeft, weights, 4);
  return grouped_linear(x, swapped, unsqueeze(flatten(scales), 1), Quantized::Rounding::None);
}

Tensor embedding_by_groups(const Tensor& weights, const Tensor& scales, Unused /*group_size*/, const Tensor& indices,
                           bool is_linear_weight) {
  return look_up({weights, scales, {}, is_linear_weight ? Dims{0, 4} : Dims{4, 0}, 8}, indices);
}

}  // namespace

void add_vulkan_forms(Registry& ops) {
  ops.declare(Trait::Decodes);
  constexpr std::string_view kRotated = "Tensor xq, Tensor xk, Tensor freqs_cos, Tensor freqs_sin";
  ops.add(fmt::format("et_vk::apply_rotary_emb({}) -> (Tensor, Tensor)", kRotated), rotate_query_and_key);
  ops.add(fmt::format("et_vk::apply_rotary_emb_hf({}, SymInt start_pos) -> (Tensor, Tensor)", kRotated), rotate_halves);
  ops.add(fmt::format("et_vk::apply_rotary_emb_hf.Tensor({}, Tensor start_pos) -> (Tensor, Tensor)", kRotated),
          rotate_halves);
  ops.add("et_vk::apply_rotary_emb_interleaved(Tensor x, Tensor freqs_cis) -> Tensor", rotate_by_table);
  ops.add("et_vk::rms_norm(Tensor x, Tensor weight, float eps) -> Tensor",
          [](const Tensor& x, const Tensor& weight, double eps) {
            return rms_norm(x, {x.size(-1)}, flatten(weight), eps);
          });
  ops.add("et_vk::sdpa(Tensor q, Tensor k, Tensor v, Tensor? attn_mask=None, float? scale=None) -> Tensor",
          spelled_attention);
  ops.add("et_vk::linear_qcs4w(Tensor self, Tensor weight, Tensor scales) -> Tensor", linear_by_channels);
  ops.add(
      "et_vk::linear_q4gsw(Tensor self, Tensor weights, Tensor weight_scales, int group_size, Tensor? bias=None) -> "
      "Tensor",
      linear_by_groups<Quantized::Rounding::None>);
  // The product works out the input's scales and zero points again, as it rounds each row.
  ops.add(
      "et_vk::linear_dq8ca_q4gsw(Tensor input, Tensor input_scales, Tensor input_zp, Tensor weights, Tensor "
      "weight_sums, Tensor weight_scales, int group_size, Tensor? bias=None) -> Tensor",
      [](const Tensor& x, Unused /*scales*/, Unused /*zero_points*/, const Tensor& weights, Unused /*sums*/,
         const Tensor& scales, Unused size, const OptionalTensor& bias) {
        return linear_by_groups<Quantized::Rounding::Rows>(x, weights, scales, size, bias);
      });
  ops.add(
      "et_vk::embedding_q4gsw(Tensor weight, Tensor weight_scales, int group_size, Tensor indices, bool "
      "is_linear_weight=False) -> Tensor",
      embedding_by_groups);
}

}  // namespace penlight::impl
