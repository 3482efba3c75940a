#pragma once

#include <map>
#include <string>
#include <utility>

#include "arrays/npz_reader.h"
#include "media/picture.h"
#include "penlight/tensor.h"

namespace penlight::cli {

/// Reads tensors from .npy, .npz, JPEG, PNG and WAV files, which it tells apart by their content.
///
/// A location is a path, or `archive.npz:name`. If a file has the whole location as its name, that file is meant.
class TensorFiles {
 public:
  /// Relative locations start from `folder`, which is empty or ends with a slash.
  TensorFiles(std::string folder, PictureOptions picture) : folder_(std::move(folder)), picture_(std::move(picture)) {}

  bool exists(const std::string& location) const;
  /// A contiguous tensor with its own memory.
  Tensor read(const std::string& location);

 private:
  std::string resolve(const std::string& location) const;
  Tensor read_whole(const std::string& path) const;
  Tensor read_member(const std::string& path, const std::string& name);

  std::string folder_;
  PictureOptions picture_;
  std::map<std::string, NpzReader> archives_;
};

}  // namespace penlight::cli
