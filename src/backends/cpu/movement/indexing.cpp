#include <array>
#include <cmath>
#include <cstring>

#include "backends/cpu/compile.h"
#include "core/half.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// A selective build has the loops for single elements only if its models index.
constexpr bool kHasElementLoops =
    is_selected("add_indexing") || is_selected("add_subscripts") || is_selected("add_sampling");

// The loop that Gather and Scatter share. It walks the index, and with it a dense side (the result or the source) and
// an indexed side, whose position along the axis is what the index says.
class IndexedLoop {
 public:
  // Elements `count` from each offset, at these strides.
  struct Run {
    int64_t indexed;
    int64_t indexed_stride;
    int64_t dense;
    int64_t dense_stride;
    int64_t count;
  };

  IndexedLoop(const View& indexed, int64_t axis, const View& index, const Dims& dense_strides, const Dims& order)
      : axis_size_(indexed.sizes[axis]), axis_stride_(indexed.strides[axis]), sizes_(index.sizes.permuted(order)) {
    Dims others = indexed.strides;
    others[axis] = 0;
    strides_ = {others.permuted(order), index.strides.permuted(order), dense_strides.permuted(order)};
    coalesce(sizes_, {&strides_[kIndexed], &strides_[kIndex], &strides_[kDense]});
    if (sizes_.empty()) return;
    length_ = sizes_.back();
    sizes_.pop_back();
    for (size_t side = 0; side < strides_.size(); ++side) {
      steps_[side] = strides_[side].back();
      strides_[side].pop_back();
    }
  }

  int64_t rows() const { return length_ == 0 ? 0 : numel(sizes_); }
  int64_t row_length() const { return length_; }

  template <class Body>
  void visit(const int64_t* index, int64_t first_row, int64_t end_row, const Body& body) const {
    // Where the index is expanded along the row, the whole row is one run.
    const int64_t count = steps_[kIndex] == 0 ? length_ : 1;
    for (int64_t row = first_row; row < end_row; ++row) {
      const int64_t* positions = index + offset_at(sizes_, strides_[kIndex], row);
      const int64_t indexed = offset_at(sizes_, strides_[kIndexed], row);
      const int64_t dense = offset_at(sizes_, strides_[kDense], row);
      for (int64_t i = 0; i < length_; i += count) {
        const int64_t position = positions[i * steps_[kIndex]];
        if (position < 0 || position >= axis_size_) refuse(position);
        body(Run{indexed + i * steps_[kIndexed] + position * axis_stride_, steps_[kIndexed], dense + i * steps_[kDense],
                 steps_[kDense], count});
      }
    }
  }

  // The same where each element has its own index, with `body(indexed, dense)` for each.
  bool has_single_elements() const { return kHasElementLoops && (steps_[kIndex] != 0 || length_ == 1); }
  template <class Body>
  void visit_elements(const int64_t* index, int64_t first_row, int64_t end_row, const Body& body) const {
    // In locals, which the body's stores can't change.
    const auto [indexed_step, index_step, dense_step] = steps_;
    const auto size = static_cast<uint64_t>(axis_size_);
    const int64_t stride = axis_stride_;
    for (int64_t row = first_row; row < end_row; ++row) {
      const int64_t* position = index + offset_at(sizes_, strides_[kIndex], row);
      int64_t indexed = offset_at(sizes_, strides_[kIndexed], row);
      int64_t dense = offset_at(sizes_, strides_[kDense], row);
      if (indexed_step == 0 && index_step == 1 && stride == 1) {  // The usual case, in fewer instructions.
#pragma GCC unroll 4
        for (int64_t i = 0, length = length_; i < length; ++i) {
          if (static_cast<uint64_t>(position[i]) >= size) refuse(position[i]);
          body(indexed + position[i], dense + i * dense_step);
        }
        continue;
      }
      for (int64_t left = length_; left > 0;
           --left, position += index_step, indexed += indexed_step, dense += dense_step) {
        if (static_cast<uint64_t>(*position) >= size) refuse(*position);
        body(indexed + *position * stride, dense);
      }
    }
  }

 private:
  [[noreturn]] void refuse(int64_t position) const {
    fail(ErrorCode::InvalidArgument, "index {} is out of range for a dimension of size {}", position, axis_size_);
  }

  static constexpr size_t kIndexed = 0;
  static constexpr size_t kIndex = 1;
  static constexpr size_t kDense = 2;

  int64_t axis_size_;
  int64_t axis_stride_;
  Dims sizes_;
  std::array<Dims, 3> strides_;
  std::array<int64_t, 3> steps_{};
  int64_t length_ = 1;
};

template <class T>
void gather_elements(const IndexedLoop& loop, const KernelCall& call, int64_t first, int64_t end) {
  loop.visit_elements(
      call.in<int64_t>(1), first, end,
      [from = call.in<T>(0), to = call.out<T>()](int64_t indexed, int64_t dense) { to[dense] = from[indexed]; });
}

template <class T>
T combined(Scatter::Combine how, T old, T given) {
  // Unsigned, so that integers wrap around.
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (how == Scatter::Combine::Add) return static_cast<T>(static_cast<Ring>(old) + static_cast<Ring>(given));
  if (how == Scatter::Combine::Multiply) return static_cast<T>(static_cast<Ring>(old) * static_cast<Ring>(given));
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(given)) return given;
  }
  return (how == Scatter::Combine::Max ? given > old : given < old) ? given : old;
}

// These two only add.
Float16 combined(Scatter::Combine /*how*/, Float16 old, Float16 given) {
  return Float16::from(old.widened() + given.widened());
}
BFloat16 combined(Scatter::Combine /*how*/, BFloat16 old, BFloat16 given) {
  return BFloat16::from(old.widened() + given.widened());
}

template <class T>
void combine_runs(Scatter::Combine how, const IndexedLoop& loop, const KernelCall& call, std::byte* result,
                  const Simd& simd) {
  const T* from = call.in<T>(2);
  auto* to = reinterpret_cast<T*>(result);
  if ((std::is_same_v<T, float> || std::is_same_v<T, int64_t>)&&how == Scatter::Combine::Add &&
      loop.has_single_elements()) {
    return loop.visit_elements(call.in<int64_t>(1), 0, loop.rows(), [=](int64_t indexed, int64_t dense) {
      to[indexed] = combined(Scatter::Combine::Add, to[indexed], from[dense]);
    });
  }
  const ElementLoop add =
      std::is_same_v<T, float> && how == Scatter::Combine::Add ? simd.float_loop(ElementOp::Add) : nullptr;
  loop.visit(call.in<int64_t>(1), 0, loop.rows(), [&](const IndexedLoop::Run& run) {
    if (add != nullptr && run.count >= 8 && run.indexed_stride == 1 && run.dense_stride == 1)
      return add(to + run.indexed, from + run.dense, nullptr, to + run.indexed, run.count);
    for (int64_t i = 0; i < run.count; ++i) {
      T& element = to[run.indexed + i * run.indexed_stride];
      element = combined(how, element, from[run.dense + i * run.dense_stride]);
    }
  });
}

// Narrow integers only add, which their sign makes no difference to.
auto combiner_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::Float16 ? &combine_runs<Float16> : &combine_runs<BFloat16>;
  if (size_of(dtype) == 1) return &combine_runs<uint8_t>;
  if (size_of(dtype) == 2) return &combine_runs<uint16_t>;
  if (size_of(dtype) == 4 && is_integer(dtype)) return &combine_runs<uint32_t>;
  return with_number_type(dtype, []<class T>(T /*tag*/) { return &combine_runs<T>; });
}

void save_runs(const IndexedLoop& loop, const KernelCall& call, std::byte* result, size_t size) {
  loop.visit(call.in<int64_t>(1), 0, loop.rows(), [&](const IndexedLoop::Run& run) {
    const int64_t adjacent = run.indexed_stride == 1 ? run.count : 1;
    for (int64_t i = 0; i < run.count; i += adjacent)
      call.journal->save(result + (run.indexed + i * run.indexed_stride) * size, adjacent * size);
  });
}

}  // namespace

Kernel compile(const Gather& gather, const Node& node, const Context& context) {
  const IndexedLoop loop(node.operands[0].view, gather.axis, node.operands[1].view, node.strides,
                         node.memory_view().memory_order());
  return {[loop, &context, size = size_of(node.type.dtype)](const KernelCall& call) {
    const std::byte* from = call.in(0);
    context.for_ranges(loop.rows(), loop.row_length(), [&](int64_t first, int64_t end, int /*thread*/) {
      if (loop.has_single_elements() && size == 4) return gather_elements<uint32_t>(loop, call, first, end);
      if (loop.has_single_elements() && size == 8) return gather_elements<uint64_t>(loop, call, first, end);
      loop.visit(call.in<int64_t>(1), first, end, [&](const IndexedLoop::Run& run) {
        copy_run(from + run.indexed * size, run.indexed_stride, call.result + run.dense * size, run.dense_stride,
                 run.count, size);
      });
    });
  }};
}

Kernel compile(const Scatter& scatter, const Node& node, const Context& context) {
  const size_t size = size_of(node.type.dtype);
  const bool updates = scatter.updates_storage != 0;
  const View& x = node.operands[0].view;
  const View target = updates ? x : node.memory_view();
  const StridedCopy copy(x.sizes, x.strides, target.strides, size);
  const IndexedLoop loop(target, scatter.axis, node.operands[1].view, node.operands[2].view.strides,
                         Dims::iota(x.rank()));
  const Scatter::Combine how = scatter.combine;
  const auto combine = how == Scatter::Combine::Replace ? nullptr : combiner_of(node.type.dtype);
  // On one thread, since indices may repeat.
  return {[=, &context, bytes = node.byte_size()](const KernelCall& call) {
    const KernelCall::Source& old = call.sources[0];
    if (!updates) context.copy(copy, call.in(0), call.result);
    if (updates && call.result != old.start) std::memcpy(call.result, old.start, bytes);
    std::byte* result = call.result + (updates ? old.offset : 0);
    if (call.journal != nullptr) save_runs(loop, call, result, size);
    if (combine == nullptr && size == 4 && loop.has_single_elements()) {
      return loop.visit_elements(call.in<int64_t>(1), 0, loop.rows(),
                                 [=, from = call.in(2)](int64_t indexed, int64_t dense) {
                                   std::memcpy(result + 4 * indexed, from + 4 * dense, 4);
                                 });
    }
    if (combine != nullptr) return combine(how, loop, call, result, context.simd);
    loop.visit(call.in<int64_t>(1), 0, loop.rows(), [&](const IndexedLoop::Run& run) {
      copy_run(call.in(2) + run.dense * size, run.dense_stride, result + run.indexed * size, run.indexed_stride,
               run.count, size);
    });
  }};
}

}  // namespace penlight::impl::cpu
