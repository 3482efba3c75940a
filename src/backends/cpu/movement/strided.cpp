#include "backends/cpu/movement/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace penlight::impl::cpu {
namespace {

template <size_t kSize>
void copy_elements(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  int64_t i = 0;
  if (from_stride == 0 && to_stride == 1) {
    constexpr int64_t kBatch = 32 / kSize;
    std::array<std::byte, kBatch * kSize> repeated;
    for (int64_t j = 0; j < kBatch; ++j) std::memcpy(&repeated[j * kSize], from, kSize);
    for (; i + kBatch <= count; i += kBatch) std::memcpy(to + i * kSize, repeated.data(), repeated.size());
  }
#pragma GCC unroll 4
  for (; i < count; ++i) std::memcpy(to + i * to_stride * kSize, from + i * from_stride * kSize, kSize);
}

// Four rows at once, of which each takes one of four adjacent 32-bit elements in every step of `from_stride`.
void transpose_four(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  using Four = uint32_t __attribute__((vector_size(16)));
  constexpr int64_t kSize = sizeof(uint32_t);
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const auto load = [&](int64_t j) {
      Four four;
      std::memcpy(&four, from + (i + j) * from_stride * kSize, sizeof(four));
      return four;
    };
    const auto store = [&](int64_t row, Four four) {
      std::memcpy(to + (row * to_stride + i) * kSize, &four, sizeof(four));
    };
    const Four early_low = __builtin_shufflevector(load(0), load(1), 0, 4, 1, 5);
    const Four early_high = __builtin_shufflevector(load(0), load(1), 2, 6, 3, 7);
    const Four late_low = __builtin_shufflevector(load(2), load(3), 0, 4, 1, 5);
    const Four late_high = __builtin_shufflevector(load(2), load(3), 2, 6, 3, 7);
    store(0, __builtin_shufflevector(early_low, late_low, 0, 1, 4, 5));
    store(1, __builtin_shufflevector(early_low, late_low, 2, 3, 6, 7));
    store(2, __builtin_shufflevector(early_high, late_high, 0, 1, 4, 5));
    store(3, __builtin_shufflevector(early_high, late_high, 2, 3, 6, 7));
  }
  for (; i < count; ++i) copy_elements<kSize>(from + i * from_stride * kSize, 1, to + i * kSize, to_stride, 4);
}

// The same for eight rows of bytes.
void transpose_eight(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count) {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  using Halves = uint64_t __attribute__((vector_size(16)));
  const auto low = [](Bytes a, Bytes b) {
    return __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  };
  const auto high = [](Bytes a, Bytes b) {
    return __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  };
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const auto load = [&](int64_t j) {
      uint64_t eight = 0;
      std::memcpy(&eight, from + (i + j) * from_stride, sizeof(eight));
      return reinterpret_cast<Bytes>(Halves{eight, 0});
    };
    const std::array<Bytes, 4> pairs = {low(load(0), load(4)), low(load(1), load(5)), low(load(2), load(6)),
                                        low(load(3), load(7))};
    const std::array<Bytes, 4> fours = {low(pairs[0], pairs[2]), high(pairs[0], pairs[2]), low(pairs[1], pairs[3]),
                                        high(pairs[1], pairs[3])};
    const auto store = [&](int64_t row, Bytes two_rows) {
      const auto halves = reinterpret_cast<Halves>(two_rows);
      const std::array<uint64_t, 2> rows = {halves[0], halves[1]};
      std::memcpy(to + row * to_stride + i, rows.data(), sizeof(uint64_t));
      std::memcpy(to + (row + 1) * to_stride + i, &rows[1], sizeof(uint64_t));
    };
    store(0, low(fours[0], fours[2]));
    store(2, high(fours[0], fours[2]));
    store(4, low(fours[1], fours[3]));
    store(6, high(fours[1], fours[3]));
  }
  for (; i < count; ++i) copy_elements<1>(from + i * from_stride, 1, to + i, to_stride, 8);
}

// Between a few planes that lie `plane` apart and their elements side by side, as of a picture's colours.
template <size_t kSize, int kPlanes, bool kToPlanes>
void interleave(const std::byte* from, std::byte* to, int64_t plane, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 4
    for (int k = 0; k < kPlanes; ++k) {
      const int64_t apart = k * plane + i;
      const int64_t together = i * kPlanes + k;
      std::memcpy(to + (kToPlanes ? apart : together) * kSize, from + (kToPlanes ? together : apart) * kSize, kSize);
    }
  }
}

template <bool kToPlanes>
auto interleaver(size_t size, int64_t planes) {
  const auto of_size = size == 1 ? std::array{interleave<1, 2, kToPlanes>, interleave<1, 3, kToPlanes>}
                                 : std::array{interleave<4, 2, kToPlanes>, interleave<4, 3, kToPlanes>};
  return (size == 1 || size == 4) && (planes == 2 || planes == 3) ? of_size[planes - 2] : nullptr;
}

}  // namespace

void copy_run(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride, int64_t count,
              size_t element_size) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * element_size);
    return;
  }
  switch (element_size) {
    case 1: return copy_elements<1>(from, from_stride, to, to_stride, count);
    case 2: return copy_elements<2>(from, from_stride, to, to_stride, count);
    case 4: return copy_elements<4>(from, from_stride, to, to_stride, count);
    case 8: return copy_elements<8>(from, from_stride, to, to_stride, count);
    default: return copy_elements<16>(from, from_stride, to, to_stride, count);
  }
}

void gather_range(const std::byte* from, const View& view, int64_t first, int64_t count, size_t element_size,
                  std::byte* to) {
  const int last = view.rank() - 1;
  Dims index = view.sizes;
  int64_t offset = 0;
  for (int dim = last; dim >= 0; --dim) {
    index[dim] = first % view.sizes[dim];
    first /= view.sizes[dim];
    offset += index[dim] * view.strides[dim];
  }
  while (count > 0) {
    const int64_t run = std::min(count, view.sizes[last] - index[last]);
    copy_run(from + offset * element_size, view.strides[last], to, 1, run, element_size);
    to += run * element_size;
    count -= run;
    for (int dim = last; dim > 0; --dim) {
      offset += view.strides[dim - 1] - index[dim] * view.strides[dim];
      index[dim] = 0;
      if (++index[dim - 1] < view.sizes[dim - 1]) break;
    }
  }
}

StridedCopy::StridedCopy(const Dims& sizes, const Dims& from_strides, const Dims& to_strides, size_t element_size)
    : element_size_(element_size) {
  if (numel(sizes) == 0) return;
  const Dims order = View{sizes, to_strides}.memory_order();
  sizes_ = sizes.permuted(order);
  from_strides_ = from_strides.permuted(order);
  to_strides_ = to_strides.permuted(order);
  coalesce(sizes_, {&from_strides_, &to_strides_});

  // A pair that stays together, such as a complex number, is one element.
  const auto are_pairs = [](const Dims& strides) {
    return strides.back() == 1 &&
           std::all_of(strides.begin(), strides.end() - 1, [](int64_t stride) { return stride % 2 == 0; });
  };
  if (sizes_.size() > 1 && sizes_.back() == 2 && element_size <= 8 && are_pairs(from_strides_) &&
      are_pairs(to_strides_)) {
    take_axis(sizes_.size() - 1);
    for (Dims* strides : {&from_strides_, &to_strides_}) {
      for (int64_t& stride : *strides) stride /= 2;
    }
    element_size_ *= 2;
  }

  // Columns run along the target. If the source runs another way, that is the rows, and blocks are squares whose lines
  // stay in the cache on both sides.
  if (!sizes_.empty()) columns_ = take_axis(sizes_.size() - 1);
  int row_dim = sizes_.size() - 1;
  bool transposes = false;
  for (int dim = 0; dim < sizes_.size(); ++dim) {
    if (from_strides_[dim] == 0 || from_strides_[dim] >= (transposes ? from_strides_[row_dim] : columns_.from))
      continue;
    row_dim = dim;
    transposes = true;
  }
  if (row_dim >= 0) rows_ = take_axis(row_dim);
  constexpr int64_t kShortRun = 8;
  if (columns_.size < kShortRun && rows_.size > columns_.size) std::swap(rows_, columns_);

  constexpr int64_t kBlock = 4096;
  constexpr int64_t kSide = 32;
  const bool is_strided = columns_.from > 1 || columns_.to > 1;
  block_columns_ = std::min(columns_.size, is_strided ? kSide * kSide / std::min(rows_.size, kSide) : kBlock);
  block_rows_ = std::min(rows_.size, kBlock / block_columns_);
  planes_ = numel(sizes_);
  row_blocks_ = ceil_div(rows_.size, block_rows_);
  column_blocks_ = ceil_div(columns_.size, block_columns_);
}

StridedCopy::Axis StridedCopy::take_axis(int dim) {
  const Axis axis{sizes_[dim], from_strides_[dim], to_strides_[dim]};
  for (Dims* dims : {&sizes_, &from_strides_, &to_strides_}) dims->erase(dim);
  return axis;
}

void StridedCopy::run(const std::byte* from, std::byte* to, int64_t first_piece, int64_t end_piece) const {
  for (int64_t piece = first_piece; piece < end_piece; ++piece) {
    const int64_t plane = piece / column_blocks_ / row_blocks_;
    const int64_t first_row = piece / column_blocks_ % row_blocks_ * block_rows_;
    const int64_t column = piece % column_blocks_ * block_columns_;
    const int64_t source = offset_at(sizes_, from_strides_, plane) + column * columns_.from;
    const int64_t target = offset_at(sizes_, to_strides_, plane) + column * columns_.to;
    const int64_t count = std::min(block_columns_, columns_.size - column);
    const int64_t end_row = std::min(first_row + block_rows_, rows_.size);
    int64_t row = first_row;
    const bool to_planes = rows_.from == 1 && columns_.from == rows_.size && columns_.to == 1;
    const bool from_planes = rows_.to == 1 && columns_.to == rows_.size && columns_.from == 1;
    const auto mix =
        to_planes ? interleaver<true>(element_size_, rows_.size) : interleaver<false>(element_size_, rows_.size);
    if (mix != nullptr && (to_planes || from_planes) && row_blocks_ == 1) {
      mix(from + source * element_size_, to + target * element_size_, to_planes ? rows_.to : rows_.from, count);
      continue;
    }
    for (; element_size_ == 1 && rows_.from == 1 && columns_.to == 1 && row + 8 <= end_row; row += 8)
      transpose_eight(from + source + row, columns_.from, to + target + row * rows_.to, rows_.to, count);
    for (; element_size_ == sizeof(uint32_t) && rows_.from == 1 && columns_.to == 1 && row + 4 <= end_row; row += 4) {
      transpose_four(from + (source + row) * element_size_, columns_.from,
                     to + (target + row * rows_.to) * element_size_, rows_.to, count);
    }
    for (; row < end_row; ++row) {
      copy_run(from + (source + row * rows_.from) * element_size_, columns_.from,
               to + (target + row * rows_.to) * element_size_, columns_.to, count, element_size_);
    }
  }
}

}  // namespace penlight::impl::cpu
