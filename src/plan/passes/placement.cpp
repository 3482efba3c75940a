#include "plan/passes/placement.h"

namespace penlight::impl {

Placement::Placement(const View& logical, const View& memory) {
  for (const int64_t dim : logical.memory_order()) {
    const int64_t size = logical.sizes[dim];
    if (size <= 1) continue;
    if (!sizes_.empty() && memory_.back() == memory.strides[dim] * size) {
      sizes_.back() *= size;
    } else {
      sizes_.push_back(size);
      logical_.push_back(0);
      memory_.push_back(0);
    }
    logical_.back() = logical.strides[dim];
    memory_.back() = memory.strides[dim];
  }
}

// Strides can express the view in memory as long as no step of it carries from one digit into the next.
std::optional<View> Placement::translate(View view) const {
  if (view.numel() == 0) return View::contiguous(view.sizes);
  Dims reach = Dims::filled(sizes_.size(), 0);
  const auto in_memory = [&](int64_t distance, int64_t repeats) {
    int64_t result = 0;
    for (int digit = 0; digit < sizes_.size(); ++digit) {
      const int64_t steps = distance / logical_[digit];
      distance %= logical_[digit];
      reach[digit] += steps * repeats;
      result += steps * memory_[digit];
    }
    return result;
  };
  view.offset = in_memory(view.offset, 1);
  for (int dim = 0; dim < view.rank(); ++dim) {
    view.strides[dim] = view.sizes[dim] == 1 ? 0 : in_memory(view.strides[dim], view.sizes[dim] - 1);
  }
  for (int digit = 0; digit < sizes_.size(); ++digit) {
    if (reach[digit] >= sizes_[digit]) return std::nullopt;
  }
  return view;
}

}  // namespace penlight::impl
