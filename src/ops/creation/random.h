#pragma once

namespace penlight::impl {

/// Throws Unsupported if dropout with probability `p` would change anything.
void require_no_dropout(double p, bool train);

}  // namespace penlight::impl
