#pragma once

// The libtorch names that iOS bridges use, over Penlight's C interface. docs/guides/ios.md lists them. These headers
// are C++14, which is what such apps' projects are set to.

// Bridges rely on libtorch to include these.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "penlight/libtorch/array_ref.h"
#include "penlight/libtorch/containers.h"
#include "penlight/libtorch/error.h"
#include "penlight/libtorch/ivalue.h"
#include "penlight/libtorch/module.h"
#include "penlight/libtorch/settings.h"
#include "penlight/libtorch/tensor.h"

// No symbol is defined in libtorch's namespaces, so an app can link both libraries while it compares them.
namespace c10 {
using namespace ::penlight::libtorch;
}
namespace at {
using namespace ::penlight::libtorch;
}
namespace torch {
using namespace ::penlight::libtorch;

namespace autograd {
using ::penlight::libtorch::AutoGradMode;
}
namespace jit {
using namespace ::penlight::libtorch;

namespace mobile {
using ::penlight::libtorch::Module;
}
namespace script {
using ::penlight::libtorch::Module;
}
}  // namespace jit
}  // namespace torch
