#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "penlight/value.h"
#include "plan/planner.h"

// A call that reads no tensor's elements, changes no state and has no other effect records the same tape whenever its
// arguments look the same. Such a call is repeated by running its plan, without the interpreter.

namespace penlight::impl {

/// All that a method's code can learn about its arguments without reading a tensor's elements.
struct CallOutline {
  /// None if two tensors start at one address, since a tape could not tell them apart.
  static std::optional<CallOutline> of(size_t method, const std::vector<penlight::Value>& arguments);

  std::string key;
  std::vector<std::span<const std::byte>> tensors;
};

class Replay {
 public:
  /// Null unless the evaluation gave every tensor of `result`, and wrote to none of its inputs.
  static std::shared_ptr<const Replay> of(const CallOutline& call, PlannedEvaluator::Capture capture,
                                          const penlight::Value& result);

  /// None if the planner has let the plan go.
  std::optional<penlight::Value> run(const CallOutline& call, PlanRunner& runner) const;

 private:
  struct Result {
    size_t output;
    TensorType type;
    bool is_channels_last;
    std::optional<penlight::Quantization> quantization;
  };

  Tape tape_;
  std::weak_ptr<const Plan> plan_;
  /// An input of the tape, and the call's tensor that it is.
  std::vector<std::pair<size_t, size_t>> arguments_;
  /// The result with an empty tensor in the place of each of `results_`.
  penlight::Value frame_;
  std::vector<Result> results_;
};

/// The latest calls of one module. It is safe to share.
class Replays {
 public:
  struct Found {
    std::shared_ptr<const Replay> replay;
    /// True for a call that comes the second time, so that one that never comes again costs nothing.
    bool is_worth_capturing = false;
  };

  Found find(const CallOutline& call);
  void keep(const CallOutline& call, std::shared_ptr<const Replay> replay);
  void forget(const CallOutline& call);
  /// For when the module's state may have changed.
  void clear();

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const Replay> replay = nullptr;
    bool was_captured = false;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The latest first.
};

}  // namespace penlight::impl
