#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "formats/executorch/program_file.h"

// The XNNPACK delegate's graph as its payload has it. Its images are [N, H, W, C].

namespace penlight::impl::executorch {

struct XnnpackValue {
  enum class Type : uint16_t {
    Float32 = 1,
    Float16,
    Int8,
    UInt8,
    Int32,
    ChannelInt8,
    ChannelInt32,
    ChannelInt4,
    DynamicInt8,
    GroupInt4,
    BFloat16 = 14,
  };

  /// Whether one scale and one zero point, known at export, serve the whole tensor.
  bool has_one_scale() const { return type == Type::Int8 || type == Type::UInt8 || type == Type::Int32; }
  bool is_four_bit() const { return type == Type::ChannelInt4 || type == Type::GroupInt4; }
  bool is_quantized() const { return type >= Type::Int8 && type <= Type::GroupInt4; }

  Type type = Type::Float32;
  /// Of its elements.
  DType dtype = DType::Float32;
  /// Those of the example at export.
  Dims sizes;
  /// Undefined unless it is a constant. With 4 bits, each uint8 holds two elements plus 8, the first in its low half,
  /// and a row starts on a new byte.
  Tensor constant;
  /// Its position among the delegate's arguments.
  std::optional<uint32_t> input;
  std::optional<uint32_t> output;

  double scale = 1;
  int64_t zero_point = 0;
  /// One for each channel.
  std::vector<float> scales;
  /// One for each group of a row, as a vector.
  Tensor group_scales;
  int64_t channel_dim = 0;
  int64_t group_size = 0;
  /// How many last dimensions share a dynamic scale.
  int64_t row_dims = 0;
};

struct XnnpackGraph {
  /// `payload` must outlive it.
  XnnpackGraph(const Payload& payload, ProgramFile& file);

  const XnnpackValue& value(uint32_t id) const;

  std::map<uint32_t, XnnpackValue> values;
  std::vector<FlatTable> nodes;
};

size_t count_xnnpack_outputs(const Payload& payload);
/// The sizes that the graph has for one of the delegate's arguments.
Dims xnnpack_argument_sizes(const Payload& payload, size_t position);

[[noreturn]] void refuse_in_xnnpack(std::string_view what);

}  // namespace penlight::impl::executorch
