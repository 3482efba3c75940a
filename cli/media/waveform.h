#pragma once

#include <vector>

#include "penlight/tensor.h"

namespace penlight::cli {

struct Sound {
  int rate;
  int channels;
  /// Frame by frame.
  std::vector<float> samples;
};

/// At another rate, with as many frames as torchaudio's `resample` gives.
Sound resampled(const Sound& sound, int rate);

/// float32 [channels, frames]
Tensor to_tensor(const Sound& sound);

}  // namespace penlight::cli
