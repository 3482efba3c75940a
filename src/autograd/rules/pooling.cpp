#include <algorithm>

#include "autograd/rules/rules.h"
#include "graph/record.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/layers/pooling.h"
#include "ops/linalg/matmul.h"
#include "ops/shapes/views.h"

namespace penlight::impl::autograd {
namespace {

template <class P>
Rule of_maxima(const P& primitive, const Tensor& x, const Tensor& out) {
  return {[primitive](const Backward& b) {
            const Tensor& images = b.saved[0];
            const Tensor places = flatten(places_of_maxima(primitive, images.detached(), b.saved[1]), 2, 3);
            const Tensor zeros = flatten(repeated(0, images.sizes(), images.dtype()), 2, 3);
            return Tensors{reshape(record(Scatter{2, Scatter::Combine::Add}, {zeros, places, flatten(b.grad, 2, 3)}),
                                   images.sizes())};
          },
          {x, out}};
}

// An average over boxes is a matrix along each dimension, which pooling the identity gives.
Rule of_uneven_boxes(const Dims& sizes) {
  return {[sizes](const Backward& b) {
    const auto matrix = [&](int i) {
      const Tensor place = iota(sizes[2 + i]);
      const Tensor identity =
          reshape(cast(eq(unsqueeze(place, 1), place), b.grad.dtype()), {place.numel(), 1, 1, place.numel()});
      return flatten(record(AdaptivePool{{1, b.grad.size(2 + i)}, 0}, {identity}), 1, 3);
    };
    return Tensors{matmul(matrix(0), matmul(b.grad, transpose(matrix(1), 0, 1)))};
  }};
}

// Where the boxes are equal and leave nothing out, each pixel has an equal share of one result.
Rule of_equal_boxes(const Dims& input, const Dims& output) {
  const Dims boxes = {input[0], input[1], output[2], input[2] / output[2], output[3], input[3] / output[3]};
  return {[input, boxes](const Backward& b) {
    return Tensors{reshape(expand(unsqueeze(unsqueeze(b.grad / (boxes[3] * boxes[5]), 3), 5), boxes), input)};
  }};
}

// A sum over windows is a depthwise convolution with ones. Pooling and summing ones gives each window's divisor.
Rule of_windows(const Pool& pool, const Dims& input) {
  return {[pool, input](const Backward& b) {
    const Tensor ones = repeated(1, {1, 1, input[2], input[3]}, b.grad.dtype());
    const Tensor box = repeated(1, {input[1], 1, pool.kernel[0], pool.kernel[1]}, b.grad.dtype());
    // It is padded for the windows that `ceil_mode` adds.
    Conv sums{pool.window, 1};
    for (int i = 0; i < 2; ++i) {
      Window& window = sums.window[i];
      window.pad_after = std::max<int64_t>(
          (b.grad.size(2 + i) - 1) * window.stride + pool.kernel[i] - window.pad_before - input[2 + i], 0);
    }
    const Tensor shares = b.grad * (record(pool, {ones}) / record(sums, {ones, narrow(box, 0, 0, 1)}));
    sums.groups = input[1];
    return Tensors{convolve_back(sums, shares, box, input)};
  }};
}

}  // namespace

Rule rule_of(const Pool& primitive, Operands in, const Tensor& out) {
  if (primitive.kind == Pool::Kind::Max) return of_maxima(primitive, in[0], out);
  return of_windows(primitive, in[0].sizes());
}

Rule rule_of(const AdaptivePool& primitive, Operands in, const Tensor& out) {
  if (primitive.maximum != 0) return of_maxima(primitive, in[0], out);
  const Dims& input = in[0].sizes();
  const auto [height, width] = primitive.output;
  if (out.numel() > 0 && input[2] % height == 0 && input[3] % width == 0) return of_equal_boxes(input, out.sizes());
  return of_uneven_boxes(input);
}

}  // namespace penlight::impl::autograd
