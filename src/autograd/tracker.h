#pragma once

#include "graph/history.h"

namespace penlight::impl::autograd {

/// For a recorder whose call may ask for gradients.
const Tracker& tracker();

}  // namespace penlight::impl::autograd
