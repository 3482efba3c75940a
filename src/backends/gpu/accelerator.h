#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan_runner.h"

namespace penlight::impl {

/// A device with memory of its own, such as a GPU. It is safe to share. Its own failures are `ErrorCode::Device`.
class Accelerator {
 public:
  struct Counts {
    uint64_t submits = 0;
    uint64_t waits = 0;
    uint64_t allocations = 0;
    uint64_t dispatches = 0;
    uint64_t barriers = 0;
    uint64_t transferred_bytes = 0;
  };

  virtual ~Accelerator() = default;

  /// Why it can't compute a recorded node, in static text, or nothing if it can.
  virtual std::string_view refusal(const Graph& graph, const Node& node) const = 0;
  virtual bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const = 0;
  /// Whether it was asked to round to 16 bits.
  virtual bool is_approximate() const = 0;
  /// Whether it has a plan for the tape, and so refuses nothing in it.
  virtual bool knows(const Tape& tape) = 0;
  /// As `Evaluator::evaluate`, for a tape in which it refuses only constants. Kept outputs stay in its memory, and only
  /// inputs that lie there are overwritten. If the data makes a step fail, as an index out of range does, it returns
  /// nothing and leaves the inputs as they were. If `profile` is set, each step's time is appended there.
  virtual std::optional<std::vector<Buffer>> run(const Tape& tape, Journal* journal,
                                                 std::vector<KernelTiming>* profile) = 0;
  /// A copy in its own memory.
  virtual Buffer upload(const Buffer& buffer) = 0;
  /// Drops its plans, and the weights and working memory that they hold.
  virtual void release_memory() = 0;

  virtual std::string name() const = 0;
  virtual Counts counts() = 0;
  /// Its compiled kernels and the caller's `notes`, for the next load.
  virtual std::vector<std::byte> save_cache(std::span<const std::byte> notes) = 0;
  /// Returns the notes. A cache that is damaged, or from another driver or release, is ignored and has none.
  virtual std::vector<std::byte> load_cache(std::span<const std::byte> saved) = 0;
};

}  // namespace penlight::impl
