#pragma once

#include "graph/tensor.h"

namespace penlight::impl {

Tensor flip(const Tensor& self, const Dims& dims);

/// Each element `repeats` times in a row along `dim`. For one repeat, the result may be a view.
Tensor repeat_each(const Tensor& self, int64_t repeats, int64_t dim);
Tensor triu(const Tensor& self, int64_t diagonal);
Tensor tril(const Tensor& self, int64_t diagonal);

}  // namespace penlight::impl
