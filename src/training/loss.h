#pragma once

#include "penlight/trainer.h"
#include "values/value.h"

namespace penlight::impl::training {

/// Every tensor in a value, depth first.
std::vector<Tensor> tensors_in(const Value& value);

/// Of a method's result. `target` may be undefined.
Tensor loss_of(const TrainerOptions& options, const Value& result, const Tensor& target);

}  // namespace penlight::impl::training
