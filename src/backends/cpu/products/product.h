#pragma once

#include <optional>
#include <span>
#include <vector>

#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/products/integer_panels.h"
#include "backends/cpu/stage.h"

namespace penlight::impl::cpu {

/// Runs `gemm`, and makes a long sum of short ones, so that its rounding error grows slowly.
template <class T>
void multiply(const Gemm<T>& whole, const Simd& simd);

/// A batch of matrix products with packed weights, cut into blocks for the caches and the threads. MatMul, Conv and
/// the recurrent layers differ only in where their rows lie.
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
    /// Whether it runs many times over, so that its weights are in the cache.
    bool repeats = false;
  };
  /// Where the operands lie. `rows` and `out` point at the elements `rows_start` and `out_start` of theirs.
  struct Memory {
    const T* rows;
    const T* weights;
    T* out;
    int64_t rows_start = 0;
    int64_t out_start = 0;
  };

  /// `pack` is the form of the weights.
  Product(Shape shape, const Pack& pack, const Context& context);

  /// On all threads. Going `backwards` every other time finds in the cache what the last run left there.
  void run(const Memory& memory, const BoundEpilogue<T>& epilogue, bool backwards = false) const;
  /// Some rows of one product of the batch, on this thread.
  void run_rows(int64_t product, Range rows, const Memory& memory, const BoundEpilogue<T>& epilogue) const;

 private:
  void run_block(int64_t product, Range rows, Range columns, const Memory& memory,
                 const BoundEpilogue<T>& epilogue) const;

  Shape shape_;
  const Context& context_;
  bool by_columns_;
  std::optional<StoredMatrices> stored_;
  int64_t row_count_;
  int64_t most_rows_;
  int64_t block_rows_;
  int64_t row_blocks_;
  int64_t block_columns_;
  int64_t column_blocks_;
};

extern template class Product<float>;
extern template class Product<double>;

}  // namespace penlight::impl::cpu
