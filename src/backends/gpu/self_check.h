#pragma once

#include <optional>
#include <string>

#include "backends/gpu/mixed_run.h"

namespace penlight::impl {

/// A primitive whose result on an accelerator is not the CPU's.
struct Mismatch {
  Site site;
  std::string primitive;
  /// The largest difference, over the largest magnitude in the CPU's result. It is infinite where they can't be
  /// compared, as when only one has a NaN.
  double error = 0;
};

/// As `Mismatch::error`, for two results of a node.
double relative_error(const Buffer& got, const Buffer& expected, const Node& node);

/// Computes the tape on both devices, and writes to no input. If the results differ by more than `tolerance`, it finds
/// the node up to which they agree and with which they don't.
std::optional<Mismatch> find_mismatch(const Tape& tape, Accelerator& accelerator, PlannedEvaluator& host,
                                      double tolerance);

}  // namespace penlight::impl
