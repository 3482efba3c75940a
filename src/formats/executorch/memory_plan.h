#pragma once

#include <cstdint>
#include <vector>

#include "formats/executorch/method.h"

// Penlight plans memory itself, but a file's own plan also carries meaning that no step states. A static view is only
// a second tensor on the same bytes, and a buffer that the model changes is a tensor whose bytes nothing else takes.

namespace penlight::impl::executorch {

/// What an entry of a method's table stands for.
struct Role {
  enum class Kind : uint8_t {
    Fixed,     // A constant, or a list.
    Variable,  // An input, or something that a step assigns.
    View,      // `base` under other sizes.
    State,     // It keeps its contents between calls.
    Unset,     // A tensor that nothing gives a value.
  };

  Kind kind = Kind::Fixed;
  /// Of a view. Also of a variable that lies on a state's bytes, so that assigning it changes that state.
  int32_t base = -1;
  bool is_read = false;
  /// Whether it is written in place under any of its names. It then can't share a storage with other values.
  bool is_changed = false;
  /// Whether `copy_` only gives it a value, as it does for the carry of a `scan`.
  bool is_assigned_by_copy = false;
};

/// One for each entry.
std::vector<Role> find_roles(const Method& method);

}  // namespace penlight::impl::executorch
