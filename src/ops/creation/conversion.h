#pragma once

#include <cstdint>
#include <span>

#include "ops/arguments.h"

namespace penlight::impl {

/// `x` itself if it lies without gaps in `order`, and otherwise a copy that does.
Tensor in_order(const Tensor& x, const Dims& order);
Tensor contiguous(const Tensor& x);
/// A copy whose dimensions lie in memory as those of `x` do.
Tensor clone(const Tensor& x);
/// A contiguous copy.
Tensor copy_of(const Tensor& x);

/// The order of dimensions in memory that `format` means for a tensor like `x`.
Dims order_of(MemoryFormat format, const View& x);

/// Whether PyTorch takes these strides for channels-last, which convolution, pooling and the like then keep.
bool is_channels_last(const Tensor& x);

/// A new `result`, laid out channels-last if `input` is, and contiguous if not, and converted to the input's dtype.
Tensor like_image(const Tensor& result, const Tensor& input);

/// Tensors of what was computed on the host. Reading them back does not flush the tape.
Tensor host_scalar(const Scalar& value, DType dtype);
Tensor host_vector(std::span<const int64_t> values);
Tensor host_vector(std::span<const double> values);

/// The elements of `x` in row-major order, converted. This flushes the tape if need be.
std::vector<int64_t> read_integers(const Tensor& x);
std::vector<double> read_doubles(const Tensor& x);

}  // namespace penlight::impl
