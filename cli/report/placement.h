#pragma once

#include <string>
#include <vector>

#include "penlight/module.h"

namespace penlight::cli {

/// A layer's name, fit to print.
std::string name_of_layer(const std::string& layer);

/// Which device a module is on, or why it is on the CPU.
std::string device_text(const DeviceStatus& status);

/// How many of a call's kernels ran on the GPU, and for the others, the layers and the reasons.
std::string placement_text(const std::vector<KernelTime>& kernels);

std::string mismatch_text(const DeviceMismatch& mismatch);

}  // namespace penlight::cli
