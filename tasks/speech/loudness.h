#pragma once

#include <cstdint>
#include <span>

// What the loudness of 16 kHz sound tells about it, whatever constant a microphone adds.

namespace penlight::tasks {

/// All of it is 60 dB below full scale.
bool is_silent(std::span<const float> samples);

/// All of it is 40 dB below full scale.
bool is_faint(std::span<const float> samples);

/// It keeps within 3 dB, as the hiss of a room does and speech never does.
bool is_steady(std::span<const float> samples);

/// The middle of a pause close to `place`, or `place` itself if it is about as quiet there as anywhere near.
int64_t nearest_pause(std::span<const float> samples, int64_t place);

}  // namespace penlight::tasks
