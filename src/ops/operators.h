#pragma once

namespace penlight::impl {

class Registry;

/// Adds every operator on tensors. Registration is an explicit call, since static linking drops unreferenced objects.
void add_tensor_operators(Registry& ops);

}  // namespace penlight::impl
