#pragma once

#include "graph/tensor.h"

namespace penlight::impl::autograd {

/// The gradient of one view of a storage, summed from those of the views through which the storage was read.
class GradientSum {
 public:
  /// `storage_size` counts reals.
  GradientSum(DType dtype, const View& view, int64_t storage_size);

  /// `grad` has the sizes of `view`, or 1 where that is broadcast and the gradient is summed already.
  void add(DType dtype, View view, Tensor grad);
  /// Undefined if nothing was added.
  Tensor total() const;
  Tensor zeros() const;

 private:
  void add_to_storage(const View& view, const Tensor& grad);

  DType dtype_;
  View view_;  // In reals.
  int64_t storage_size_;
  Tensor of_view_;     // From the reads of just the view's elements. It needs no copy for most.
  Tensor of_storage_;  // From all other reads.
};

}  // namespace penlight::impl::autograd
