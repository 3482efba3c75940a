#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "media/image.h"
#include "media/resize.h"
#include "penlight/tensor.h"

namespace penlight::cli {

/// The arguments of torchvision's Resize, CenterCrop and Normalize.
struct PictureOptions {
  /// Nothing, the length of the shorter side, or both sides.
  std::variant<std::monostate, int64_t, Extent> resize = int64_t{256};
  std::optional<Extent> crop = Extent{224, 224};
  Interpolation interpolation = Interpolation::Bilinear;
  bool grey = false;
  /// One value, or one for each channel. Without any, ImageNet's in colour, and 0 and 1 in grey.
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// An RGB image as float32 [1, channels, height, width], with the bits that torchvision gives for a PIL image.
Tensor to_tensor(Image image, const PictureOptions& options);

}  // namespace penlight::cli
