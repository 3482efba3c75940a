#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "formats/containers/archive.h"
#include "formats/containers/json.h"
#include "values/value.h"

namespace penlight::impl::exported {

/// A model's parameters, buffers and constants, by names such as "stem.0.weight". A tensor subclass, such as torchao's,
/// is a dict of the tensors that it wraps.
using NamedTensors = std::map<std::string, Value, std::less<>>;

[[noreturn]] void refuse_object(std::string_view name);

/// Reads the weights of an archive's models. Those that shared memory when they were saved share it again.
class WeightReader {
 public:
  explicit WeightReader(const Archive& archive) : archive_(archive) {}

  /// Of the one model in an archive from before PyTorch 2.8.
  NamedTensors read_flat();
  NamedTensors read(const std::string& model);

  /// Of all storages read so far.
  uint64_t bytes() const { return bytes_; }

 private:
  Value read_pickled(const std::string& entry);
  void add_pickled(const std::string& entry, NamedTensors& tensors);
  Tensor raw_tensor(const std::string& folder, const Json& description);

  const Archive& archive_;
  std::map<std::pair<std::string, DType>, std::shared_ptr<Storage>> storages_;
  std::pair<std::string, Buffer> last_read_;
  uint64_t bytes_ = 0;
};

}  // namespace penlight::impl::exported
