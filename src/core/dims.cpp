#include "core/dims.h"

#include <algorithm>

namespace penlight::impl {

Dims Dims::filled(int64_t count, int64_t value) {
  Dims dims;
  for (int64_t i = 0; i < count; ++i) dims.push_back(value);
  return dims;
}

Dims Dims::iota(int64_t count) {
  Dims dims;
  for (int64_t i = 0; i < count; ++i) dims.push_back(i);
  return dims;
}

void Dims::insert(int64_t position, int64_t value) {
  push_back(value);
  for (int64_t i = size_ - 1; i > position; --i) values_[i] = values_[i - 1];
  values_[position] = value;
}

void Dims::erase(int64_t position) {
  --size_;
  for (int64_t i = position; i < size_; ++i) values_[i] = values_[i + 1];
}

Dims Dims::permuted(const Dims& order) const {
  Dims result;
  for (const int64_t from : order) result.push_back(values_[from]);
  return result;
}

Dims concat(Dims head, const Dims& tail) {
  for (const int64_t value : tail) head.push_back(value);
  return head;
}

Dims inverse(const Dims& order) {
  Dims result = order;
  for (int i = 0; i < order.size(); ++i) result[order[i]] = i;
  return result;
}

int64_t numel(const Dims& sizes) {
  // Zeros are left out of the limit, so that an empty tensor's strides are bounded too.
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    require(size >= 0, "the shape {} has a negative size", sizes);
    empty |= size == 0;
    if (size != 0 && (__builtin_mul_overflow(product, size, &product) || product > kMaxElements)) {
      fail(ErrorCode::OutOfMemory, "a tensor of shape {} is too large", sizes);
    }
  }
  return empty ? 0 : product;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  const int lead = result.size() - shorter.size();
  for (int i = 0; i < shorter.size(); ++i) {
    int64_t& size = result[lead + i];
    require(size == shorter[i] || size == 1 || shorter[i] == 1,
            "the shapes {} and {} do not broadcast: dimension {} has the sizes {} and {}", a, b, lead + i, size,
            shorter[i]);
    if (size == 1) size = shorter[i];
  }
  return result;
}

int wrap_dim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  require(dim >= -count && dim < count, "dimension {} is out of range for a tensor with {} dimensions", dim, rank);
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  for (int i = 0; i < dims.size(); ++i) text += (i == 0 ? "" : ",") + std::to_string(dims[i]);
  return text + "]";
}

}  // namespace penlight::impl
