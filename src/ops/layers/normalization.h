#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

Tensor batch_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                  const OptionalTensor& running_mean, const OptionalTensor& running_var, bool training, double momentum,
                  double eps, Unused cudnn_enabled = {});
Tensor group_norm(const Tensor& input, int64_t groups, const OptionalTensor& weight, const OptionalTensor& bias,
                  double eps, Unused cudnn_enabled = {});
Tensor layer_norm(const Tensor& input, const Dims& shape, const OptionalTensor& weight, const OptionalTensor& bias,
                  double eps);
Tensor rms_norm(const Tensor& input, const Dims& shape, const OptionalTensor& weight, std::optional<double> eps);

}  // namespace penlight::impl
