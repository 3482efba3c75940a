#pragma once

#include <string_view>

#include "media/image.h"

namespace penlight::cli {

bool is_jpeg(std::string_view bytes);

/// The upright picture in RGB, with the samples that PIL gives.
Image read_jpeg(std::string_view bytes);

}  // namespace penlight::cli
