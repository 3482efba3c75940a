#include "ops/quantized/rules.h"

#include <algorithm>
#include <array>
#include <vector>

#include "graph/record.h"
#include "ops/quantized/quantized_tensor.h"

// What PyTorch's ordinary operators do with quantized tensors.

namespace penlight::impl {
namespace {

struct Call {
  const Schema& schema;
  std::span<const Value> arguments;
  Compute compute;
  /// The first quantized tensor among the arguments.
  Tensor model;

  /// With every quantized tensor among the arguments replaced.
  Value compute_on(Tensor (*replace)(const Tensor&)) const {
    std::vector<Value> plain(arguments.begin(), arguments.end());
    const auto convert = [&](Value& value) {
      if (value.is_quantized()) value = replace(value.to_tensor());
    };
    for (Value& argument : plain) {
      convert(argument);
      if (!argument.is_sequence() || std::ranges::none_of(argument.items(), &Value::is_quantized)) continue;
      argument = Value::list(argument.items());
      std::ranges::for_each(argument.list_items(), convert);
    }
    return compute(plain);
  }

  Value compute_on_floats() const { return compute_on(dequantize); }

  bool is_in_place() const { return schema.arguments[0].is_written; }
};

[[noreturn]] void refuse(const Tensor& x) {
  fail_with_hint(ErrorCode::Unsupported,
                 "dequantize it first, with a DeQuantStub or x.dequantize(); for +, * and cat, use FloatFunctional",
                 "this operator can't take the quantized tensor {}", x);
}

// Tensors of `dtype` in a result are converted; the others are indices.
Value map_results(const Value& result, DType dtype, FunctionRef<Tensor(const Tensor&)> convert) {
  if (result.is_tensor()) return result.to_tensor().dtype() == dtype ? Value(convert(result.to_tensor())) : result;
  if (!result.is_sequence()) return result;
  std::vector<Value> items;
  for (const Value& item : result.items()) items.push_back(map_results(item, dtype, convert));
  return result.kind() == Value::Kind::List ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

Value unchanged(const Call& call) { return call.compute(call.arguments); }

Value plain_result(const Call& call) { return call.compute_on_floats(); }

// The elements keep their places, so this also suits a tensor with a scale for each channel.
Value copies(const Call& call) {
  if (!call.arguments[0].is_quantized()) refuse(call.model);
  const Tensor result = call.compute_on(integers_of).to_tensor();
  if (result.dtype() != call.model.dtype()) refuse(call.model);
  return result.with_quantization(call.model.quantization());
}

Value moves(const Call& call) {
  // The other tensor of `view_as` and the like only lends its shape.
  if (!call.arguments[0].is_quantized() && call.schema.name.ends_with("_as")) return call.compute_on(integers_of);
  if (!call.arguments[0].is_quantized()) refuse(call.model);
  require_per_tensor(call.model);
  Value result = map_results(call.compute_on(integers_of), call.model.dtype(),
                             [&](const Tensor& x) { return x.with_quantization(call.model.quantization()); });
  if (!call.is_in_place()) return result;
  call.model.rebind(result.to_tensor());
  return call.model;
}

// `levels` says that the results count multiples of the scale from the zero point.
Value requantized(const Call& call, const Value& floats, bool levels) {
  const Quantization& q = require_per_tensor(call.model);
  const DType dtype = call.model.dtype();
  // As from `mean(x, dtype=torch.float64)`.
  if (floats.is_tensor() && floats.to_tensor().dtype() != DType::Float32) refuse(call.model);
  Value result = map_results(floats, DType::Float32, [&](const Tensor& x) {
    return quantize(x, levels ? 1 : q.scale, q.zero_point, range_of(dtype), dtype)
        .with_quantization(call.model.quantization());
  });
  if (!call.is_in_place()) return result;
  write(integers_of(call.model), integers_of(result.to_tensor()));
  return call.model;
}

Value keeps_scale(const Call& call) {
  const Value& self = call.arguments[0];
  if (self.is_sequence() ? !std::ranges::all_of(self.items(), &Value::is_quantized) : !self.is_quantized()) {
    refuse(call.model);
  }
  return requantized(call, call.compute_on_floats(), false);
}

Value clamps(const Call& call) {
  if (!call.arguments[0].is_quantized() || std::ranges::count_if(call.arguments, &Value::is_tensor) > 1)
    return keeps_scale(call);
  const Tensor result = clamp_quantized(call.model, [&](const Tensor& values) {
    std::vector<Value> plain(call.arguments.begin(), call.arguments.end());
    plain[0] = values;
    return call.compute(plain).to_tensor();
  });
  if (call.is_in_place()) write(integers_of(call.model), integers_of(result));
  return call.is_in_place() ? call.model : result;
}

// For f(s * x) = s * f(x). Leaving the scale out keeps an average that lies halfway between two levels exact.
Value ignores_scale(const Call& call) {
  if (std::ranges::count_if(call.arguments, &Value::is_tensor) > 1) refuse(call.model);
  const auto levels = [](const Tensor& x) { return centered(integers_of(x), require_per_tensor(x).zero_point); };
  return requantized(call, call.compute_on(levels), true);
}

// The dtype's integers are spread over [low, 1).
Value over_fixed_range(const Call& call, int64_t low) {
  const DType dtype = call.model.dtype();
  const IntegerRange range = range_of(dtype);
  const int64_t count = range.high - range.low + 1;
  const Tensor result = quantize_per_tensor(call.compute_on_floats().to_tensor(),
                                            static_cast<double>(1 - low) / static_cast<double>(count),
                                            range.low - low * count / 2, dtype);
  if (!call.is_in_place()) return result;
  call.model.rebind(result);
  return call.model;
}

struct Rule {
  Value (*apply)(const Call& call);
  /// Without the namespace or an in-place form's underscore, each between spaces.
  std::string_view names;
};

constexpr auto kRules = std::to_array<Rule>({
    {unchanged,
     " dequantize size dim shape numel len stride storage_offset element_size is_contiguous is_floating_point "
     "is_complex device layout is_cpu is_cuda is_mps is_meta is_sparse is_mkldnn is_nested requires_grad sym_size "
     "int_repr qscheme q_scale q_zero_point q_per_channel_scales q_per_channel_zero_points q_per_channel_axis "
     "quantized_batch_norm quantized_max_pool1d quantized_max_pool2d quantized_max_pool3d "},
    {[](const Call& /*call*/) { return Value(true); }, " is_quantized "},
    {[](const Call& call) { return Value(quantized_code(call.model.dtype())); }, " dtype "},
    {copies, " contiguous clone detach alias data cpu to "},
    {moves,
     " view _unsafe_view view_as reshape reshape_as flatten unflatten squeeze unsqueeze expand expand_as broadcast_to "
     "permute transpose swapaxes t numpy_T mT movedim moveaxis select narrow slice unfold as_strided chunk "
     "unsafe_chunk split unsafe_split split_with_sizes tensor_split unbind flip repeat index index_select gather "
     "channel_shuffle pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d "},
    {ignores_scale,
     " leaky_relu dropout feature_dropout max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d "
     "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d _adaptive_avg_pool3d "
     "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact2d _upsample_nearest_exact3d "
     "upsample_bilinear2d __interpolate __upsample __upsample_nearest __upsample_bilinear mean std max min sort topk "},
    {clamps, " relu relu6 hardtanh clamp "},
    {keeps_scale, " threshold gelu cat concat stack pad constant_pad_nd masked_fill fill "},
    {[](const Call& call) { return over_fixed_range(call, 0); }, " sigmoid hardsigmoid "},
    {[](const Call& call) { return over_fixed_range(call, -1); }, " tanh "},
    {plain_result, " eq ne lt le gt ge item "},
});

const Rule* find_rule(std::string_view name) {
  name.remove_prefix(name.find("::") + 2);
  if (name.ends_with('_')) name.remove_suffix(1);
  const std::string word = fmt::format(" {} ", name);
  const auto found =
      std::ranges::find_if(kRules, [&](const Rule& rule) { return rule.names.find(word) != std::string_view::npos; });
  return found == kRules.end() ? nullptr : &*found;
}

Tensor first_quantized(std::span<const Value> values) {
  for (const Value& value : values) {
    if (value.is_quantized()) return value.to_tensor();
    if (!value.is_sequence()) continue;
    const auto found = std::ranges::find_if(value.items(), &Value::is_quantized);
    if (found != value.items().end()) return found->to_tensor();
  }
  return {};
}

}  // namespace

Value call_on_quantized(const Schema& schema, std::span<const Value> arguments, Compute compute) {
  if (schema.name.starts_with("quantized::")) return compute(arguments);
  const Call call{schema, arguments, compute, first_quantized(arguments)};
  const Rule* rule = find_rule(schema.name);
  // A rule hands the operator copies, so what it wrote to `out=` would be lost.
  const bool has_out = schema.arguments.size() > 1 && schema.arguments.back().is_written;
  const bool writes_plain_result = rule != nullptr && rule->apply == plain_result && call.is_in_place();
  if (rule == nullptr || has_out || writes_plain_result) refuse(call.model);
  return rule->apply(call);
}

}  // namespace penlight::impl
