#pragma once

namespace penlight::impl {

class Registry;

/// Adds the classes and operators that optimize_for_mobile leaves for XNNPACK, Metal and Vulkan.
void add_prepacked_operators(Registry& ops);

}  // namespace penlight::impl
