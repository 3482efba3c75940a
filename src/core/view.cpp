#include "core/view.h"

#include <algorithm>

namespace penlight::impl {

View View::contiguous(const Dims& sizes) {
  View view{sizes, sizes};
  int64_t stride = 1;
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    view.strides[dim] = stride;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(sizes[dim], 1), &stride) || stride > kMaxElements)
      impl::numel(sizes);  // It throws.
  }
  return view;
}

View View::dense(const Dims& sizes, const Dims& order) {
  return contiguous(sizes.permuted(order)).permuted(inverse(order));
}

int64_t View::extent() const {
  int64_t last = 0;
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] == 0) return 0;
    last += (sizes[dim] - 1) * strides[dim];
  }
  return last + 1;
}

bool View::fits_in(int64_t length) const {
  if (strides.size() != rank() || offset < 0 || offset > kMaxElements) return false;
  if (std::ranges::any_of(strides, [](int64_t stride) { return stride < 0 || stride > kMaxElements; })) return false;
  if (impl::numel(sizes) == 0) return true;
  int64_t last = offset;
  for (int dim = 0; dim < rank(); ++dim) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach) || reach >= length) return false;
    last += reach;
  }
  return last < length;
}

bool View::is_contiguous() const {
  int64_t expected = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    if (sizes[dim] != 1 && strides[dim] != expected) return numel() == 0;
    expected *= sizes[dim];
  }
  return true;
}

bool View::is_dense_in(const Dims& order) const { return permuted(order).is_contiguous(); }

bool View::is_broadcast() const {
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1 && strides[dim] == 0) return true;
  }
  return false;
}

bool View::may_overlap() const {
  if (numel() == 0) return false;
  const View ordered = permuted(memory_order());
  int64_t reach = 0;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    if (ordered.sizes[dim] > 1 && ordered.strides[dim] <= reach) return true;
    reach += (ordered.sizes[dim] - 1) * ordered.strides[dim];
  }
  return false;
}

Dims View::memory_order() const {
  Dims places;
  for (int dim = 0; dim < rank(); ++dim) {
    if (sizes[dim] > 1 && strides[dim] != 0) places.push_back(dim);
  }
  Dims order = Dims::iota(rank());
  for (int i = 1; i < places.size(); ++i) {
    for (int j = i; j > 0 && strides[order[places[j - 1]]] < strides[order[places[j]]]; --j) {
      std::swap(order[places[j - 1]], order[places[j]]);
    }
  }
  return order;
}

View View::broadcast_to(const Dims& target) const {
  const int lead = target.size() - rank();
  require(lead >= 0, "the shape {} does not broadcast to {}, which has fewer dimensions", sizes, target);
  View view{target, Dims::filled(target.size(), 0), offset};
  for (int dim = 0; dim < rank(); ++dim) {
    require(sizes[dim] == target[lead + dim] || sizes[dim] == 1, "the shape {} does not broadcast to {}", sizes,
            target);
    if (sizes[dim] == target[lead + dim]) view.strides[lead + dim] = strides[dim];
  }
  return view;
}

std::optional<View> View::reshaped(const Dims& target) const {
  View view = contiguous(target);
  view.offset = offset;
  if (is_contiguous()) return view;

  // Walks both shapes from the inside, handing each evenly strided run of old dimensions to the new ones.
  int dim = rank();
  int64_t left = 1;
  int64_t stride = 1;
  for (int to = target.size() - 1; to >= 0; --to) {
    while (left % target[to] != 0) {
      --dim;
      if (sizes[dim] == 1) continue;
      if (left == 1) stride = strides[dim];
      if (strides[dim] != stride * left) return std::nullopt;
      left *= sizes[dim];
    }
    view.strides[to] = stride;
    stride *= target[to];
    left /= target[to];
  }
  return view;
}

void coalesce(Dims& sizes, std::initializer_list<Dims*> strides) {
  for (int dim = sizes.size() - 1; dim >= 0; --dim) {
    const bool merges = dim + 1 < sizes.size() && std::ranges::all_of(strides, [&](const Dims* each) {
                          return (*each)[dim] == (*each)[dim + 1] * sizes[dim + 1];
                        });
    if (!merges && sizes[dim] != 1) continue;
    if (merges) sizes[dim + 1] *= sizes[dim];
    sizes.erase(dim);
    for (Dims* each : strides) each->erase(dim);
  }
}

View coalesced(View view) {
  coalesce(view.sizes, {&view.strides});
  return view.rank() > 0 ? view : View{{1}, {1}, view.offset};
}

Dims channels_last_order(int rank) {
  Dims order = Dims::iota(rank);
  order.erase(1);
  order.push_back(1);
  return order;
}

}  // namespace penlight::impl
