#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "core/error.h"
#include "core/limits.h"

namespace penlight::impl {

/// One integer for each dimension of a tensor: sizes, strides or a permutation. It never allocates.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values) {
    for (const int64_t value : values) push_back(value);
  }
  static Dims filled(int64_t count, int64_t value);
  /// 0, 1, ..., count - 1.
  static Dims iota(int64_t count);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t i) { return values_[i]; }
  int64_t operator[](int64_t i) const { return values_[i]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t* begin() { return values_.data(); }
  int64_t* end() { return values_.data() + size_; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }

  void push_back(int64_t value) {
    require(size_ < kMaxRank, "a tensor can have at most {} dimensions", kMaxRank);
    values_[size_++] = value;
  }
  void pop_back() { --size_; }
  void insert(int64_t position, int64_t value);
  void erase(int64_t position);

  /// The values from `first` up to, but without, `last`.
  Dims slice(int64_t first, int64_t last) const { return Dims(std::span(begin() + first, begin() + last)); }
  /// `result[i] = (*this)[order[i]]`.
  Dims permuted(const Dims& order) const;

  friend bool operator==(const Dims& a, const Dims& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  std::array<int64_t, kMaxRank> values_{};
  int size_ = 0;
};

Dims concat(Dims head, const Dims& tail);

/// The permutation that undoes `order`.
Dims inverse(const Dims& order);

/// The product of `sizes`. Throws if one is negative, or if there would be more than kMaxElements.
int64_t numel(const Dims& sizes);

/// The shape that `a` and `b` broadcast to. Throws if there is none.
Dims broadcast_shapes(const Dims& a, const Dims& b);

/// A dimension's index from 0, given one that may count from the end. As in PyTorch, rank 0 takes 0 and -1.
int wrap_dim(int64_t dim, int rank);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// Such as "[1,3,224,224]".
std::string to_string(const Dims& dims);

}  // namespace penlight::impl

template <>
struct fmt::formatter<penlight::impl::Dims> : penlight::impl::FormatWithToString {};
