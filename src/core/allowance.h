#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "core/charge.h"
#include "penlight/error.h"
#include "penlight/limits.h"

namespace penlight::impl {

/// One module's limits, and the memory that is charged to it. It lives until its owner and every Charge have let go.
class Allowance {
 public:
  struct Release {
    void operator()(Allowance* allowance) const { allowance->give_back(0); }
  };
  using Owner = std::unique_ptr<Allowance, Release>;

  /// While it lives, this thread works for the allowance's module.
  class Scope {
   public:
    explicit Scope(Allowance& allowance);
    /// For no module.
    Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Allowance* previous_;
  };

  /// Throws if a limit is out of its range.
  static Owner make(const Limits& limits);

  const Limits& limits() const { return limits_; }
  /// These raise the default limit on memory, which follows the size of the model's files and of its largest input.
  void allow_for_file(uint64_t bytes);
  static void allow_for_input(uint64_t bytes);

 private:
  friend class Charge;
  friend void require_room(uint64_t bytes);
  friend uint64_t memory_limit();

  explicit Allowance(const Limits& limits);

  void raise_default(uint64_t input_bytes);
  void require_room(uint64_t bytes) const;
  void give_back(uint64_t bytes);

  Limits limits_;
  uint64_t file_bytes_ = 0;
  std::atomic<uint64_t> most_;
  /// Each holder adds 1 to its bytes, so this one number also counts references.
  std::atomic<uint64_t> used_ = 1;
};

/// Those of the module that this thread works for, or else the defaults.
const Limits& limits();
/// The most bytes that one tensor could get, with the default worked out.
uint64_t memory_limit();

/// Fails with a hint that names the member of Limits.
[[noreturn]] void fail_at_limit(ErrorCode code, std::string_view limit, std::string_view cause);

/// For a `catch` that takes an error to be a flaw of the file's, and goes on. A lack of memory or time is none.
void rethrow_if_shortage(const Error& error);

/// For each step of a recursive walk. `subject` is such as "a type is". The walk can be cancelled here too, since
/// shared parts can make it exponentially long.
void check_nesting(int64_t depth, std::string_view subject, ErrorCode code = ErrorCode::InvalidArgument);

}  // namespace penlight::impl
