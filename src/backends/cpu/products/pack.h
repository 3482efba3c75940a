#pragma once

#include <bit>
#include <optional>

#include "backends/cpu/context.h"

namespace penlight::impl::cpu {

/// The values of `Pack::form`. "Panels" are what `Gemm::weights` describes.
enum class WeightForm : int64_t {
  // These two keep 16-bit floats as they are, and integers as products/integer_panels.h describes.
  Matrices,   // [..., K, N]: panels for each matrix.
  Filters,    // [M, C, kH, kW]: panels for each group, with rows in the order kH, kW, C.
  Depthwise,  // [M, C, kH, kW] as `DepthwiseRow::weights` describes.
  // The first two again, for `Gemm::by_columns`.
  MatrixColumns,
  FilterColumns,
  // These two start as Filters does, and end with one element: 1 if `filters_allow_mixing`, and otherwise 0.
  Winograd,  // [M, C, 3, 3]: between them, panels of C rows for each of the 36 points.
  Spectra,   // [M, C, 1, kW]: between them, `SpectrumProduct::filters` for each vector of columns.
  // 8-bit integers or 16-bit floats. For the matrix or each group, panels as `NarrowPanel::weights` describes, and
  // then, of
  // integers, each column's int32 total.
  NarrowMatrix,
  NarrowFilters,
  Blocks,  // One matrix for an input that is rounded, as simd/blocks.h describes.
};

/// The elements in the panels of one matrix.
inline int64_t panels_size(int64_t rows, int64_t columns, int64_t lanes) { return rows * round_up(columns, lanes); }

/// The most products of bytes whose sum surely fits in 32 bits.
constexpr int64_t kMaxInt8Depth = 1 << 16;

/// The length of the transforms for a filter of that many taps.
inline int64_t spectrum_length(int64_t taps) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * taps)));
}

inline bool is_depthwise(const Conv* conv, const Dims& weights) {
  return conv != nullptr && conv->groups > 1 && weights[0] == conv->groups && weights[1] == 1;
}

/// How many of a window's inputs lie side by side. Without groups or dilation, a whole row of it does.
inline int64_t adjacent_inputs(const Conv& conv, const Dims& weights) {
  return conv.groups == 1 && conv.window[1].dilation == 1 ? weights[3] * weights[1] : weights[1];
}

/// Whether the depthwise kernel takes these filters in float32: it also has those whose groups share a vector.
bool runs_as_depthwise(const Conv* conv, const Dims& weights, const Simd& simd);

inline bool is_by_columns(const Pack& pack) {
  const auto form = static_cast<WeightForm>(pack.form);
  return form == WeightForm::MatrixColumns || form == WeightForm::FilterColumns;
}

/// The elements from one packed matrix of floats to the next.
template <class T>
int64_t matrix_size(const Pack& pack, int64_t rows, int64_t columns, const Simd& simd) {
  return panels_size(rows, columns, is_by_columns(pack) ? 1 : simd.of<T>().lanes);
}

/// Gives back the pages of a Pack's matrix as its columns are passed, if those lie one after another in a file.
class PageReleaser {
 public:
  PageReleaser(const KernelCall& call, const Operand& matrix, int64_t first_column);

  void passed(int64_t end_column);

 private:
  const KernelCall& call_;
  size_t column_bytes_;
  int64_t first_;
};

/// For the weights of `conv`, or for matrices if it is null. They are floats of any width.
Pack plain_packing(const Conv* conv, const TensorType& weights, const Simd& simd);

/// For float32 weights with so few columns that a panel would be mostly padding.
std::optional<Pack> column_packing(const Conv* conv, const Dims& sizes, const Simd& simd);

Pack narrow_packing(const Conv* conv, const Dims& sizes, const NarrowKernel& kernel);

// For the float32 convolutions that Winograd's method, or a Fourier transform, makes faster.
std::optional<Pack> winograd_packing(const Conv& conv, const Dims& sizes, const Simd& simd);
std::optional<Pack> spectra_packing(const Conv& conv, const Dims& sizes, const Simd& simd);

}  // namespace penlight::impl::cpu
