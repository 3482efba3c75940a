#pragma once

#include <cstdint>
#include <vector>

#include "penlight/tasks/sound.h"

namespace penlight::tasks {

/// Reads a sound as one channel at another rate, through a windowed sinc.
class Resampler {
 public:
  Resampler(Sound sound, int rate);

  /// Appends until there are `count` samples, or the sound has ended.
  void fill(std::vector<float>& samples, size_t count);

 private:
  void read_more();

  Sound sound_;
  /// `up_` samples come of each `down_`.
  int64_t up_;
  int64_t down_;
  int64_t phases_;
  int64_t taps_;
  std::vector<float> filters_;

  std::vector<float> frames_;
  std::vector<float> input_;
  size_t next_ = 0;    // In `input_`: the first tap of the next sample.
  int64_t phase_ = 0;  // How far that sample lies past its input sample, in parts of `up_`.
  bool has_ended_ = false;
};

}  // namespace penlight::tasks
