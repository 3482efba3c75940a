#pragma once

#include <cstdint>
#include <string_view>

#include "penlight/export.h"

namespace penlight {

/// What a model may ask of the app's process. Past a limit, the load or the call fails with an error that names it.
/// Later releases may add members at the end, so set and read them by name.
struct Limits {
  /// For all that the module allocates: packed weights, state, and the tensors, lists and strings of its calls. A
  /// mapped file, a GPU's memory and the results that the app holds don't count. 0 means 768 MiB, and 1,024 times
  /// the size of the model's files and of its largest argument so far, but at most three quarters of the machine's
  /// memory.
  std::int64_t memory_bytes = 0;
  /// For the load, and for each call. 0 means none.
  std::int64_t milliseconds = 0;
  /// The loop steps and calls of the code that a file runs while it loads.
  std::int64_t load_steps = 10'000'000;
  /// Of one compressed entry of a zip archive.
  std::int64_t inflated_bytes = std::int64_t{1} << 31;
  /// Of values, types and code. The default needs 512 KB of stack, and more needs more in proportion.
  std::int64_t nesting = 200;
  /// The model's functions in progress at once, which take no stack.
  std::int64_t call_depth = 1000;
  /// The dimensions of a tensor that an operator returns. It can only be lowered.
  std::int64_t rank = 12;

  /// Sets the member of that name. Throws if there is none, or if the value is out of its range.
  PENLIGHT_API void set(std::string_view name, std::int64_t value);
};

}  // namespace penlight
