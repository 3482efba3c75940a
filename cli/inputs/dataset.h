#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "media/picture.h"
#include "penlight/tensor.h"

namespace penlight::cli {

/// Samples with their targets, which are int64 class numbers or float32 values.
class Dataset {
 public:
  virtual ~Dataset() = default;

  size_t size() const { return targets_.shape()[0]; }
  bool has_classes() const { return targets_.dtype() == DType::Int64; }
  virtual Tensor inputs(std::span<const size_t> samples) const = 0;
  Tensor targets(std::span<const size_t> samples) const;
  /// It changes if the data does.
  virtual uint32_t checksum() const = 0;

 protected:
  explicit Dataset(Tensor targets) : targets_(std::move(targets)) {}

  Tensor targets_;
};

struct LoadedData {
  std::shared_ptr<const Dataset> samples;
  /// The held-out part that an .npz file may have.
  std::shared_ptr<const Dataset> validation = nullptr;
  /// By their numbers, for a folder.
  std::vector<std::string> classes = {};
  size_t ignored_files = 0;
};

/// An .npz file, or a folder with a folder of pictures for each class. Without `classes`, those are the folders' names
/// in sorted order, as in torchvision's ImageFolder.
LoadedData load_data(const std::string& path, const PictureOptions& picture, const std::vector<std::string>& classes);

uint32_t checksum_of(std::span<const std::byte> bytes, uint32_t earlier = 0);

}  // namespace penlight::cli
