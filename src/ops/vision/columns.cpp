#include "graph/primitives.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// From [N,C,H,W] to [N, C * kH * kW, windows].
Tensor im2col(const Tensor& self, const Dims& kernel, const Dims& dilation, const Dims& padding, const Dims& stride) {
  require(self.rank() == 3 || self.rank() == 4, "expected an input with 3 or 4 dimensions, got {}", self);
  Tensor x = self;
  for (int i = 0; i < 2; ++i) {
    const int64_t pad = per_dimension(padding, 2, "padding")[i];
    const int64_t taps = per_dimension(kernel, 2, "kernel_size")[i];
    const Window window{per_dimension(stride, 2, "stride")[i], per_dimension(dilation, 2, "dilation")[i], pad, pad};
    const int dim = self.rank() - 2 + i;
    window.output_size(x.size(dim), taps);  // For its checks.
    x = slice(unfold(pad_dim(x, dim, pad, pad), dim, (taps - 1) * window.dilation + 1, window.stride), -1, {}, {},
              window.dilation);
  }
  return flatten(flatten(copy_of(transpose(transpose(x, -4, -2), -3, -1)), -2, -1), -4, -2);
}

Tensor col2im(const Tensor& self, const Dims& output, const Dims& kernel, const Dims& dilation, const Dims& padding,
              const Dims& stride) {
  require(self.rank() == 2 || self.rank() == 3, "expected an input with 2 or 3 dimensions, got {}", self);
  const Dims plane = per_dimension(output, 2, "output_size");
  // Each pixel's position, from 1, tells where the columns go. The padding lands on 0, which is cut off.
  const int64_t count = numel(plane);
  const Tensor targets = im2col(reshape(iota(count) + 1, concat({1}, plane)), kernel, dilation, padding, stride);
  require(self.size(-1) == targets.size(1) && self.size(-2) % targets.size(0) == 0,
          "the input {} does not hold {} windows of {} elements", self, targets.size(1), targets.size(0));
  const Tensor columns = flatten(unflatten(self, -2, {self.size(-2) / targets.size(0), targets.size(0)}), -2, -1);
  const Tensor zeros = repeated(0, concat(columns.sizes().slice(0, self.rank() - 1), {count + 1}), self.dtype());
  return contiguous(
      unflatten(narrow(index_update(zeros, -1, flatten(targets), columns, true), -1, 1, count), -1, plane));
}

}  // namespace

void add_columns(Registry& ops) {
  constexpr std::string_view kWindow = "int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride";
  ops.add(fmt::format("aten::im2col(Tensor self, {}) -> Tensor", kWindow), im2col);
  ops.add(fmt::format("aten::col2im(Tensor self, SymInt[2] output_size, {}) -> Tensor", kWindow), col2im);
}

}  // namespace penlight::impl
