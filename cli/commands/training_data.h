#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "commands/commands.h"
#include "inputs/dataset.h"

namespace penlight::cli {

/// Some of a dataset's samples.
struct Split {
  std::shared_ptr<const Dataset> data;
  std::vector<size_t> samples;
};

/// What `penlight train` learns from, and what it is judged on.
struct TrainingData {
  explicit TrainingData(const Request& request);

  /// Such as "90 samples to train on, 10 to validate".
  std::string summary;
  Split training;
  Split validation;
};

/// The same on every platform, so that a run can go on elsewhere.
std::vector<size_t> shuffled(std::vector<size_t> samples, uint64_t seed, uint64_t round);

/// Such as "validation accuracy 91.2%". Every batch has `batch_size`, which an exported model may insist on.
std::string validate(const Module& module, const std::string& method, Loss loss, const Split& split, size_t batch_size);

}  // namespace penlight::cli
