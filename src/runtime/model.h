#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/device_evaluator.h"
#include "core/allowance.h"
#include "graph/recorder.h"
#include "penlight/module.h"
#include "program/interpreter.h"
#include "runtime/trace.h"

namespace penlight::impl {

/// A model's file, or one with its weights.
Buffer open_file(const std::string& path, const LoadOptions& options);

/// What one call needs for itself.
struct Workspace {
  explicit Workspace(Planner& planner) : evaluator(planner), recorder(evaluator) {}

  DeviceEvaluator evaluator;
  Recorder recorder;
  Interpreter interpreter;
  Trace::Scratch trace;
};

/// All that the sessions of one file share: its program, its devices, and the plans and packed weights made for them.
/// No call changes what it computes. It is safe to share.
class Model {
 public:
  /// A workspace from the model's pool, so that memory follows the calls at once, not the threads or the sessions.
  class Lease {
   public:
    explicit Lease(Model& model);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    Workspace* operator->() const { return workspace_.get(); }

   private:
    Model& model_;
    std::unique_ptr<Workspace> workspace_;
  };

  /// `open` gives the file, within the limits.
  Model(FunctionRef<Buffer()> open, const LoadOptions& options);

  const Program& program() const { return *program_; }
  const ModelInfo& info() const { return info_; }
  Allowance& allowance() const { return *allowance_; }
  /// Null unless the program computes gradients in its own code.
  const Tracker* tracker() const { return tracker_; }
  /// Null for a model that was loaded for the CPU.
  Offload* offload() const { return offload_.get(); }
  int threads() const { return backend_.threads(); }
  bool keeps_channels_last() const { return keeps_channels_last_; }
  size_t plans_made() { return planner_.statistics().plans_made; }

  /// Whether a method has ever run, so that plans may hold forms of the weights.
  bool has_run() const { return has_run_; }
  void note_run() { has_run_.store(true, std::memory_order_relaxed); }
  void release_memory();

 private:
  Allowance::Owner allowance_;
  cpu::CpuBackend backend_;
  Planner planner_;
  bool keeps_channels_last_;
  std::unique_ptr<const Program> program_;
  std::unique_ptr<Offload> offload_;  // After the program, which its trials refer to.
  ModelInfo info_;
  const Tracker* tracker_ = nullptr;
  std::atomic<bool> has_run_ = false;

  std::mutex idle_mutex_;
  std::vector<std::unique_ptr<Workspace>> idle_;
  size_t workspace_count_ = 0;
};

}  // namespace penlight::impl
