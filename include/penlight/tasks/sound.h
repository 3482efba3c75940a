#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "penlight/export.h"

namespace penlight {

/// Sound that is read once, a part at a time, so that it can be of any length. Samples are from -1 to 1, and a frame
/// has one for each channel.
struct PENLIGHT_API Sound {
  /// The samples must outlive the result.
  static Sound borrow(std::span<const float> samples, int sample_rate, int channels = 1);
  /// A WAV file of integers or floats.
  static Sound open_wav(const std::string& path);

  int sample_rate = 16000;
  int channels = 1;
  /// Writes some whole frames, and returns the number of their samples, which is 0 only at the end. It may wait for a
  /// microphone.
  std::function<std::size_t(std::span<float> samples)> read = {};
};

}  // namespace penlight
