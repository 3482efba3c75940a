#pragma once

#include <cstdint>

#include "graph/primitives.h"

namespace penlight::impl {

/// The transform of `length` points along `dim`, times `scale`. The input is first cut or padded with zeros to fit.
Tensor fourier(const Tensor& x, Fft::Kind kind, int64_t length, int64_t dim, double scale);

}  // namespace penlight::impl
