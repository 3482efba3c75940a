#pragma once

#include <vector>

#include "plan/graph.h"

namespace penlight::impl {

/// Reorders the schedule into levels, whose nodes depend only on earlier levels and so can run at once. Returns each
/// node's level. A node moves only a little ahead of its place in the program, so that memory hardly grows.
std::vector<int32_t> schedule_in_levels(Graph& graph);

}  // namespace penlight::impl
