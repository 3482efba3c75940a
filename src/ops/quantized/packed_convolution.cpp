#include "ops/quantized/packed_convolution.h"

#include <algorithm>
#include <array>

#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/native_classes.h"
#include "ops/quantized/quantized_tensor.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

enum Field : uint8_t { kWeight, kBias, kStride, kPadding, kDilation, kOutputPadding, kGroups, kTransposed };

constexpr std::string_view class_of(int spatial) {
  return spatial == 3 ? "quantized.Conv3dPackedParamsBase" : "quantized.Conv2dPackedParamsBase";
}

std::vector<Value> fields_of(PackedConvolution conv, int spatial) {
  Tensor& weight = conv.weight;
  require(weight.is_quantized() && !weight.quantization()->is_four_bit &&
              (weight.rank() == spatial + 2 || (spatial < 3 && (weight.rank() == 3 || weight.rank() == 4))),
          "{} is no quantized weight of a convolution over {} dimensions", weight, spatial);
  require(!weight.quantization()->is_per_channel() || weight.quantization()->axis < 2,
          "the scales of {} must go by channel, but go by dimension {}", weight, weight.quantization()->axis);
  if (weight.rank() == 3) weight = unsqueeze(weight, 2);
  const auto setting = [spatial](const Dims& values, int64_t neutral) {
    require(!values.empty(), "a convolution's setting is empty");
    return box(spatial == 1 ? Dims{neutral, values.back()} : per_dimension(values, spatial, "a convolution's setting"));
  };
  return {weight,
          box(conv.bias),
          setting(conv.stride, 1),
          setting(conv.padding, 0),
          setting(conv.dilation, 1),
          setting(conv.output_padding, 0),
          conv.groups,
          conv.transposed};
}

const Value& item_at(const Value& sequence, size_t index) {
  require_valid(index < sequence.items().size(), "a quantized convolution's state is cut short");
  return sequence.items()[index];
}

// Version 1 has a tensor for each number.
PackedConvolution from_tensors(const Value& state) {
  const auto numbers = [&](size_t index) {
    Dims dims;
    for (const Value& number : item_at(state, index).items()) dims.push_back(item(number.to_tensor()).to_int());
    return dims;
  };
  return {item_at(state, 0).to_tensor(),
          Boxing<OptionalTensor>::unbox(item_at(state, 1)),
          numbers(2),
          numbers(3),
          numbers(4),
          {0},
          item(item_at(state, 5).to_tensor()).to_int()};
}

// Later versions list the count of dimensions, four settings for each, the groups and a flag.
PackedConvolution from_config(const std::vector<int64_t>& config, const Value& weight, const Value& bias, int spatial) {
  require_valid(std::ssize(config) == 4 * spatial + 3 && config[0] == spatial && (config.back() & ~1) == 0,
                "a quantized convolution's settings are damaged");
  const auto setting = [&](int64_t index) { return Dims(std::span(config).subspan(1 + index * spatial, spatial)); };
  return {weight.to_tensor(), Boxing<OptionalTensor>::unbox(bias), setting(0),        setting(1), setting(2),
          setting(3),         config[config.size() - 2],           config.back() != 0};
}

PackedConvolution from_state(const Value& state, int spatial) {
  const Value& version = item_at(state, 0);
  if (version.is_tensor()) return from_tensors(state);
  const Value& rest = item_at(state, 2);
  if (version.kind() == Value::Kind::String && version.to_text() == "2") {
    const Tensor config = item_at(item_at(state, 1), 0).to_tensor();
    require_valid(config.rank() == 1 && config.numel() == 4 * spatial + 3,
                  "a quantized convolution's settings are damaged");
    return from_config(read_integers(config), item_at(item_at(state, 1), 1),
                       rest.items().empty() ? Value() : rest.items()[0], spatial);
  }
  if (version.kind() != Value::Kind::Int || version.to_int() != 3) {
    fail(ErrorCode::Unsupported, "a quantized convolution is saved in version {}, and Penlight reads 1 to 3",
         to_string(version));
  }
  return from_config(Boxing<std::vector<int64_t>>::unbox(item_at(state, 1)), item_at(rest, 1), item_at(rest, 2),
                     spatial);
}

template <int kSpatial>
Value prepack(const Tensor& weight, const OptionalTensor& bias, const Dims& stride, const Dims& padding,
              const Dims& dilation, int64_t groups) {
  return make_native_object(class_of(kSpatial),
                            fields_of({weight, bias, stride, padding, dilation, {0}, groups}, kSpatial));
}

template <int kSpatial>
Value prepack_transposed(const Tensor& weight, const OptionalTensor& bias, const Dims& stride, const Dims& padding,
                         const Dims& output_padding, const Dims& dilation, int64_t groups) {
  return make_native_object(
      class_of(kSpatial), fields_of({weight, bias, stride, padding, dilation, output_padding, groups, true}, kSpatial));
}

template <int kSpatial>
Value unpack(const Value& packed) {
  const std::vector<Value>& fields = native_fields(packed, class_of(kSpatial));
  const Tensor weight = fields[kWeight].to_tensor();
  return Value::tuple({kSpatial == 1 ? squeeze(weight, 2) : weight, fields[kBias]});
}

template <Field kField>
Value query(const Value& packed) {
  const bool is_volume = packed.to_object().definition->name.ends_with(class_of(3));
  const Value& field = native_fields(packed, class_of(is_volume ? 3 : 2))[kField];
  // The caller may change its list.
  return field.is_sequence() ? Value::list(field.items()) : field;
}

struct Query {
  std::string_view name;
  std::string_view type;
  Value (*function)(const Value& packed);
};

constexpr auto kQueries = std::to_array<Query>({
    {"weight", "Tensor", query<kWeight>},
    {"bias", "Tensor?", query<kBias>},
    {"stride", "int[]", query<kStride>},
    {"padding", "int[]", query<kPadding>},
    {"dilation", "int[]", query<kDilation>},
    {"output_padding", "int[]", query<kOutputPadding>},
    {"groups", "int", query<kGroups>},
    {"transpose", "bool", query<kTransposed>},
});

template <int kSpatial>
void add_class(Registry& ops) {
  define_native_class(class_of(kSpatial),
                      {"weight", "bias", "stride", "padding", "dilation", "output_padding", "groups", "transpose"},
                      [](const Value& state) { return fields_of(from_state(state, kSpatial), kSpatial); });
  const std::string type = packed_convolution_type(kSpatial);
  ops.add(fmt::format("native::unpack.quantized_conv{}d({} self) -> (Tensor, Tensor?)", kSpatial, type),
          unpack<kSpatial>);
  for (const Query& each : kQueries) {
    ops.add(fmt::format("native::{}.quantized_conv{}d({} self) -> {}", each.name, kSpatial, type, each.type),
            each.function);
  }
}

template <int kSpatial>
void add_packing(Registry& ops) {
  constexpr std::string_view kHead = "Tensor weight, Tensor? bias, int[] stride, int[] padding";
  const std::string type = packed_convolution_type(kSpatial);
  const std::string tail = "int[] dilation, int groups) -> " + type;
  const std::string unpacking = fmt::format("unpack({} packed_weights) -> (Tensor, Tensor?)", type);
  ops.add(fmt::format("quantized::conv{}d_prepack({}, {}", kSpatial, kHead, tail), prepack<kSpatial>);
  ops.add(fmt::format("quantized::conv_transpose{}d_prepack({}, int[] output_padding, {}", kSpatial, kHead, tail),
          prepack_transposed<kSpatial>);
  ops.add(fmt::format("quantized::conv{}d_{}", kSpatial, unpacking), unpack<kSpatial>);
  ops.add(fmt::format("quantized::conv_transpose{}d_{}", kSpatial, unpacking), unpack<kSpatial>);
  if constexpr (kSpatial == 2) {
    // The names from before there were other kinds.
    ops.add(fmt::format("quantized::conv_prepack({}, {}", kHead, tail), prepack<2>);
    ops.add("quantized::conv_" + unpacking, unpack<2>);
  }
}

}  // namespace

std::string packed_convolution_type(int spatial) { return std::string(kNativePrefix).append(class_of(spatial)); }

PackedConvolution unpack_convolution(const Value& packed, int spatial) {
  const std::vector<Value>& fields = native_fields(packed, class_of(spatial));
  const auto dims = [&](Field field) { return Boxing<Dims>::unbox(fields[field]); };
  return {fields[kWeight].to_tensor(),
          Boxing<OptionalTensor>::unbox(fields[kBias]),
          dims(kStride),
          dims(kPadding),
          dims(kDilation),
          dims(kOutputPadding),
          fields[kGroups].to_int(),
          fields[kTransposed].to_bool()};
}

void add_packed_convolutions(Registry& ops) {
  add_class<2>(ops);
  add_class<3>(ops);
  add_packing<1>(ops);
  add_packing<2>(ops);
  add_packing<3>(ops);
}

}  // namespace penlight::impl
