#pragma once

#include <cstdint>
#include <string>

#include "ops/arguments.h"

namespace penlight::impl {

/// What a quantized convolution's packed object holds. One over a single dimension is held with a height of 1.
struct PackedConvolution {
  Tensor weight;
  OptionalTensor bias;
  Dims stride;
  Dims padding;
  Dims dilation;
  Dims output_padding;
  int64_t groups = 1;
  bool transposed = false;
};

/// The class for 1, 2 or 3 spatial dimensions, as a schema names it.
std::string packed_convolution_type(int spatial);

PackedConvolution unpack_convolution(const Value& packed, int spatial);

/// Defines the classes, with the operators that pack, unpack and query them.
void add_packed_convolutions(Registry& ops);

}  // namespace penlight::impl
