#pragma once

#include <string>

#include "formats/containers/safetensors.h"
#include "graph/generator.h"
#include "training/optimizer.h"

// What a checkpoint's file holds; docs/guides/training.md has the format. Errors name the mismatch, but not the file.

namespace penlight::impl::training {

/// All that training needs to go on, beside the weights.
struct Progress {
  OptimizerState optimizer;
  double learning_rate = 0;
  Generator::State random{};
  Trainer::Notes notes;
  Switches switches;
};

TensorFile file_of(const std::vector<Weight>& weights);
void add_progress(TensorFile& file, const TrainerOptions& options, const Progress& progress);

/// Throws unless the file has each of the weights, and no other.
void check_weights(const TensorFile& file, const std::vector<Weight>& weights);
Progress progress_in(const TensorFile& file, const TrainerOptions& options, const std::vector<Weight>& weights);
/// Of a file that was checked. Returns the weights that changed.
std::vector<Tensor> assign_weights(const TensorFile& file, const std::vector<Weight>& weights);

}  // namespace penlight::impl::training
