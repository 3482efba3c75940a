#pragma once

#include <string_view>

#include "penlight/tensor.h"

namespace penlight::cli {

bool is_wav(std::string_view bytes);

/// The samples as float32 [channels, frames] at the file's own rate, with integers scaled to [-1, 1) as in torchaudio.
Tensor read_wav(std::string_view bytes);

}  // namespace penlight::cli
