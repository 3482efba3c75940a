#pragma once

#include <string_view>

#include "media/image.h"

namespace penlight::cli {

bool is_png(std::string_view bytes);

/// The upright picture in RGB. As in PIL, alpha, gamma and the low byte of 16-bit samples are dropped.
Image read_png(std::string_view bytes);

}  // namespace penlight::cli
