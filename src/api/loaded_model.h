#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "api/boundary.h"
#include "backends/cpu/cpu_backend.h"
#include "graph/generator.h"
#include "graph/recorder.h"
#include "penlight/module.h"
#include "plan/planner.h"
#include "program/interpreter.h"

namespace penlight::impl {

/// A program wired to a planner and a device, with the rules by which threads share them.
class LoadedModel {
 public:
  LoadedModel(const Buffer& file, const LoadOptions& options);

  /// If `profile` is set, the kernels' times are put there.
  penlight::Value call(std::string_view name, const std::vector<penlight::Value>& arguments,
                       std::vector<StepTime>* profile);
  const ModelInfo& info() const { return info_; }
  void seed(uint64_t value);

 private:
  /// What one call needs for itself. Workspaces are pooled, so memory follows the calls at once, not the threads.
  struct Workspace {
    explicit Workspace(Planner& planner) : evaluator(planner), recorder(evaluator) {}

    PlannedEvaluator evaluator;
    Recorder recorder;
    Interpreter interpreter;
  };
  class Lease;

  penlight::Value attempt(size_t method, const std::vector<penlight::Value>& arguments, Recorder::Access access,
                          std::vector<StepTime>* profile);

  cpu::CpuBackend backend_;
  Planner planner_;
  Generator generator_;
  bool keep_channels_last_;
  std::unique_ptr<Program> program_;
  ModelInfo info_;

  /// Shared by calls that only read the module's state.
  std::shared_mutex state_mutex_;
  /// For each method, whether a call of it has written the state.
  std::vector<std::atomic<bool>> writes_state_;

  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
  size_t workspace_count_ = 0;
};

}  // namespace penlight::impl
