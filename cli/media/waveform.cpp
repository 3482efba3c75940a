#include "media/waveform.h"

#include <samplerate.h>

#include "support/failure.h"

namespace penlight::cli {

Waveform resampled(const Waveform& sound, int rate) {
  if (rate == sound.rate) return sound;
  const double ratio = static_cast<double>(rate) / sound.rate;
  require(src_is_valid_ratio(ratio) != 0, "{} Hz and {} Hz are too far apart to resample", sound.rate, rate);
  const int64_t frames = (std::ssize(sound.samples) / sound.channels * rate + sound.rate - 1) / sound.rate;
  Waveform result{rate, sound.channels, std::vector<float>(static_cast<size_t>(frames * sound.channels))};

  // With silence after the end, since the library may otherwise stop short of the last frame.
  std::vector<float> padded = sound.samples;
  padded.resize(padded.size() + static_cast<size_t>(sound.channels) * (2 * sound.rate / rate + 2));
  SRC_DATA data = {};
  data.data_in = padded.data();
  data.input_frames = std::ssize(padded) / sound.channels;
  data.data_out = result.samples.data();
  data.output_frames = frames;
  data.src_ratio = ratio;
  const int error = src_simple(&data, SRC_SINC_BEST_QUALITY, sound.channels);
  if (error != 0) fail("the sound can't be resampled: {}", std::string_view(src_strerror(error)));
  return result;
}

Tensor to_tensor(const Waveform& sound) {
  const int64_t frames = std::ssize(sound.samples) / sound.channels;
  return Tensor::borrow(sound.samples, {sound.channels, frames}, {1, sound.channels}).to(DType::Float32);
}

}  // namespace penlight::cli
