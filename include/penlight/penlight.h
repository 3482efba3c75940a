#pragma once

// The whole C++ interface:
//
//   const auto module = penlight::Module::load("model.pt");
//   const auto logits = module.forward({penlight::Tensor::borrow(pixels, {1, 3, 224, 224})}).to_tensor();

#include <string_view>

#include "penlight/cancellation.h"
#include "penlight/dtype.h"
#include "penlight/error.h"
#include "penlight/limits.h"
#include "penlight/module.h"
#include "penlight/operator.h"
#include "penlight/tensor.h"
#include "penlight/trainer.h"
#include "penlight/value.h"

namespace penlight {

/// Such as "0.1.0".
PENLIGHT_API std::string_view version() noexcept;

}  // namespace penlight
