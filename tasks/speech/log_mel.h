#pragma once

#include <complex>
#include <span>
#include <vector>

#include "penlight/tensor.h"

namespace penlight::tasks {

/// Whisper's features, as transformers' WhisperFeatureExtractor computes them.
class LogMel {
 public:
  static constexpr int kSampleRate = 16000;
  static constexpr int64_t kHop = 160;

  LogMel(int64_t bands, int64_t frames);

  int64_t window_samples() const { return frames_ * kHop; }
  /// [1, bands, frames], of at most a window's samples, after which silence follows.
  Tensor operator()(std::span<const float> samples) const;

 private:
  struct Band {
    int64_t first_bin;
    std::vector<float> weights;
  };

  int64_t frames_;
  std::vector<Band> bands_;
  std::vector<float> taper_;
  std::vector<std::complex<float>> roots_;
};

}  // namespace penlight::tasks
