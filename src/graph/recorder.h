#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/scalar.h"
#include "core/site.h"
#include "graph/input_table.h"
#include "graph/tape.h"
#include "graph/tensor.h"

namespace penlight::impl {

class Generator;
class Observer;
class Tracker;

/// Thrown, before anything has changed, when a call that shares its module with others is about to write the module's
/// state. The caller starts the call again, alone. It is no std::exception, so that nothing in between catches it.
struct NeedsExclusiveAccess {};

/// Turns one call's tensor operations into a pure tape, resolving views and writes, and flushes it when data is needed.
/// Operators reach it through the functions in graph/record.h.
///
/// Each flush is a transaction on the session's state. If the data makes a node fail, the state gets every change that
/// was recorded before that node, and none after it. After any other failure it is as the last flush left it.
class Recorder {
 public:
  enum class Access { Shared, Exclusive };

  /// Makes a recorder the current one on this thread. What is still pending when it ends is dropped.
  class Scope {
   public:
    explicit Scope(Recorder& recorder, Access access = Access::Exclusive);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Recorder* previous_;
  };

  explicit Recorder(Evaluator& evaluator) : evaluator_(evaluator) {}
  static Recorder& current();

  /// Where the model is running. New nodes keep it, for the errors that only data can show and for the profile.
  Site site;
  /// What `torch.is_grad_enabled()` reports.
  bool grad_enabled = false;
  /// Which of PyTorch's quantized engines to follow where they define a layer differently. The other is fbgemm.
  bool follows_qnnpack = false;
  /// Whether an error drops all the changes that are pending, and not only those after it.
  bool is_all_or_nothing = false;
  /// Null in a call that can't ask for gradients.
  const Tracker* tracker = nullptr;
  bool is_tracking() const { return tracker != nullptr && grad_enabled; }
  /// Counts the calls of operators while there is a tracker.
  uint64_t operator_calls = 0;
  /// The module's source of random numbers. Drawing from it is a write to the module's state.
  Generator* generator = nullptr;
  /// While it is set, numbers come from a script's own generator instead.
  Generator* lent_generator = nullptr;

  /// The call's mirrors, by the storage of their originals, and what keeps them in step once there is one.
  std::multimap<const Storage*, const Mirror*> mirrors;
  void (*spread_change)(const Storage& changed) = nullptr;

  /// Null unless the call is being traced.
  Observer* observer = nullptr;
  /// Whether the call has changed more of the state than the contents of variables, which makes every trace stale.
  bool has_restructured() const { return has_restructured_; }

  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const { return evaluator_.has_kernel(fused, operands); }

  /// A new contiguous tensor of `type` that is `primitive` of `operands`.
  Tensor record(PrimitiveBytes primitive, const TensorType& type, std::span<const Tensor> operands);
  Tensor parameter(const Scalar& value, DType dtype);
  /// Gives `target`'s storage a new version in which `target` equals `source`, which has its shape and real dtype.
  void write(const Tensor& target, Tensor source);
  /// Adds zeros to the end of a storage, which its views keep seeing. This flushes the tape.
  void grow(Storage& storage, int64_t numel);
  /// Notes that the last node raises an error for some data.
  void note_fallible() { fallibles_.push_back(tape_.size() - 1); }
  /// Notes that the call has done what a trace could not do again.
  void note_untraceable() const;

  /// The only element of a pending tensor, if it follows from sizes and other numbers at hand.
  std::optional<Scalar> peek(const Tensor& x);

  /// Computes every pending storage that is still alive.
  void flush() { flush(last_change_); }
  /// The same, and also raises the error of any node whose result nobody has, as PyTorch would have by now.
  void flush_and_check() { flush(tape_.size()); }
  /// For a loop's back edge: cuts a long tape there, so that its chunks repeat and share a plan.
  void flush_if_long();
  /// Grows with all that is recorded, until the next flush.
  size_t length() const { return tape_.size() + changes_.size(); }

  /// To be called before anything that the module holds between calls is changed.
  void begin_state_write() const;
  /// The same before a value is stored there. Errors that the tape may hold are raised first, as in PyTorch.
  void begin_state_store();
  /// The same before numbers are drawn from `generator`.
  void begin_draw();
  /// The same before a change to what the state consists of, such as a list's length or a tensor's shape.
  void note_restructuring();
  /// If what is pending is lost, `undo` runs, the latest first. It must not throw.
  void undo_on_loss(std::function<void()> undo);
  /// Whether the tape holds a change to the state.
  bool has_changes() const { return last_change_ != kNoChange; }
  /// Drops what is pending. Each storage keeps its last computed contents, and stores are undone.
  void discard() noexcept;

 private:
  friend class Storage;

  static constexpr int32_t kNoChange = -1;
  /// What is likely to read the results of a flush, apart from the state.
  enum class Reader : uint8_t { Host, Tape };

  /// A change to the state that waits for the next flush: a write to `storage`, or else what `undo` takes back.
  struct Change {
    int32_t position;  // The tape's size when it was made.
    std::shared_ptr<Storage> storage;
    int32_t previous_node;  // Negative for the storage's buffer.
    std::function<void()> undo;
  };
  /// A node's only element, if that is known.
  struct Number {
    double value;
    bool follows_data;  // Whether it comes from an element of a variable.
  };

  int32_t node_of(const Storage& storage);
  int32_t append(PrimitiveBytes primitive, const TensorType& type, std::span<const Tensor> operands);
  Number number_in(const Tensor& x);
  Number number_from(PrimitiveBytes primitive, DType dtype, std::span<const Tensor> operands);
  void take_blank_pages(Storage& storage);
  int32_t node_after_write(const Tensor& target, Tensor source);
  std::optional<int32_t> scatter_in_storage(const Tensor& target, const Tensor& source);
  void copy_for_savers(const std::shared_ptr<Storage>& storage);
  void assign(Storage& storage, int32_t node);
  void forget(Storage& storage);
  void clear_tape();

  // In flush.cpp.
  void flush(int32_t checked_end, Reader reader = Reader::Host);
  void add_unread_fallibles(std::vector<int32_t>& outputs, int32_t checked_end) const;
  void compute(std::span<const int32_t> outputs, Journal* journal, Reader reader);
  void keep_changes_before_failure();
  void undo_changes_after(int32_t position) noexcept;

  Evaluator& evaluator_;
  Access access_ = Access::Exclusive;
  bool has_restructured_ = false;
  Tape tape_;
  InputTable inputs_;
  std::vector<Storage*> owners_;  // For each node, the live storage whose latest version it is, if any.
  std::vector<Number> numbers_;
  std::vector<int32_t> fallibles_;
  std::vector<Change> changes_;
  int32_t last_change_ = kNoChange;
  std::optional<size_t> fallibles_at_draw_;  // When the generator was last saved.
  Journal journal_;
  std::vector<int32_t> scratch_nodes_;
  std::optional<Charge> tape_charge_;  // Of a long tape.
};

}  // namespace penlight::impl
