#include "backends/cpu/compile.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// The operands and the result are dense in one order.
class Requantizer final : public Stage {
 public:
  Requantizer(const Requantize& given, const Node& node, int streamed, const Context& context)
      : simd_(context.simd),
        how_{{}, node.operands[0].dtype == DType::Float32, given.factor, given.lower, given.upper, given.shift},
        operands_(static_cast<int>(node.operands.size())),
        streamed_(streamed) {
    for (int i = 0; i < operands_; ++i) {
      const bool is_signed = node.operands[i].dtype == DType::Int8;
      how_.sources[i] = {given.zero_points[i] + (is_signed ? 128.0F : 0.0F), given.scales[i],
                         static_cast<uint8_t>(is_signed ? 0x80 : 0)};
    }
    units = node.numel();
    unit_cost = 1;
    works_in_place = !how_.is_float;
  }

  void run(const StageCall& call) const override {
    const int64_t first = call.units.first * unit_size;
    const auto source = [&](int i) -> const std::byte* {
      const int64_t size = how_.is_float ? sizeof(float) : 1;
      if (i == streamed_) return call.input + (first - call.input_start) * size;
      return i < operands_ ? call.kernel.in(i) + first * size : nullptr;
    };
    simd_.requantize(how_, source(0), source(1), call.out<uint8_t>(), call.units.size() * unit_size);
  }

 private:
  const Simd& simd_;
  Requantizing how_;
  int operands_;
  int streamed_;
};

}  // namespace

StagePointer stage_of(const Requantize& requantize, const Node& node, int streamed, const Context& context) {
  if constexpr (!is_selected("bytes")) return nullptr;
  return std::make_shared<Requantizer>(requantize, node, streamed, context);
}

}  // namespace penlight::impl::cpu
