#pragma once

namespace penlight::impl {

class Registry;

/// The operators and native classes of quantized models.
void add_quantized_operators(Registry& ops);

}  // namespace penlight::impl
