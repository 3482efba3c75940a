#pragma once

#include <functional>
#include <span>

#include "support/folder.h"

namespace penlight::tasks {

/// What sentence-transformers puts after a model: pooling, dense layers and normalisation, as `modules.json` lists
/// them.
class Head {
 public:
  explicit Head(const Folder& folder);

  /// From one text's vectors, token by token, of which the first `prompt` belong to its prompt.
  std::vector<float> from_tokens(std::span<const float> tokens, size_t width, size_t prompt) const;
  /// For a model that does the pooling itself.
  std::vector<float> from_pooled(std::span<const float> vector) const;

 private:
  enum class Pooling : uint8_t { First, Max, Mean, MeanBySquareRoot, WeightedMean, Last };

  void read_pooling(const Json& settings);

  std::vector<Pooling> poolings_ = {Pooling::Mean};
  bool pools_prompt_ = true;
  std::vector<std::function<void(std::vector<float>&)>> steps_;
  bool normalizes_ = false;
};

void normalize(std::span<float> vector);

}  // namespace penlight::tasks
