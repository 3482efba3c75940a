#include <algorithm>
#include <array>

#include "backends/cpu/compile.h"

namespace penlight::impl::cpu {
namespace {

// The pixels around one place that lie inside the picture.
struct Corners {
  Corners(float y, float x, const View& pictures) {
    const int64_t height = pictures.sizes[2];
    const int64_t width = pictures.sizes[3];
    const bool is_near = y >= -1 && x >= -1 && y < static_cast<float>(height) && x < static_cast<float>(width);
    if (!is_near) {
      outside = y * 0 + x * 0 + 0;
      return;
    }
    const int64_t top = y < 0 ? -1 : static_cast<int64_t>(y);
    const int64_t left = x < 0 ? -1 : static_cast<int64_t>(x);
    const float down = y - static_cast<float>(top);
    const float across = x - static_cast<float>(left);
    const int64_t first = top * pictures.strides[2] + left * pictures.strides[3];
    offsets = {first, first + pictures.strides[3], first + pictures.strides[2],
               first + pictures.strides[2] + pictures.strides[3]};
    weights = {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across};
    count = 4;
    if (top >= 0 && left >= 0 && top + 1 < height && left + 1 < width) return;
    count = 0;
    for (int i = 0; i < 4; ++i) {
      const int64_t row = top + i / 2;
      const int64_t column = left + i % 2;
      if (row < 0 || row >= height || column < 0 || column >= width) continue;
      offsets[count] = offsets[i];
      weights[count++] = weights[i];
    }
  }

  float blend(const float* plane) const {
    float sum = outside;
    for (int i = 0; i < count; ++i) sum += plane[offsets[i]] * weights[i];
    return sum;
  }

  int count = 0;
  std::array<int64_t, 4> offsets{};
  std::array<float, 4> weights{};
  float outside = 0;  // NaN for a place that is not finite.
};

// Some places of one picture with a few channels. Most lie inside, and take a short way.
void sample_planes(const float* picture, const View& pictures, const float* ys, const float* xs, int64_t count,
                   const Dims& out_strides, float* out) {
  const auto last_y = static_cast<float>(std::min<int64_t>(pictures.sizes[2] - 1, 1 << 24));
  const auto last_x = static_cast<float>(std::min<int64_t>(pictures.sizes[3] - 1, 1 << 24));
  const int64_t channels = pictures.sizes[1];
  const int64_t plane = pictures.strides[1];
  const int64_t below = pictures.strides[2];
  const int64_t beside = pictures.strides[3];
  const int64_t out_plane = out_strides[1];
  for (int64_t i = 0, step = out_strides[2]; i < count; ++i, out += step) {
    const float y = ys[i];
    const float x = xs[i];
    const bool is_inside = y >= 0 && x >= 0 && y < last_y && x < last_x;
    if (!is_inside) {
      const Corners corners(y, x, pictures);
      for (int64_t c = 0; c < channels; ++c) out[c * out_plane] = corners.blend(picture + c * plane);
      continue;
    }
    const auto top = static_cast<int32_t>(y);
    const auto left = static_cast<int32_t>(x);
    const float down = y - static_cast<float>(top);
    const float across = x - static_cast<float>(left);
    int64_t at = top * below + left * beside;
    for (int64_t c = 0; c < channels; ++c, at += plane) {
      out[c * out_plane] =
          (picture[at] * ((1 - down) * (1 - across)) + picture[at + beside] * ((1 - down) * across)) +
          (picture[at + below] * (down * (1 - across)) + picture[at + below + beside] * (down * across));
    }
  }
}

}  // namespace

bool samples_runs(const Node& sample) { return sample.type.sizes[1] >= 8; }

Kernel compile(const Sample& /*sample*/, const Node& node, const Context& context) {
  return {[&context, pictures = node.operands[0].view, result = node.memory_view(),
           takes_runs = samples_runs(node)](const KernelCall& call) {
    const int64_t channels = result.sizes[1];
    const int64_t places = result.sizes[2];
    context.for_ranges(result.sizes[0] * places, 8 * channels, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t n = first / places; n * places < end; ++n) {
        const float* picture = call.in<float>(0) + n * pictures.strides[0];
        const Range some{std::max(first, n * places), std::min(end, (n + 1) * places)};
        float* out = call.out<float>() + n * result.strides[0] + (some.first - n * places) * result.strides[2];
        if (!takes_runs) {
          sample_planes(picture, pictures, call.in<float>(1) + some.first, call.in<float>(2) + some.first, some.size(),
                        result.strides, out);
          continue;
        }
        for (int64_t i = some.first; i < some.end; ++i, out += channels) {
          const Corners corners(call.in<float>(1)[i], call.in<float>(2)[i], pictures);
          std::array<const float*, 4> rows{};
          for (int k = 0; k < corners.count; ++k) rows[k] = picture + corners.offsets[k];
          if (corners.count == 0) {
            std::fill_n(out, channels, corners.outside);
          } else {
            context.simd.sum_rows({rows.data(), corners.weights.data(), corners.count, channels, false, out});
          }
        }
      }
    });
  }};
}

}  // namespace penlight::impl::cpu
