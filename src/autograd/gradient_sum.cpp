#include "autograd/gradient_sum.h"

#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl::autograd {
namespace {

View in_reals(View view, DType dtype) {
  if (!is_complex(dtype)) return view;
  for (int64_t& stride : view.strides) stride *= 2;
  return {concat(view.sizes, {2}), concat(view.strides, {1}), 2 * view.offset};
}

// Sums `grad` over the dimensions that `view` repeats, which leaves them a size of 1 in both.
void sum_repeats(View& view, Tensor& grad) {
  Dims repeats;
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] != 0 || view.sizes[dim] == 1) continue;
    view.sizes[dim] = 1;
    if (grad.sizes()[dim] > 1) repeats.push_back(dim);
  }
  if (!repeats.empty()) grad = sum(grad, repeats, true);
}

}  // namespace

GradientSum::GradientSum(DType dtype, const View& view, int64_t storage_size)
    : dtype_(dtype), view_(in_reals(view, dtype)), storage_size_(storage_size) {}

void GradientSum::add(DType dtype, View view, Tensor grad) {
  if (view.numel() == 0) return;
  grad = cast(grad, dtype);
  if (is_complex(dtype)) grad = view_as_real(grad);
  view = in_reals(view, dtype);
  ensure(grad.rank() == view.rank(), "a gradient has the wrong number of dimensions");
  if (view != view_ || grad.sizes() != view.sizes) {
    sum_repeats(view, grad);
    ensure(grad.sizes() == view.sizes, "a gradient has the wrong shape");
    if (view.offset != view_.offset || view.numel() != view_.numel() || !view.is_dense() || !view_.is_dense()) {
      return add_to_storage(view, grad);
    }
    const Dims order = view_.memory_order();
    grad = permute(reshape(permute(grad, view.memory_order()), view_.sizes.permuted(order)), inverse(order));
  }
  of_view_ = of_view_.defined() ? of_view_ + grad : grad;
}

void GradientSum::add_to_storage(const View& view, const Tensor& grad) {
  const bool is_first = !of_storage_.defined();
  if (is_first) of_storage_ = full({storage_size_}, 0, grad.dtype());
  if (view.may_overlap()) {
    of_storage_ = index_update(of_storage_, 0, flatten(iota(storage_size_).with_view(view)), flatten(grad), true);
    return;
  }
  const Tensor region = of_storage_.with_view(view);
  write(region, is_first ? grad : region + grad);
}

Tensor GradientSum::total() const {
  Tensor result = of_view_;
  if (of_storage_.defined()) {
    if (view_.may_overlap()) {
      fail_with_hint(ErrorCode::Unsupported, "clone it first",
                     "there is no gradient for a tensor whose elements share places in memory");
    }
    result = result.defined() ? result + of_storage_.with_view(view_) : of_storage_.with_view(view_);
  }
  return result.defined() && is_complex(dtype_) ? view_as_complex(copy_of(result)) : result;
}

Tensor GradientSum::zeros() const {
  return repeated(0, view_.sizes.slice(0, view_.rank() - (is_complex(dtype_) ? 1 : 0)), dtype_);
}

}  // namespace penlight::impl::autograd
