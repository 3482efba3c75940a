#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cpu/compile.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// Every dtype is sorted as integer keys, and the position breaks ties, which makes any sort stable.
struct Keyed {
  int64_t key;
  int64_t position;

  friend bool operator<(const Keyed& a, const Keyed& b) {
    return a.key != b.key ? a.key < b.key : a.position < b.position;
  }
};

// The same in one word, for a key and a position of 32 bits each.
using Packed = uint64_t;
constexpr int64_t kLongestPackedRow = std::numeric_limits<uint32_t>::max();

constexpr bool kPacksKeys = is_selected("add_sorting") || is_selected("add_sets") || is_selected("add_detection");

// The bits of a magnitude rise with it, and both zeros get the key 0.
template <class T>
auto key_of(T value) {
  using Key = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  if constexpr (std::is_integral_v<T>) {
    return value;
  } else {
    const auto magnitude = std::bit_cast<Key>(std::abs(value));
    const Key sign = std::bit_cast<Key>(value) >> (8 * sizeof(Key) - 1);
    return std::isnan(value) ? std::numeric_limits<Key>::max() : (magnitude ^ sign) - sign;
  }
}

// By each byte of the keys, from the lowest. Returns where they end up.
Packed* sort_by_bytes(Packed* keys, Packed* spare, int64_t length) {
  std::array<std::array<uint32_t, 256>, 4> counts{};
  const auto byte_of = [](Packed key, size_t byte) { return key >> (32 + 8 * byte) & 0xff; };
  for (int64_t i = 0; i < length; ++i) {
    for (size_t byte = 0; byte < counts.size(); ++byte) ++counts[byte][byte_of(keys[i], byte)];
  }
  for (size_t byte = 0; byte < counts.size(); ++byte) {
    std::array<uint32_t, 256>& places = counts[byte];
    if (places[byte_of(keys[0], byte)] == length) continue;
    uint32_t start = 0;
    for (uint32_t& place : places) start += std::exchange(place, start);
    for (int64_t i = 0; i < length; ++i) spare[places[byte_of(keys[i], byte)]++] = keys[i];
    std::swap(keys, spare);
  }
  return keys;
}

class RowSorter {
 public:
  RowSorter(const ArgSort& sort, int64_t length, const Simd& simd)
      : simd_(simd), length_(length), count_(sort.count), is_descending_(sort.descending != 0) {}

  // `memory` has room for the row's keys.
  template <class T>
  void run(const std::byte* start, Keyed* memory, int64_t* out) const {
    const auto* row = reinterpret_cast<const T*>(start);
    if constexpr (std::is_same_v<T, float>) {
      if (count_ == 1 && is_descending_) return find_largest(row, out);
    }
    if constexpr (kPacksKeys && !std::is_same_v<T, double>) {
      int64_t least = std::numeric_limits<int32_t>::min();
      bool fits = length_ <= kLongestPackedRow;
      if constexpr (std::is_integral_v<T>) {
        const auto [low, high] = std::ranges::minmax(std::span(row, length_));
        least = low;
        fits = fits && static_cast<uint64_t>(high) - static_cast<uint64_t>(low) <= kLongestPackedRow;
      }
      const uint32_t flip = is_descending_ ? ~0U : 0;
      const auto packed = [=](int64_t i) {
        return Packed{static_cast<uint32_t>(key_of(row[i]) - least) ^ flip} << 32 | i;
      };
      if (fits) return choose_packed(packed, reinterpret_cast<Packed*>(memory), out);
    }
    for (int64_t i = 0; i < length_; ++i) memory[i] = {is_descending_ ? ~key_of(row[i]) : key_of(row[i]), i};
    if (count_ < length_) std::nth_element(memory, memory + count_, memory + length_);
    std::sort(memory, memory + count_);
    for (int64_t i = 0; i < count_; ++i) out[i] = memory[i].position;
  }

 private:
  void find_largest(const float* row, int64_t* out) const {
    // The largest of each stretch is found in vectors, so only one stretch has to be searched.
    constexpr int64_t kStretch = 256;
    int64_t best = 0;
    float largest = 0;
    for (int64_t at = 0; at < length_ && !std::isnan(largest); at += kStretch) {
      const float found = simd_.floats.reduce_row(Reduction::Max, row + at, std::min(kStretch, length_ - at));
      if (at > 0 && found <= largest) continue;
      best = at;
      largest = found;
    }
    while (row[best] < largest || (std::isnan(largest) && !std::isnan(row[best]))) ++best;
    *out = best;
  }

  template <class Key>
  void choose_packed(const Key& key_at, Packed* keys, int64_t* out) const {
    int64_t held = 0;
    if (count_ > length_ / 16) {
      for (; held < length_; ++held) keys[held] = key_at(held);
    } else {
      // Few are wanted, so most can be passed over once the best so far are known.
      Packed bound = ~Packed{0};
      for (int64_t i = 0, room = std::min(2 * count_ + 8, length_); i < length_; ++i) {
        const Packed key = key_at(i);
        if (key > bound) continue;
        keys[held++] = key;
        if (held == room) bound = keep_best(keys, std::exchange(held, count_));
      }
    }
    write_positions(keys, held, out);
  }

  // Returns the worst of them.
  Packed keep_best(Packed* keys, int64_t held) const {
    std::nth_element(keys, keys + count_ - 1, keys + held);
    return keys[count_ - 1];
  }

  void write_positions(Packed* keys, int64_t held, int64_t* out) const {
    // Sorting by bytes leaves equal keys as they lie, so they must still be in the row's order.
    if (held == length_ && count_ > length_ / 16 && length_ >= 128) {
      keys = sort_by_bytes(keys, keys + length_, length_);
    } else {
      std::sort(keys, keys + held);
    }
    for (int64_t i = 0; i < count_; ++i) out[i] = static_cast<uint32_t>(keys[i]);
  }

  const Simd& simd_;
  int64_t length_;
  int64_t count_;
  bool is_descending_;
};

}  // namespace

Kernel compile(const ArgSort& sort, const Node& node, const Context& context) {
  const Operand& x = node.operands[0];
  const int64_t length = x.view.sizes.back();
  const size_t row_bytes = length * size_of(x.dtype);
  const auto run = with_number_type(x.dtype, []<class T>(T /*tag*/) { return &RowSorter::run<T>; });
  ScratchLayout scratch;
  const auto memory = scratch.add<Keyed>(length, context.threads());
  return {[=, &context, sorter = RowSorter(sort, length, context.simd),
           rows = node.numel() / sort.count](const KernelCall& call) {
            context.for_ranges(rows, 8 * length, [&](int64_t first, int64_t end, int thread) {
              for (int64_t row = first; row < end; ++row)
                (sorter.*run)(call.in(0) + row * row_bytes, memory.of(call, thread),
                              call.out<int64_t>() + row * sort.count);
            });
          },
          scratch.bytes()};
}

}  // namespace penlight::impl::cpu
