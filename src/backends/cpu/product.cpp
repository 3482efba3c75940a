#include "backends/cpu/product.h"

#include <array>
#include <utility>

namespace penlight::impl::cpu {
namespace {

// A block's rows are read again for each panel, so they should stay in the second-level cache of a small core.
constexpr int64_t kRowBlockBytes = 192 << 10;
// Fewer rows would not repay streaming the weights past them.
constexpr int64_t kLeastBlockRows = 36;
// A multiply-add costs about this much less than reading an element, which is the unit of `for_ranges`.
constexpr int64_t kProductsPerRead = 8;

}  // namespace

template <class T>
Product<T>::Product(Shape shape, const Context& context)
    : shape_(std::move(shape)), context_(context), row_count_(shape_.rows.numel()) {
  shape_.rows = coalesced(shape_.rows);
  const int64_t length = std::ssize(shape_.taps) * shape_.depth;
  // Neighbouring windows of a convolution overlap, so a row adds only what lies between two of them.
  const int64_t fresh = std::min(length, std::ssize(shape_.taps) * shape_.rows.strides.back());
  const int64_t most_rows =
      std::clamp<int64_t>(kRowBlockBytes / (sizeof(T) * (fresh + 1)), kLeastBlockRows, kMaxGemmRows);
  block_rows_ = round_up(ceil_div(row_count_, ceil_div(row_count_, most_rows)), kGemmTileRows);
  row_blocks_ = ceil_div(row_count_, block_rows_);

  // Columns are cut only to give the threads enough blocks to share evenly.
  const int64_t panel = context.simd.of<T>().panel_columns;
  const int64_t blocks = numel(shape_.batch_sizes) * row_blocks_;
  const int64_t wanted = context.threads() > 1 ? ceil_div(int64_t{4} * context.threads(), blocks) : 1;
  block_columns_ = round_up(ceil_div(shape_.columns, wanted), panel);
  column_blocks_ = ceil_div(shape_.columns, block_columns_);
}

template <class T>
void Product<T>::run(const T* rows, const T* weights, const BoundEpilogue<T>& epilogue, T* out) const {
  const int64_t length = std::ssize(shape_.taps) * shape_.depth;
  const int64_t block_cost = (length + 1) * block_columns_ / kProductsPerRead * block_rows_;
  context_.for_ranges(numel(shape_.batch_sizes) * row_blocks_ * column_blocks_, block_cost,
                      [&](int64_t first, int64_t end, int /*thread*/) {
                        for (int64_t block = first; block < end; ++block)
                          run_block(block, rows, weights, epilogue, out);
                      });
}

template <class T>
void Product<T>::run_block(int64_t block, const T* rows, const T* weights, const BoundEpilogue<T>& epilogue,
                           T* out) const {
  const int64_t product = block / column_blocks_ / row_blocks_;
  const int64_t first_row = block / column_blocks_ % row_blocks_ * block_rows_;
  const int64_t column = block % column_blocks_ * block_columns_;
  const int64_t count = std::min(block_rows_, row_count_ - first_row);
  const int64_t columns = std::min(block_columns_, shape_.columns - column);

  const View& view = shape_.rows;
  rows += offset_at(shape_.batch_sizes, shape_.batch_row_strides, product);
  std::array<const T*, kMaxGemmRows> starts;
  for (int64_t i = 0; i < count;) {
    const int64_t offset = offset_at(view.sizes, view.strides, first_row + i);
    const int64_t run = std::min(count - i, view.sizes.back() - (first_row + i) % view.sizes.back());
    for (int64_t j = 0; j < run; ++j) starts[i++] = rows + offset + j * view.strides.back();
  }

  weights += offset_at(shape_.batch_sizes, shape_.batch_weight_strides, product);
  weights += column * std::ssize(shape_.taps) * shape_.depth;
  const int64_t at = product * shape_.batch_out_stride + first_row * shape_.out_stride + column;
  context_.simd.of<T>().gemm({{starts.data(), static_cast<size_t>(count)},
                              shape_.taps,
                              shape_.depth,
                              weights,
                              columns,
                              out + at,
                              shape_.out_stride,
                              epilogue.finish.advanced(at, product * shape_.batch_bias_stride + column)});
  epilogue.activate(out + at, count, columns, shape_.out_stride);
}

template class Product<float>;
template class Product<double>;

}  // namespace penlight::impl::cpu
