#pragma once

#include <string_view>

#include "media/sound.h"

namespace penlight::cli {

bool is_wav(std::string_view bytes);

/// Integer samples are scaled to [-1, 1) as in torchaudio.
Sound read_wav(std::string_view bytes);

}  // namespace penlight::cli
