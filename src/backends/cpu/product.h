#pragma once

#include <span>
#include <vector>

#include "backends/cpu/epilogue.h"

namespace penlight::impl::cpu {

/// A batch of matrix products with packed weights, cut into blocks for the caches and the threads. MatMul, Conv and
/// Lstm differ only in where their rows lie.
template <class T>
class Product {
 public:
  struct Shape {
    /// For each product of the batch, the offsets of its rows, its weights, its results and its bias.
    Dims batch_sizes;
    Dims batch_row_strides;
    Dims batch_weight_strides;
    int64_t batch_out_stride = 0;
    int64_t batch_bias_stride = 0;
    /// Where each row of one product starts.
    View rows;
    std::vector<int64_t> taps = {0};
    int64_t depth = 0;
    int64_t columns = 0;
    int64_t out_stride = 0;
  };

  Product(Shape shape, const Context& context);

  void run(const T* rows, const T* weights, const BoundEpilogue<T>& epilogue, T* out) const;

 private:
  void run_block(int64_t block, const T* rows, const T* weights, const BoundEpilogue<T>& epilogue, T* out) const;

  Shape shape_;
  const Context& context_;
  int64_t row_count_;
  int64_t block_rows_;
  int64_t row_blocks_;
  int64_t block_columns_;
  int64_t column_blocks_;
};

extern template class Product<float>;
extern template class Product<double>;

}  // namespace penlight::impl::cpu
