#pragma once

#include <string_view>
#include <vector>

#include "ops/arguments.h"

namespace penlight::impl {

// Each is defined in the file of its name.
void add_quantized_conversion(Registry& ops);
void add_quantized_arithmetic(Registry& ops);
void add_quantized_layers(Registry& ops);
void add_quantized_linear(Registry& ops);
void add_quantized_convolution(Registry& ops);
void add_quantized_embedding(Registry& ops);
void add_quantized_recurrent(Registry& ops);
void add_quantized_decomposed(Registry& ops);

/// Calls an activation, a pool, a norm or a convolution, such as "aten::elu", with defaults for the last arguments.
Tensor call_float_layer(std::string_view name, std::vector<Value> arguments);

}  // namespace penlight::impl
