#include "media/picture.h"

#include <array>
#include <cmath>

#include "support/failure.h"

namespace penlight::cli {
namespace {

constexpr std::array<double, 3> kImageNetMean = {0.485, 0.456, 0.406};
constexpr std::array<double, 3> kImageNetDeviation = {0.229, 0.224, 0.225};

Extent resized_extent(const Image& image, const PictureOptions& options) {
  if (const auto* const both = std::get_if<Extent>(&options.resize)) return *both;
  const auto* const shorter = std::get_if<int64_t>(&options.resize);
  if (shorter == nullptr) return {image.height, image.width};
  if (image.width <= image.height) return {*shorter * image.height / image.width, *shorter};
  return {*shorter, *shorter * image.width / image.height};
}

/// Halves go to the even side, as in Python's `round`.
int64_t margin(int64_t whole, int64_t kept) { return std::llrint(static_cast<double>(whole - kept) / 2); }

float for_channel(const std::vector<double>& given, int64_t channel, double otherwise) {
  return static_cast<float>(given.empty() ? otherwise : given[static_cast<size_t>(channel) % given.size()]);
}

Tensor normalise(const Image& image, const PictureOptions& options) {
  Tensor tensor = Tensor::zeros(DType::Float32, {1, image.channels, image.height, image.width});
  float* next = tensor.mutable_data<float>().data();
  for (int64_t channel = 0; channel < image.channels; ++channel) {
    const float mean = for_channel(options.mean, channel, options.grey ? 0 : kImageNetMean[channel]);
    const float deviation = for_channel(options.deviation, channel, options.grey ? 1 : kImageNetDeviation[channel]);
    for (int64_t at = channel; at < std::ssize(image.samples); at += image.channels) {
      *next++ = (static_cast<float>(image.samples[at]) / 255.0F - mean) / deviation;
    }
  }
  return tensor;
}

}  // namespace

Tensor to_tensor(Image image, const PictureOptions& options) {
  if (options.grey) image = to_grey(image);
  const Extent size = resized_extent(image, options);
  const Extent crop = options.crop.value_or(size);
  // torchvision would add a black border, which is seldom meant: more often, one of two flags was forgotten.
  require(crop.height <= size.height && crop.width <= size.width,
          "the crop of {}x{} does not fit in the picture, which is {}x{} after resizing; set both --resize and --crop",
          crop.height, crop.width, size.height, size.width);
  const Window window = {margin(size.height, crop.height), margin(size.width, crop.width), crop};
  return normalise(resize(image, size, window, options.interpolation), options);
}

}  // namespace penlight::cli
