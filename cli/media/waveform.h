#pragma once

#include <vector>

#include "penlight/tensor.h"

namespace penlight::cli {

struct Waveform {
  int rate;
  int channels;
  /// Frame by frame.
  std::vector<float> samples;
};

/// At another rate, with as many frames as torchaudio's `resample` gives.
Waveform resampled(const Waveform& sound, int rate);

/// float32 [channels, frames]
Tensor to_tensor(const Waveform& sound);

}  // namespace penlight::cli
