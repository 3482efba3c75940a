#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <ostream>
#include <vector>

#include "penlight/libtorch/error.h"

namespace penlight {
namespace libtorch {

/// A view of elements that something else owns.
template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  ArrayRef() = default;
  ArrayRef(const T& element) : data_(&element), size_(1) {}
  ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  ArrayRef(const std::vector<T>& elements) : data_(elements.data()), size_(elements.size()) {}
  ArrayRef(const std::initializer_list<T>& elements) : data_(std::begin(elements)), size_(elements.size()) {}
  template <size_t N>
  ArrayRef(const std::array<T, N>& elements) : data_(elements.data()), size_(N) {}
  template <size_t N>
  ArrayRef(const T (&elements)[N]) : data_(elements), size_(N) {}

  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  const T& at(size_t index) const { return data_[detail::checked_index(index, size_)]; }
  const T& operator[](size_t index) const { return at(index); }
  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }

  friend bool operator==(ArrayRef a, ArrayRef b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }
  friend bool operator!=(ArrayRef a, ArrayRef b) { return !(a == b); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

inline std::ostream& operator<<(std::ostream& out, IntArrayRef numbers) {
  out << '[';
  for (size_t i = 0; i < numbers.size(); ++i) out << (i == 0 ? "" : ", ") << numbers[i];
  return out << ']';
}

}  // namespace libtorch
}  // namespace penlight
