#pragma once

#include <string_view>

#include "media/waveform.h"
#include "penlight/tasks/sound.h"

namespace penlight::cli {

bool is_wav(std::string_view bytes);

/// Integer samples are scaled to [-1, 1) as in torchaudio.
Waveform read_wav(std::string_view bytes);

struct SoundFile {
  Sound sound;
  /// 0 if it is not known.
  double seconds;
};

/// Any kind of file that libsndfile reads, or "-" for standard input. It is decoded as it is read.
SoundFile open_sound(const std::string& path);

}  // namespace penlight::cli
