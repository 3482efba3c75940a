#include "formats/executorch/xnnpack_operands.h"

#include <algorithm>
#include <cmath>

#include "ops/quantized/affine.h"

namespace penlight::impl::executorch {
namespace {

using Type = XnnpackValue::Type;

constexpr uint32_t kAbsent = 0xFFFFFFFF;

Tensor constant_of(std::span<const float> values, const Dims& sizes) {
  return {Storage::constant(DType::Float32, Buffer::copy_of(std::as_bytes(values))), DType::Float32,
          View::contiguous(sizes)};
}

// Of constant weights whose rows have scales of their own, as [rows, groups].
std::optional<Tensor> scales_by_row(const XnnpackValue& weights) {
  const bool is_integers = weights.is_four_bit() || weights.type == Type::ChannelInt8;
  if (!is_integers || !weights.constant.defined() || weights.sizes.size() != 2 || weights.sizes[1] % 2 != 0)
    return std::nullopt;
  const int64_t rows = weights.sizes[0];
  if (weights.group_size > 0 && weights.sizes[1] % weights.group_size == 0)
    return weights.group_scales.with_view(View::contiguous({rows, weights.sizes[1] / weights.group_size}));
  if (weights.scales.empty() || weights.channel_dim != 0) return std::nullopt;
  return constant_of(weights.scales, {rows, 1});
}

bool is_open(Bounds bounds) { return bounds.low == Bounds().low && bounds.high == Bounds().high; }

}  // namespace

XnnpackOperands::XnnpackOperands(Emitter& emitter, const XnnpackGraph& graph, const Operands& inputs)
    : emitter_(emitter), graph_(graph), input_count_(inputs.size()) {
  for (const auto& [id, value] : graph.values) {
    if (!value.input) continue;
    const Operand levels = centered_of(item_at(inputs, *value.input, "XNNPACK input"), value);
    if (value.type == Type::DynamicInt8) {
      set_real(id, levels, {});
    } else {
      held_[id] = {levels};
    }
  }
}

Operands XnnpackOperands::outputs() {
  std::map<uint32_t, Operand> by_position;
  for (const auto& [id, value] : graph_.values) {
    if (!value.output) continue;
    const Operand& levels = held(id).centered;
    by_position[*value.output] =
        value.zero_point == 0 ? levels : emitter_.call("aten::add.Scalar", {levels, value.zero_point});
  }
  Operands results;
  for (const auto& [position, result] : by_position) {
    require_valid(position == input_count_ + results.size(),
                  "the XNNPACK delegate's graph is damaged: its result {} is argument {}", results.size(), position);
    results.push_back(result);
  }
  return results;
}

Operand XnnpackOperands::centered_of(const Operand& stored, const XnnpackValue& value) {
  if (value.dtype == DType::Float32 && stored.is_constant()) return stored;
  const Operand wide = emitter_.call("aten::to.dtype", {stored, DType::Float32});
  return value.zero_point == 0 ? wide : emitter_.call("aten::sub.Scalar", {wide, value.zero_point});
}

const XnnpackOperands::Held& XnnpackOperands::held(uint32_t id) {
  if (const auto found = held_.find(id); found != held_.end()) return found->second;
  const XnnpackValue& value = graph_.value(id);
  if (const auto found = unrounded_.find(id); found != unrounded_.end()) {
    const Operands parts = emitter_.unpack(emitter_.call("xnnpack::quantize_rows", {found->second, value.row_dims}), 2);
    return held_[id] = {parts[0], parts[1]};
  }
  require_valid(value.constant.defined(), "the XNNPACK delegate's graph reads value {} before it has one", id);
  if (value.is_four_bit()) return held_[id] = {emitter_.call("xnnpack::unpack", {value.constant, value.sizes.back()})};
  return held_[id] = {centered_of(value.constant, value)};
}

Operand XnnpackOperands::clamped(const Operand& x, Bounds bounds) {
  if (is_open(bounds)) return x;
  if (bounds.low == 0 && bounds.high == Bounds().high) return emitter_.call("aten::relu", {x});
  return emitter_.call("aten::hardtanh", {x, bounds.low, bounds.high});
}

Operand XnnpackOperands::times(const Operand& x, double factor) {
  return factor == 1 ? x : emitter_.call("xnnpack::scale", {x, factor});
}

Operand XnnpackOperands::quantized(const Operand& x, double scale, const XnnpackValue& target, Bounds levels) {
  const IntegerRange range = range_of(target.dtype);
  const auto integer = [&](double level) {
    const double held = std::fmin(
        std::fmax(std::nearbyint(level) + static_cast<double>(target.zero_point), static_cast<double>(range.low)),
        static_cast<double>(range.high));
    return static_cast<int64_t>(held);
  };
  return emitter_.call("xnnpack::quantize",
                       {x, scale, target.zero_point, integer(levels.low), integer(levels.high), target.dtype});
}

Operand XnnpackOperands::real(uint32_t id) {
  const XnnpackValue& value = graph_.value(id);
  const Held& x = held(id);
  if (!x.row_scales.is_none()) return emitter_.call("aten::mul.Tensor", {x.centered, x.row_scales});
  if (value.group_size > 0) {
    const Operand groups = emitter_.call("aten::reshape", {x.centered, Dims{-1, value.group_size}});
    const Operand scales = emitter_.call("aten::reshape", {value.group_scales, Dims{-1, 1}});
    return emitter_.call("aten::reshape", {emitter_.call("aten::mul.Tensor", {groups, scales}), value.sizes});
  }
  if (value.scales.empty()) return times(x.centered, value.scale);
  const auto count = std::ssize(value.scales);
  Dims sizes = Dims::filled(value.sizes.size(), 1);
  sizes[value.channel_dim] = count;
  return emitter_.call("aten::mul.Tensor", {x.centered, constant_of(value.scales, sizes)});
}

void XnnpackOperands::set_real(uint32_t id, const Operand& value, Bounds bounds) {
  const XnnpackValue& target = graph_.value(id);
  const Operand x = clamped(value, bounds);
  if (target.type == Type::DynamicInt8) {
    held_.erase(id);
    unrounded_[id] = x;
  } else if (target.has_one_scale()) {
    held_[id] = {quantized(x, target.scale, target, {})};
  } else {
    require_valid(!target.is_quantized(), "the XNNPACK delegate's graph is damaged: it computes its weights {}", id);
    held_[id] = {x};
  }
}

void XnnpackOperands::set_rearranged(uint32_t id, uint32_t source, Bounds bounds,
                                     FunctionRef<Operand(const Operand&)> rearrange) {
  const XnnpackValue& from = graph_.value(source);
  const XnnpackValue& to = graph_.value(id);
  if (is_open(bounds) && from.has_one_scale() && from.type == to.type && from.scale == to.scale &&
      from.zero_point == to.zero_point) {
    held_[id] = {quantized(rearrange(held(source).centered), 1, to, {})};
  } else {
    set_real(id, rearrange(real(source)), bounds);
  }
}

void XnnpackOperands::set_product(const Product& product, Bounds bounds,
                                  FunctionRef<Operand(const Operand&, const Operand&)> multiply) {
  const XnnpackValue& weights = graph_.value(product.weights);
  const XnnpackValue& output = graph_.value(product.output);
  const std::optional<Tensor> row_scales = product.is_linear ? scales_by_row(weights) : std::nullopt;
  const bool rounds_rows =
      row_scales && unrounded_.contains(product.input) && graph_.value(product.input).row_dims == 1;
  const bool stays_packed = rounds_rows || (row_scales && weights.is_four_bit());
  const Held input = rounds_rows ? Held{unrounded_[product.input]} : held(product.input);
  // Only scales that are the same along each sum can be applied after it.
  const bool scales_later = !stays_packed && weights.is_quantized() && weights.constant.defined() &&
                            weights.group_size == 0 &&
                            (weights.scales.empty() || weights.channel_dim == product.channel_dim);
  Operand result;
  if (stays_packed) {
    result = emitter_.call("xnnpack::grouped_linear", {input.centered, weights.constant, *row_scales, rounds_rows});
  } else {
    result = multiply(input.centered, scales_later ? held(product.weights).centered : real(product.weights));
  }

  // From the integers of the operands straight to those of the result.
  const double unit = output.has_one_scale() ? output.scale : 1;
  const double factor = graph_.value(product.input).scale / unit;
  if (scales_later) {
    std::vector<float> factors = weights.scales;
    if (factors.empty()) {
      const int64_t channels = item_at(weights.sizes, product.channel_dim, "dimension");
      factors.assign(std::min(channels, 2 * weights.constant.numel()), static_cast<float>(weights.scale));
    }
    for (float& each : factors) each = static_cast<float>(each * factor);
    result = emitter_.call("aten::mul.Tensor", {result, constant_of(factors, {std::ssize(factors)})});
  } else {
    result = times(result, factor);
  }
  if (!input.row_scales.is_none()) result = emitter_.call("aten::mul.Tensor", {result, input.row_scales});
  if (product.bias != kAbsent) {
    Operand bias = real(product.bias);
    if (unit != 1) {
      // A constant, unlike a number, lets the planner fold the product.
      const auto inverse = static_cast<float>(1 / unit);
      bias = emitter_.call("aten::mul.Tensor", {bias, constant_of({&inverse, 1}, {})});
    }
    result = emitter_.call("xnnpack::add_bias", {result, bias});
  }
  if (!output.has_one_scale()) return set_real(product.output, result, bounds);
  held_[product.output] = {quantized(result, 1, output, {bounds.low / unit, bounds.high / unit})};
}

}  // namespace penlight::impl::executorch
