#include <algorithm>
#include <array>

#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/image.h"
#include "backends/cpu/products/product.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// The results, along one dimension, for which a tap lies inside the input.
Range reach_of(const Window& window, int64_t tap, int64_t input, int64_t output) {
  const int64_t offset = tap * window.dilation - window.pad_before;
  const int64_t first = ceil_div(std::max<int64_t>(-offset, 0), window.stride);
  return {first, std::max(first, std::min(output, ceil_div(std::max<int64_t>(input - offset, 0), window.stride)))};
}

// A wide dilation on a small picture puts most taps over padding. So each tap is a product of its own, over the pixels
// for which it counts.
class ClippedConv {
 public:
  ClippedConv(const Conv& conv, const Node& node, const Context& context)
      : context_(context),
        window_(conv.window),
        epilogue_(node.fusion().epilogue),
        filter_(node.packed_weights().sizes),
        input_(node.operands[0].view.sizes),
        output_(node.type.sizes),
        panel_(context.simd.floats.panel_columns),
        sums_(scratch_.add<float>(kMaxGemmRows * panel_, context.threads())) {}

  uint64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const KernelCall& call) const {
    const int64_t panels = ceil_div(output_.channels, panel_);
    const int64_t pixels = output_.height * output_.width;
    context_.for_ranges(output_.batch * panels, pixels * input_.channels * panel_,
                        [&](int64_t first, int64_t end, int thread) {
                          for (int64_t i = first; i < end; ++i) {
                            const int64_t column = i % panels * panel_;
                            const int64_t width = std::min(panel_, output_.channels - column);
                            const int64_t at = output_.offset(i / panels, 0, 0) + column;
                            float* out = call.out<float>() + at;
                            for (int64_t pixel = 0; pixel < pixels; ++pixel)
                              std::fill_n(out + pixel * output_.channels, width, 0.0F);
                            for (int64_t tap = 0; tap < filter_[2] * filter_[3]; ++tap)
                              add_tap(call, i / panels, tap, {column, column + width}, sums_.of(call, thread));
                            BoundRescale(epilogue_, DType::Float32, call, context_.simd)
                                .store(out, output_.channels, {pixels, width, output_.channels, at, column},
                                       reinterpret_cast<std::byte*>(out));
                          }
                        });
  }

 private:
  void add_tap(const KernelCall& call, int64_t n, int64_t tap, Range columns, float* sums) const {
    const auto& [down, across] = window_;
    const Range ys = reach_of(down, tap / filter_[3], input_.height, output_.height);
    const Range xs = reach_of(across, tap % filter_[3], input_.width, output_.width);
    const int64_t length = numel(filter_.slice(1, 4));
    const int64_t pixels = ys.size() * xs.size();
    const int64_t blocks = ceil_div(pixels, kMaxGemmRows);
    const ElementLoop add = context_.simd.float_loop(ElementOp::Add);
    std::array<const float*, kMaxGemmRows> rows{};
    std::array<float*, kMaxGemmRows> targets{};
    for (int64_t block = 0; block < blocks; ++block) {
      size_t count = 0;
      for (int64_t i = pixels * block / blocks; i < pixels * (block + 1) / blocks; ++i, ++count) {
        const int64_t y = ys.first + i / xs.size();
        const int64_t x = xs.first + i % xs.size();
        rows[count] = call.in<float>(0) +
                      input_.offset(n, y * down.stride + tap / filter_[3] * down.dilation - down.pad_before,
                                    x * across.stride + tap % filter_[3] * across.dilation - across.pad_before);
        targets[count] = call.out<float>() + output_.offset(n, y, x) + columns.first;
      }
      const int64_t start = 0;
      multiply<float>({.rows = {rows.data(), count},
                       .taps = {&start, 1},
                       .depth = input_.channels,
                       .weights = call.in<float>(1) + columns.first * length,
                       .columns = columns.size(),
                       .out = sums,
                       .out_stride = panel_,
                       .slab_bytes = context_.slab_bytes(),
                       .rows_before = tap * input_.channels,
                       .rows_after = length - (tap + 1) * input_.channels},
                      context_.simd);
      for (size_t i = 0; i < count; ++i) add(targets[i], sums + i * panel_, nullptr, targets[i], columns.size());
    }
  }

  const Context& context_;
  std::array<Window, 2> window_;
  Epilogue epilogue_;
  Dims filter_;
  Image input_;
  Image output_;
  int64_t panel_;
  ScratchLayout scratch_;
  ScratchLayout::Part<float> sums_;
};

}  // namespace

bool is_mostly_over_padding(const Conv& conv, const Node& node) {
  constexpr int64_t kLeastChannels = 32;
  constexpr int64_t kMostTaps = 121;
  const Dims& filter = node.packed_weights().sizes;
  if (kIsSelectiveBuild || conv.groups != 1 || node.operands[1].dtype != DType::Float32 || filter[1] < kLeastChannels ||
      filter[2] * filter[3] > kMostTaps)
    return false;
  double share = 1;
  for (int dim = 0; dim < 2; ++dim) {
    int64_t inside = 0;
    for (int64_t tap = 0; tap < filter[2 + dim]; ++tap)
      inside += reach_of(conv.window[dim], tap, node.operands[0].view.sizes[2 + dim], node.type.sizes[2 + dim]).size();
    share *= static_cast<double>(inside) / static_cast<double>(filter[2 + dim] * node.type.sizes[2 + dim]);
  }
  return share < (filter[1] >= 8 * kLeastChannels ? 0.85 : 0.7);
}

Kernel compile_clipped_conv(const Conv& conv, const Node& node, const Context& context) {
  if constexpr (kIsSelectiveBuild) return {};
  const ClippedConv kernel(conv, node, context);
  return {kernel, kernel.scratch_bytes()};
}

}  // namespace penlight::impl::cpu
