#include <algorithm>

#include "autograd/rules/rules.h"
#include "graph/record.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/layers/convolution.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/rearranging.h"
#include "ops/shapes/views.h"

namespace penlight::impl::autograd {
namespace {

// With `stride - 1` zeros between the pixels, in channels-last.
Tensor spaced(const Tensor& y, const Conv& conv) {
  const int64_t down = conv.window[0].stride;
  const int64_t across = conv.window[1].stride;
  if (down == 1 && across == 1) return y;
  const Tensor wide =
      full({y.size(0), (y.size(2) - 1) * down + 1, (y.size(3) - 1) * across + 1, y.size(1)}, 0, y.dtype());
  write(slice(slice(wide, 1, {}, {}, down), 2, {}, {}, across), permute(y, {0, 2, 3, 1}));
  return permute(wide, {0, 3, 1, 2});
}

// Parts give threads and shaders enough to share, as long as their sums stay small beside the pictures.
int64_t parts_for(const Tensor& y, const Dims& weights) {
  constexpr int64_t kPixelsInPart = 768;
  constexpr int64_t kMostSums = int64_t{1} << 19;
  const int64_t rows = y.size(0) * y.size(2);
  return std::clamp<int64_t>(std::min(rows * y.size(3) / kPixelsInPart, kMostSums / numel(weights)), 1, rows);
}

Tensor correlated(const Conv& conv, const Tensor& x, const Tensor& y, const Dims& sizes) {
  const Tensor parts = record(Correlate{conv, {sizes[2], sizes[3]}, parts_for(y, sizes)}, {x.detached(), y.detached()});
  const Tensor weights = permute(parts.size(0) == 1 ? squeeze(parts, 0) : sum(parts, Dims{0}), {3, 2, 0, 1});
  return with_gradient(weights, {x, y}, {x, y}, [conv](const Backward& b) {
    return Tensors{convolve_back(conv, b.saved[1], b.grad, b.saved[0].sizes()), record(conv, {b.saved[0], b.grad})};
  });
}

}  // namespace

Tensor convolve_back(const Conv& conv, const Tensor& y, const Tensor& weights, const Dims& sizes) {
  const auto& [down, across] = conv.window;
  const int64_t groups = conv.groups;
  // Splitting the taps by phase saves the products with zeros, but a depthwise convolution would lose its kernel.
  if (down.stride * across.stride > 1 && weights.size(0) * weights.size(1) > groups) {
    Tensor x = general_convolution(y, weights, {}, {down.stride, across.stride}, {0}, {down.dilation, across.dilation},
                                   true, {0}, groups);
    for (int dim = 2; dim < 4; ++dim) {
      const int64_t before = conv.window[dim - 2].pad_before;
      x = narrow(pad_dim(x, dim, 0, std::max<int64_t>(before + sizes[dim] - x.size(dim), 0)), dim, before, sizes[dim]);
    }
    return x;
  }
  const Tensor wide = spaced(y, conv);
  Tensor kernel = flatten(transpose(unflatten(weights, 0, {groups, weights.size(0) / groups}), 1, 2), 0, 1);
  Conv back{{}, groups};
  Dims surplus;  // Padding wider than the kernel gives pixels outside the input.
  for (int dim = 2; dim < 4; ++dim) {
    const Window& window = conv.window[dim - 2];
    const int64_t before = (weights.size(dim) - 1) * window.dilation - window.pad_before;
    const int64_t after = sizes[dim] + window.pad_before - wide.size(dim);
    back.window[dim - 2] = {1, window.dilation, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0)};
    surplus.push_back(std::max<int64_t>(-before, 0));
    if (weights.size(dim) > 1) kernel = flip(kernel, {dim});
  }
  return narrow(narrow(record(back, {wide, kernel}), 2, surplus[0], sizes[2]), 3, surplus[1], sizes[3]);
}

Rule rule_of(const Conv& primitive, Operands in, const Tensor& /*out*/) {
  return {[primitive, input = in[0].sizes(), weights = in[1].sizes()](const Backward& b) {
            if (numel(input) == 0) return Tensors();
            return Tensors{b.wanted[0] ? convolve_back(primitive, b.grad, b.saved[1], input) : Tensor(),
                           b.wanted[1] ? correlated(primitive, b.saved[0], b.grad, weights) : Tensor()};
          },
          {kept_for(in[1], in[0]), kept_for(in[0], in[1])}};
}

}  // namespace penlight::impl::autograd
