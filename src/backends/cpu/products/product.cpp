#include "backends/cpu/products/product.h"
#include "backends/cpu/products/pack.h"

#include <array>
#include <cmath>
#include <utility>

namespace penlight::impl::cpu {
namespace {

// Fewer rows would not repay streaming the weights past them.
constexpr int64_t kLeastBlockRows = 36;
// A multiply-add costs about this much less than reading an element, which is the unit of `for_ranges`.
constexpr int64_t kProductsPerRead = 8;

// A running sum drifts by up to half a unit in its last place for each term.
constexpr int64_t kLongestRunningSum = 2048;

}  // namespace

template <class T>
void multiply(const Gemm<T>& whole, const Simd& simd) {
  const int64_t tap_count = std::ssize(whole.taps);
  const int64_t length = tap_count * whole.depth;
  if (length <= kLongestRunningSum) return simd.of<T>().gemm(whole);

  // A part is several short taps, or a piece of a long one. Parts depend only on the shape, and so does the result.
  const int64_t most = std::max(kLongestRunningSum, static_cast<int64_t>(std::sqrt(static_cast<double>(length))));
  const int64_t part_taps = std::max<int64_t>(most / whole.depth, 1);
  const int64_t pieces = ceil_div(whole.depth, most);
  Gemm<T> part = whole;
  for (int64_t tap = 0; tap < tap_count; tap += part_taps) {
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const int64_t done = whole.depth / pieces * piece + std::min(piece, whole.depth % pieces);
      const int64_t start = whole.taps[tap] + done;
      part.taps = done > 0 ? std::span(&start, 1) : whole.taps.subspan(tap, std::min(part_taps, tap_count - tap));
      part.depth = whole.depth / pieces + (piece < whole.depth % pieces ? 1 : 0);
      part.rows_before = tap * whole.depth + done;
      part.rows_after = length - part.rows_before - std::ssize(part.taps) * part.depth;
      part.finish.clamps = whole.finish.clamps && part.rows_after == 0;
      part.rows_before += whole.rows_before;
      part.rows_after += whole.rows_after;
      simd.of<T>().gemm(part);
      part.finish.bias = nullptr;
      part.finish.residual = whole.out;
    }
  }
}

template <class T>
Product<T>::Product(Shape shape, const Pack& pack, const Context& context)
    : shape_(std::move(shape)), context_(context), by_columns_(is_by_columns(pack)), row_count_(shape_.rows.numel()) {
  shape_.rows = coalesced(shape_.rows);
  const int64_t length = std::ssize(shape_.taps) * shape_.depth;
  if (size_of(static_cast<DType>(pack.dtype)) < sizeof(T)) stored_.emplace(pack, length, shape_.columns, context.simd);
  // Neighbouring windows of a convolution overlap, so a row adds only what lies between two of them.
  const int64_t fresh = std::min(length, std::ssize(shape_.taps) * shape_.rows.strides.back());
  // A block's rows are read again for each panel, so they should stay in the second-level cache.
  const int64_t tile = context.simd.of<T>().tile_rows;
  most_rows_ =
      std::clamp<int64_t>(context.caches.second / 2 / (sizeof(T) * (fresh + 1)), kLeastBlockRows, kMaxGemmRows);
  most_rows_ -= most_rows_ % tile;
  block_rows_ = round_up(ceil_div(row_count_, ceil_div(row_count_, most_rows_)), tile);
  row_blocks_ = ceil_div(row_count_, block_rows_);

  // Columns are cut only to give the threads enough blocks to share evenly, or to have an order to reverse.
  const int64_t panel = context.simd.of<T>().panel_columns;
  const int64_t blocks = numel(shape_.batch_sizes) * row_blocks_;
  const int64_t wanted = context.threads() > 1 ? ceil_div(int64_t{4} * context.threads(), blocks)
                         : shape_.repeats      ? 8
                                               : 1;
  block_columns_ = round_up(ceil_div(shape_.columns, wanted), panel);
  column_blocks_ = ceil_div(shape_.columns, block_columns_);
}

template <class T>
void Product<T>::run(const Memory& memory, const BoundEpilogue<T>& epilogue, bool backwards) const {
  const int64_t length = std::ssize(shape_.taps) * shape_.depth;
  const int64_t block_cost = (length + 1) * block_columns_ / kProductsPerRead * block_rows_;
  // A thread's blocks are neighbours. They share their weights if those outweigh the rows, and otherwise their rows.
  const bool shares_weights = shape_.columns > row_count_;
  const int64_t blocks = row_blocks_ * column_blocks_;
  context_.for_ranges(numel(shape_.batch_sizes) * blocks, block_cost, [&](int64_t first, int64_t end, int /*thread*/) {
    for (int64_t i = first; i < end; ++i) {
      const int64_t block = backwards ? first + end - 1 - i : i;
      const int64_t row = (shares_weights ? block : block / column_blocks_) % row_blocks_ * block_rows_;
      const int64_t column = (shares_weights ? block / row_blocks_ : block) % column_blocks_ * block_columns_;
      run_block(block / blocks, {row, std::min(row + block_rows_, row_count_)},
                {column, std::min(column + block_columns_, shape_.columns)}, memory, epilogue);
    }
  });
}

template <class T>
void Product<T>::run_rows(int64_t product, Range rows, const Memory& memory, const BoundEpilogue<T>& epilogue) const {
  const int64_t step =
      round_up(ceil_div(rows.size(), ceil_div(rows.size(), most_rows_)), context_.simd.of<T>().tile_rows);
  for (int64_t row = rows.first; row < rows.end; row += step) {
    run_block(product, {row, std::min(row + step, rows.end)}, {0, shape_.columns}, memory, epilogue);
  }
}

template <class T>
void Product<T>::run_block(int64_t product, Range rows, Range columns, const Memory& memory,
                           const BoundEpilogue<T>& epilogue) const {
  const View& view = shape_.rows;
  const int64_t count = rows.size();
  const int64_t start = offset_at(shape_.batch_sizes, shape_.batch_row_strides, product) - memory.rows_start;
  std::array<const T*, kMaxGemmRows> starts;
  for (int64_t i = 0; i < count;) {
    const T* first = memory.rows + (start + offset_at(view.sizes, view.strides, rows.first + i));
    const int64_t run = std::min(count - i, view.sizes.back() - (rows.first + i) % view.sizes.back());
    for (int64_t j = 0; j < run; ++j) starts[i++] = first + j * view.strides.back();
  }

  const int64_t length = std::ssize(shape_.taps) * shape_.depth;
  const int64_t matrix_start = offset_at(shape_.batch_sizes, shape_.batch_weight_strides, product);
  StoredWeights stored{};
  if (stored_) {
    const int64_t matrix = matrix_start / panels_size(length, shape_.columns, context_.simd.floats.lanes);
    stored = stored_->at(memory.weights, matrix, columns.first);
  }
  const int64_t at = product * shape_.batch_out_stride + rows.first * shape_.out_stride + columns.first;
  T* out = memory.out + (at - memory.out_start);
  multiply<T>({{starts.data(), static_cast<size_t>(count)},
               shape_.taps,
               shape_.depth,
               stored_ ? nullptr : memory.weights + matrix_start + columns.first * length,
               columns.size(),
               out,
               shape_.out_stride,
               epilogue.finish.advanced(at, product * shape_.batch_bias_stride + columns.first),
               context_.slab_bytes(),
               !shape_.repeats,
               0,
               0,
               stored_ ? &stored : nullptr,
               by_columns_},
              context_.simd);
  epilogue.activate(out, count, columns.size(), shape_.out_stride);
}

template void multiply(const Gemm<float>& whole, const Simd& simd);
template class Product<float>;
template class Product<double>;

}  // namespace penlight::impl::cpu
