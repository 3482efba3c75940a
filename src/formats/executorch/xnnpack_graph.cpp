#include "formats/executorch/xnnpack_graph.h"

#include <algorithm>
#include <bit>
#include <set>

#include "core/scalar.h"

namespace penlight::impl::executorch {
namespace {

using Type = XnnpackValue::Type;

// The slots of the graph's table, and of a tensor's.
enum : int { kNodes = 1, kXnnpackValues, kXnnpackConstants = 6, kConstants = 8 };
enum : int { kType, kSizes = 2, kConstantIndex, kPosition, kFlags, kId, kOldDynamicType };

constexpr uint32_t kIsInput = 1;
constexpr uint32_t kIsOutput = 2;

enum class Scheme : uint8_t { PerChannel = 1, PerTensor, PerRow, PerGroup };

bool has_scheme(const FlatTable& holder) { return holder.get<uint8_t>(0) == 2; }
FlatTable tensor_of(const FlatTable& holder) { return has_scheme(holder) ? holder.table(1).table(0) : holder.table(1); }

DType dtype_of(Type type) {
  switch (type) {
    case Type::Float32: return DType::Float32;
    case Type::Float16: return DType::Float16;
    case Type::BFloat16: return DType::BFloat16;
    case Type::UInt8: return DType::UInt8;
    case Type::Int32:
    case Type::ChannelInt32: return DType::Int32;
    case Type::Int8:
    case Type::ChannelInt8:
    case Type::ChannelInt4:
    case Type::DynamicInt8:
    case Type::GroupInt4: return DType::Int8;
  }
  fail_with_hint(ErrorCode::Unsupported, "export the model again without XnnpackPartitioner",
                 "the XNNPACK delegate's data type {} is not supported", static_cast<int>(type));
}

class ValueReader {
 public:
  ValueReader(const Payload& payload, ProgramFile& file)
      : payload_(payload),
        file_(file),
        inline_constants_(FlatTable::root_of(payload.graph).tables(kXnnpackConstants)),
        constants_(FlatTable::root_of(payload.graph).tables(kConstants)) {}

  XnnpackValue read(const FlatTable& holder) {
    const FlatTable tensor = tensor_of(holder);
    if (tensor.get<uint16_t>(kOldDynamicType) != 0) {
      fail_with_hint(ErrorCode::Unsupported, "export the model again with a later ExecuTorch",
                     "the XNNPACK delegate has dynamic quantization in the form of ExecuTorch 0.1");
    }
    tensor.require_known(kOldDynamicType + 1, "a value of the XNNPACK delegate");
    if (const auto flags = tensor.get<uint32_t>(kFlags); (flags & ~(kIsInput | kIsOutput)) != 0) {
      refuse_in_xnnpack(fmt::format("a value with the flags {:#x}", flags));
    }
    XnnpackValue value;
    value.type = static_cast<Type>(tensor.get<uint16_t>(kType));
    value.dtype = dtype_of(value.type);
    value.sizes = dims_in<uint32_t>(tensor, kSizes);
    if ((tensor.get<uint32_t>(kFlags) & kIsInput) != 0) value.input = tensor.get<uint32_t>(kPosition);
    if ((tensor.get<uint32_t>(kFlags) & kIsOutput) != 0) value.output = tensor.get<uint32_t>(kPosition);
    if (has_scheme(holder)) read_scheme(holder.table(1), value);
    if (const auto index = tensor.get<uint32_t>(kConstantIndex); index > 0) {
      Dims stored = value.sizes;
      if (value.is_four_bit()) {
        require_valid(numel(stored) > 0 && !stored.empty(), "the XNNPACK delegate has 4-bit weights of the shape {}",
                      stored);
        stored.back() = ceil_div(stored.back(), 2);
      }
      value.constant = file_.weights(data(index), value.is_four_bit() ? DType::UInt8 : value.dtype, stored);
    }
    return value;
  }

 private:
  Buffer data(uint32_t index) const {
    if (index < inline_constants_.size()) return inline_constants_[index].bytes(0);
    const FlatTable& entry = item_at(constants_, index, "XNNPACK constant");
    if (!entry.text(2).empty()) return file_.named_bytes(entry.text(2), entry.get<uint64_t>(1));
    return payload_.constants.slice(entry.get<uint64_t>(0), entry.get<uint64_t>(1));
  }

  // `slot` holds the index of a constant with the scales, and the next one their number. Older files have a list.
  Buffer read_scales(const FlatTable& table, int slot, DType dtype) const {
    if (const auto index = table.get<uint32_t>(slot); index > 0)
      return data(index).slice(0, uint64_t{table.get<uint32_t>(slot + 1)} * size_of(dtype));
    const std::vector<uint32_t> floats = table.values<uint32_t>(0);
    if (dtype == DType::Float32) return Buffer::copy_of(std::as_bytes(std::span(floats)));
    // The runtime drops the bits that bfloat16 lacks.
    std::vector<uint16_t> halves(floats.size());
    std::ranges::transform(floats, halves.begin(), [](uint32_t bits) { return static_cast<uint16_t>(bits >> 16); });
    return Buffer::copy_of(std::as_bytes(std::span(halves)));
  }

  std::vector<float> channel_scales(const FlatTable& table) const {
    const Buffer bytes = read_scales(table, 2, DType::Float32);
    std::vector<float> scales(bytes.size() / sizeof(float));
    std::ranges::copy(bytes.bytes(), reinterpret_cast<std::byte*>(scales.data()));
    return scales;
  }

  void read_scheme(const FlatTable& quantized, XnnpackValue& value) const {
    const FlatTable table = quantized.table(2);
    constexpr std::string_view kWhat = "a quantization of the XNNPACK delegate";
    switch (static_cast<Scheme>(quantized.get<uint8_t>(1))) {
      case Scheme::PerTensor:
        table.require_known(2, kWhat);
        value.scale = table.get<float>(0);
        value.zero_point = table.get<int32_t>(1);
        break;
      case Scheme::PerRow:
        table.require_known(1, kWhat);
        value.row_dims = table.get<int32_t>(0);
        break;
      case Scheme::PerChannel:
        table.require_known(4, kWhat);
        value.scales = channel_scales(table);
        value.channel_dim = table.get<int32_t>(1);
        require_valid(item_at(value.sizes, value.channel_dim, "dimension") == std::ssize(value.scales),
                      "the XNNPACK delegate has {} scales for the shape {}", value.scales.size(), value.sizes);
        break;
      case Scheme::PerGroup: {
        table.require_known(6, kWhat);
        if (table.get<int32_t>(1) != 0) refuse_in_xnnpack("groups that do not lie along the rows");
        const auto scales = Storage::constant(DType::BFloat16, read_scales(table, 4, DType::BFloat16));
        value.group_scales = {scales, DType::BFloat16, View::contiguous({scales->numel()})};
        value.group_size = table.get<int32_t>(2);
        require_valid(value.group_size > 0 && numel({scales->numel(), value.group_size}) == numel(value.sizes),
                      "the XNNPACK delegate has {} scales for groups of {} in the shape {}", scales->numel(),
                      value.group_size, value.sizes);
        break;
      }
      default:
        fail_with_hint(ErrorCode::Unsupported, "export the model again without XnnpackPartitioner",
                       "the XNNPACK delegate's kind of quantization {} is not supported", quantized.get<uint8_t>(1));
    }
  }

  const Payload& payload_;
  ProgramFile& file_;
  std::vector<FlatTable> inline_constants_;
  std::vector<FlatTable> constants_;
};

}  // namespace

XnnpackGraph::XnnpackGraph(const Payload& payload, ProgramFile& file)
    : nodes(FlatTable::root_of(payload.graph).tables(kNodes)) {
  ValueReader reader(payload, file);
  for (const FlatTable& holder : FlatTable::root_of(payload.graph).tables(kXnnpackValues)) {
    values.emplace(tensor_of(holder).get<uint32_t>(kId), reader.read(holder));
  }
}

const XnnpackValue& XnnpackGraph::value(uint32_t id) const {
  const auto found = values.find(id);
  require_valid(found != values.end(), "the XNNPACK delegate's graph is damaged: it has no value {}", id);
  return found->second;
}

void refuse_in_xnnpack(std::string_view what) {
  fail_with_hint(ErrorCode::Unsupported,
                 "export the model again without XnnpackPartitioner, which Penlight does not need",
                 "the XNNPACK delegate's graph has {}, which is not supported", what);
}

Dims xnnpack_argument_sizes(const Payload& payload, size_t position) {
  for (const FlatTable& holder : FlatTable::root_of(payload.graph).tables(kXnnpackValues)) {
    const FlatTable tensor = tensor_of(holder);
    if (tensor.get<uint32_t>(kFlags) != 0 && tensor.get<uint32_t>(kPosition) == position)
      return dims_in<uint32_t>(tensor, kSizes);
  }
  return {};
}

size_t count_xnnpack_outputs(const Payload& payload) {
  std::set<uint32_t> positions;
  for (const FlatTable& holder : FlatTable::root_of(payload.graph).tables(kXnnpackValues)) {
    const FlatTable tensor = tensor_of(holder);
    if ((tensor.get<uint32_t>(kFlags) & kIsOutput) != 0) positions.insert(tensor.get<uint32_t>(kPosition));
  }
  return positions.size();
}

}  // namespace penlight::impl::executorch
