#include <limits>

#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/indexing/indexing.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/affine.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// The keys or values that take part. What heads share is widened once.
Tensor keys_in_use(std::span<const Tensor> operands, int index) {
  const Tensor used = narrow(operands[index], -2, 0, item(operands[Attention::kCount]).to_int());
  return used.dtype() == operands[Attention::kQuery].dtype() ? used
                                                             : expand(widen(without_repeats(used)), used.sizes());
}

// The float32 weights of a quantized product, with their channels first and their sums after that.
Tensor real_weights(const Quantized& how, Tensor codes, std::span<const Tensor> operands) {
  if (how.kind == Quantized::Kind::Int8) return cast(codes, DType::Float32);
  if (how.bits < 8) {
    Tensors parts;
    for (int64_t shift = 0; shift < 8; shift += how.bits)
      parts.push_back(binary(ElementOp::ShiftRight, codes, Term::fixed(shift)) & Term::fixed((1 << how.bits) - 1));
    codes = flatten(stack(parts, -1), 1);
  }
  const auto by_group = [&](int index) { return unsqueeze(transpose(cast(operands[index], DType::Float32), 0, 1), 2); };
  const int64_t groups = operands[2].size(0);
  Tensor weights = cast(reshape(codes, {codes.size(0), groups, numel(codes.sizes().slice(1, codes.rank())) / groups}),
                        DType::Float32);
  if (how.center != 0) weights = weights - Term::fixed(how.center);
  if (how.shift == Quantized::Shift::ZeroPoints) weights = weights - by_group(3);
  weights = weights * by_group(2);
  if (how.shift == Quantized::Shift::Offsets) weights = weights + by_group(3);
  return reshape(weights, codes.sizes());
}

Tensor rounded_input(Quantized::Rounding rounding, const Tensor& x) {
  const IntegerRange range = range_of(DType::Int8);
  if (rounding == Quantized::Rounding::Rows) {
    const DynamicParameters found = dynamic_parameters(x, range, 1);
    return quantize_centered(x, found.scale, found.zero_point, range) * found.scale;
  }
  const Tensor blocks = unflatten(x, -1, {-1, Quantized::kBlock});
  const Tensor scale =
      maximum(reduce(abs(blocks), Reduction::Max, Dims{-1}, true) / range.high, Quantized::kLeastBlockScale);
  return flatten(unary(ElementOp::Round, blocks * (1 / scale)) * scale, -2);
}

Tensor real_input(const Quantized& how, std::span<const Tensor> operands) {
  if (how.kind != Quantized::Kind::Int8) return operands[0];
  return cast(operands[0], DType::Float32) - cast(operands[2], DType::Float32);
}

}  // namespace

Tensor attention_weights(const Attention& attention, std::span<const Tensor> operands) {
  using Hiding = Attention::Hiding;
  const Tensor& query = operands[Attention::kQuery];
  const Tensor key = keys_in_use(operands, Attention::kKey);
  const Tensor never = literal(-std::numeric_limits<double>::infinity(), query.dtype());
  Tensor scores = matmul(query * operands[Attention::kScale], transpose(key, -2, -1));
  Tensor bias;
  const auto hide = [&](Hiding how, const Tensor& mask) {
    if (how == Hiding::Replaces) scores = where(mask, scores, never);
    if (how == Hiding::Replaces && attention.zeroes_masked_rows == 0) return;
    const Tensor added = mask.dtype() == DType::Bool ? where(mask, literal(0, query.dtype()), never) : mask;
    bias = bias.defined() ? bias + added : added;
  };
  if (attention.later_keys != Hiding::None) {
    Tensor positions = iota(query.size(-2));
    if (attention.queries_are_last != 0) positions = positions + (key.size(-2) - query.size(-2));
    hide(attention.later_keys, iota(key.size(-2)) <= unsqueeze(positions, 1));
  }
  if (attention.mask != Hiding::None) {
    const Tensor mask = narrow(operands[Attention::kMask], -1, 0, key.size(-2));
    hide(attention.mask, is_tracked(mask) ? mask : without_repeats(mask));
  }
  if (!bias.defined()) return softmax(scores, -1);
  if (attention.zeroes_masked_rows == 0) return softmax(scores + bias, -1);
  // The scores of a query that sees no key are replaced, so that its gradients are zeros too.
  const Tensor sees_any = any(ne(bias, never), Dims{-1}, true);
  return where(sees_any, softmax(where(sees_any, scores + bias, 0), -1), 0);
}

Tensor decompose(const Attention& attention, std::span<const Tensor> operands) {
  return matmul(attention_weights(attention, operands), keys_in_use(operands, Attention::kValue));
}

Tensor gru_step(const Tensor& of_input, const Tensor& of_state, const Tensor& state) {
  const Tensors x = split_evenly(of_input, 3, 1);
  const Tensors h = split_evenly(of_state, 3, 1);
  const Tensor candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return (state - candidate) * sigmoid(x[1] + h[1]) + candidate;
}

Tensor decompose(const Gru& gru, std::span<const Tensor> operands) {
  Tensors steps = unbind(operands[0], 0);
  Tensor state = operands[3];
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& step = steps[gru.reverse != 0 ? steps.size() - 1 - i : i];
    step = state = gru_step(step, matmul(state, operands[1]) + operands[2], state);
  }
  return stack(steps, 0);
}

Tensor decompose(const Resample& resample, std::span<const Tensor> operands) {
  const auto dim = static_cast<int>(resample.axis);
  const Tensor source = resample.reads_past_end != 0 ? pad_dim(operands[0], dim, 0, 1) : operands[0];
  Tensor total;
  for (int64_t tap = 0; tap < operands[1].size(0); ++tap) {
    Tensor part = index_select(source, dim, select(operands[1], 0, tap));
    if (operands.size() > 2) part = part * along(select(operands[2], 0, tap), dim, source.rank());
    total = tap == 0 ? part : total + part;
  }
  return total;
}

Tensor decompose(const Scatter& scatter, std::span<const Tensor> operands) {
  return cast(record(scatter, {widen(operands[0]), operands[1], widen(operands[2])}), operands[0].dtype());
}

Tensor decompose(const MatMul& matmul, std::span<const Tensor> operands) {
  if (matmul.quantized.rounding != Quantized::Rounding::None) {
    MatMul unrounded = matmul;
    unrounded.quantized.rounding = Quantized::Rounding::None;
    Tensors rest(operands.begin(), operands.end());
    rest[0] = rounded_input(matmul.quantized.rounding, operands[0]);
    return record_fused(unrounded, rest);
  }
  const Tensor weights = real_weights(matmul.quantized, transpose(operands[1], -2, -1), operands);
  return record(MatMul{}, {real_input(matmul.quantized, operands), transpose(weights, -2, -1)});
}

Tensor decompose(const Conv& conv, std::span<const Tensor> operands) {
  return record(Conv{conv.window, conv.groups},
                {real_input(conv.quantized, operands), real_weights(conv.quantized, operands[1], operands)});
}

}  // namespace penlight::impl
