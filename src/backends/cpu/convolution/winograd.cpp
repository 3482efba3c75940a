#include <algorithm>
#include <array>

#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/fast_methods.h"
#include "backends/cpu/convolution/image.h"
#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/products/pack.h"
#include "backends/cpu/products/product.h"

namespace penlight::impl::cpu {
namespace {

// Each block streams all the weights past its tiles, so it needs enough of them; more would push its points out of the
// second-level cache.
constexpr int64_t kMostBlockTiles = 30;
// A tile has four times the pixels of a window, so this lets the mean magnitudes of the two differ by 16.
constexpr float kMostTileOverWindow = 64;

// A 3x3 convolution as 36 matrix products on 4x4 tiles of the result: a quarter of the multiplications.
class WinogradConv {
 public:
  WinogradConv(const Conv& conv, const Node& node, const Context& context)
      : context_(context),
        window_(conv.window),
        epilogue_(node.fusion().epilogue),
        input_(node.operands[0].view.sizes),
        output_(node.type.sizes),
        tiles_across_(ceil_div(output_.width, kWinogradOutput)),
        tiles_down_(ceil_div(output_.height, kWinogradOutput)),
        tiles_(output_.batch * tiles_down_ * tiles_across_),
        blocks_(std::min(round_up(ceil_div(tiles_, block_tiles(context)), context.threads()),
                         ceil_div(tiles_, context.simd.floats.tile_rows))),
        in_stride_(point_stride(input_.channels)),
        out_stride_(point_stride(output_.channels)),
        last_weight_(node.packed_weights().pack.size - 1),
        zeros_(scratch_.add<float>(input_.channels)),
        in_points_(scratch_.add<float>(kWinogradPoints * in_stride_, context.threads())),
        out_points_(scratch_.add<float>(kWinogradPoints * out_stride_, context.threads())) {}

  uint64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const KernelCall& call) const {
    const BoundEpilogue<float> epilogue(epilogue_, call, context_.simd);
    std::fill_n(zeros_.of(call), input_.channels, 0.0F);
    context_.for_ranges(blocks_, in_stride_ * output_.channels, [&](int64_t first, int64_t end, int thread) {
      for (int64_t block = first; block < end; ++block) run_block(block, call, epilogue, thread);
    });
  }

 private:
  struct Corner {
    int64_t n;
    int64_t y;
    int64_t x;
  };
  /// The channels of each pixel of a tile, row by row.
  using Pixels = std::array<const float*, kWinogradPoints>;

  // Fewer tiles, where the weights can then stay in the cache beside them.
  int64_t block_tiles(const Context& context) const {
    constexpr int64_t kLeastTiles = 12;
    const int64_t room =
        context.caches.second * 7 / 8 / (kWinogradPoints * int64_t{sizeof(float)}) - input_.channels * output_.channels;
    const int64_t fitting = room / (input_.channels + output_.channels);
    return fitting < kLeastTiles ? kMostBlockTiles
                                 : std::min(fitting - fitting % context.simd.floats.tile_rows, kMostBlockTiles);
  }

  // An odd number of cache lines, so that a tile's 36 points don't all fall into one set of the cache.
  int64_t point_stride(int64_t channels) const {
    constexpr int64_t kLine = Buffer::kAlignment / sizeof(float);
    return (ceil_div(ceil_div(tiles_, blocks_) * channels, kLine) | 1) * kLine;
  }

  Corner corner_of(int64_t tile) const {
    return {tile / tiles_across_ / tiles_down_, tile / tiles_across_ % tiles_down_ * kWinogradOutput,
            tile % tiles_across_ * kWinogradOutput};
  }

  void run_block(int64_t block, const KernelCall& call, const BoundEpilogue<float>& epilogue, int thread) const {
    float* in_points = in_points_.of(call, thread);
    float* out_points = out_points_.of(call, thread);
    std::array<Corner, kMostBlockTiles> corners;
    int64_t count = 0;
    int64_t first_direct = kMostBlockTiles;  // Those go in from the other end.
    for (int64_t tile = tiles_ * block / blocks_; tile < tiles_ * (block + 1) / blocks_; ++tile) {
      const Corner corner = corner_of(tile);
      corners[transform(corner, call, in_points + count * input_.channels) ? count++ : --first_direct] = corner;
    }
    if (count > 0) finish_tiles({corners.data(), static_cast<size_t>(count)}, call, epilogue, thread);
    for (int64_t i = first_direct; i < kMostBlockTiles; ++i) run_directly(corners[i], call, in_points, out_points);
  }

  // Returns false if the tile's inputs must not be mixed.
  bool transform(const Corner& corner, const KernelCall& call, float* points) const {
    if (call.in<float>(1)[last_weight_] == 0) return false;
    const Pixels pixels = pixels_of(corner, call);
    const TileLoudness loudness = context_.simd.winograd_input(pixels.data(), {input_.channels, points, in_stride_});
    return data_allows_mixing(loudness.whole, loudness.quietest_square, kMostTileOverWindow) || may_mix(corner, pixels);
  }

  void finish_tiles(std::span<const Corner> corners, const KernelCall& call, const BoundEpilogue<float>& epilogue,
                    int thread) const {
    const float* in_points = in_points_.of(call, thread);
    float* out_points = out_points_.of(call, thread);
    const int64_t count = std::ssize(corners);
    std::array<const float*, kMostBlockTiles> rows{};
    for (int64_t i = 0; i < count; ++i) rows[i] = in_points + i * input_.channels;
    const int64_t weights_size = panels_size(input_.channels, output_.channels, context_.simd.floats.lanes);
    for (int64_t point = 0; point < kWinogradPoints; ++point) {
      const int64_t tap = point * in_stride_;
      context_.simd.floats.gemm({{rows.data(), static_cast<size_t>(count)},
                                 {&tap, 1},
                                 input_.channels,
                                 call.in<float>(1) + (kWinogradTaps + point) * weights_size,
                                 output_.channels,
                                 out_points + point * out_stride_,
                                 output_.channels,
                                 {},
                                 context_.slab_bytes()});
    }

    for (int64_t i = 0; i < count; ++i) {
      const auto [n, y, x] = corners[i];
      const int64_t height = std::min(kWinogradOutput, output_.height - y);
      const int64_t width = std::min(kWinogradOutput, output_.width - x);
      const int64_t at = output_.offset(n, y, x);
      context_.simd.winograd_output({output_.channels, out_points + i * output_.channels, out_stride_}, height, width,
                                    output_.row_size(), epilogue.finish.advanced(at, 0), call.out<float>() + at);
      epilogue.activate(call.out<float>() + at, height, width * output_.channels, output_.row_size());
    }
  }

  Pixels pixels_of(const Corner& corner, const KernelCall& call) const {
    const int64_t top = corner.y - window_[0].pad_before;
    const int64_t left = corner.x - window_[1].pad_before;
    const float* input = call.in<float>(0);
    const float* zeros = zeros_.of(call);
    const Image image = input_;  // A copy, which the stores can't change.
    const bool is_whole =
        top >= 0 && left >= 0 && top + kWinogradInput <= image.height && left + kWinogradInput <= image.width;
    Pixels pixels;
    for (int64_t row = 0, y = top; row < kWinogradInput; ++row, ++y) {
      const int64_t first = image.offset(corner.n, y, left);
#pragma GCC unroll 6
      for (int64_t column = 0; column < kWinogradInput; ++column) {
        const bool is_inside =
            is_whole || (y >= 0 && y < image.height && left + column >= 0 && left + column < image.width);
        pixels[row * kWinogradInput + column] = is_inside ? input + (first + column * image.channels) : zeros;
      }
    }
    return pixels;
  }

  // By the windows themselves.
  bool may_mix(const Corner& corner, const Pixels& pixels) const {
    std::array<float, kWinogradPoints> magnitudes{};
    for (int64_t i = 0; i < kWinogradPoints; ++i)
      context_.simd.magnitudes(pixels[i], 1, input_.channels, &magnitudes[i]);
    const auto magnitude = [&](int64_t i) { return magnitudes[i]; };
    std::array<std::array<float, kWinogradInput>, kWinogradOutput> columns;  // Sums of three rows.
    for (int64_t y = 0; y < kWinogradOutput; ++y) {
      for (int64_t x = 0, i = y * kWinogradInput; x < kWinogradInput; ++x, ++i) {
        columns[y][x] = magnitude(i) + magnitude(i + kWinogradInput) + magnitude(i + 2 * kWinogradInput);
      }
    }
    const auto window = [&](int64_t y, int64_t x) { return columns[y][x] + columns[y][x + 1] + columns[y][x + 2]; };
    float quietest = window(0, 0);
    for (int64_t y = 0; y < std::min(kWinogradOutput, output_.height - corner.y); ++y) {
      for (int64_t x = 0; x < std::min(kWinogradOutput, output_.width - corner.x); ++x) {
        quietest = std::min(quietest, window(y, x));
      }
    }
    return data_allows_mixing(window(0, 0) + window(0, 3) + window(3, 0) + window(3, 3), quietest, kMostTileOverWindow);
  }

  void run_directly(const Corner& corner, const KernelCall& call, float* copy, float* sums) const {
    const int64_t row_size = kWinogradInput * input_.channels;
    float* next = copy;
    for (const float* pixel : pixels_of(corner, call)) next = std::copy_n(pixel, input_.channels, next);
    std::array<const float*, kWinogradOutput * kWinogradOutput> rows;
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      rows[i] = copy + i / kWinogradOutput * row_size + i % kWinogradOutput * input_.channels;
    }
    const std::array<int64_t, 3> taps = {0, row_size, 2 * row_size};
    const int64_t channels = output_.channels;
    const int64_t stride = round_up(channels, context_.simd.floats.lanes);
    multiply<float>(
        {rows, taps, 3 * input_.channels, call.in<float>(1), channels, sums, stride, {}, context_.slab_bytes()},
        context_.simd);

    const BoundRescale epilogue(epilogue_, DType::Float32, call, context_.simd);
    for (int64_t y = 0; y < std::min(kWinogradOutput, output_.height - corner.y); ++y) {
      const int64_t at = output_.offset(corner.n, corner.y + y, corner.x);
      epilogue.store(sums + y * kWinogradOutput * stride, stride,
                     {std::min(kWinogradOutput, output_.width - corner.x), channels, channels, at, 0},
                     call.result + at * sizeof(float));
    }
  }

  const Context& context_;
  std::array<Window, 2> window_;
  Epilogue epilogue_;
  Image input_;
  Image output_;
  int64_t tiles_across_;
  int64_t tiles_down_;
  int64_t tiles_;
  int64_t blocks_;
  int64_t in_stride_;
  int64_t out_stride_;
  int64_t last_weight_;
  ScratchLayout scratch_;
  ScratchLayout::Part<float> zeros_;
  ScratchLayout::Part<float> in_points_;
  ScratchLayout::Part<float> out_points_;
};

}  // namespace

Kernel compile_winograd(const Conv& conv, const Node& node, const Context& context) {
  const WinogradConv kernel(conv, node, context);
  return {kernel, kernel.scratch_bytes()};
}

}  // namespace penlight::impl::cpu
