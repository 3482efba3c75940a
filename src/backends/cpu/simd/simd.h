#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/narrow.h"
#include "graph/primitives.h"

// The inner loops of the CPU back end, compiled once for each SIMD target. They see pointers and sizes, start no
// threads, allocate nothing, and touch no memory beyond what they are given. Strides count elements.

namespace penlight::impl::cpu {

/// One ElementOp on `count` adjacent elements. `out` may be one of the inputs.
using ElementLoop = void (*)(const void* a, const void* b, const void* c, void* out, int64_t count);

using ChoiceLoop = void (*)(const float* a, const float* b, const float* if_true, const float* if_false, float* out,
                            int64_t count);

/// What happens to the sums of a block of results, which are rows of channels, before they are stored.
template <class T>
struct Finish {
  const T* bias = nullptr;
  const T* residual = nullptr;  // Laid out like the results.
  bool clamps = false;
  T lower = 0;
  T upper = 0;

  /// For the part of the block that starts `elements` further on, at channel `channels`.
  Finish advanced(int64_t elements, int64_t channels) const {
    Finish finish = *this;
    if (bias != nullptr) finish.bias += channels;
    if (residual != nullptr) finish.residual += elements;
    return finish;
  }
};

constexpr int64_t kMaxGemmRows = 96;

/// A matrix of weights that is narrower than float32, in panels as `Gemm::weights` is. The kernel widens it as it goes.
struct StoredWeights {
  /// An integer weight is (code - center) * scale, and then perhaps plus an offset.
  enum class Type : uint8_t { Float16, BFloat16, Integers, IntegersWithOffsets };

  Type type;
  const std::byte* panels;
  int64_t column_bytes;
  /// Of an unsigned code: 8, 4 or 2. A byte has those of one column in adjacent rows, the first in its lowest bits.
  int bits = 8;
  int32_t center = 0;
  /// So many rows share a row of `scales` and of `offsets`, which lie `scale_stride` apart.
  int64_t group_rows = 1;
  const float* scales = nullptr;
  const float* offsets = nullptr;
  int64_t scale_stride = 0;
};

/// Rows by packed weights. A row is `depth` elements at each of the `taps` offsets from its pointer, which lets a
/// convolution read its windows where they lie.
template <class T>
struct Gemm {
  std::span<const T* const> rows;  // At most kMaxGemmRows.
  std::span<const int64_t> taps;
  int64_t depth;
  /// Panels of `panel_columns` columns, each row by row; the last is padded with zeros to whole vectors.
  const T* weights;
  int64_t columns;
  T* out;
  int64_t out_stride;
  Finish<T> finish = {};
  /// A panel is used in slabs of at most this size, which stay in a cache while the rows stream past.
  int64_t slab_bytes = 20 << 10;
  /// Whether the weights that follow are worth fetching early.
  bool prefetches = true;
  /// The rows of each panel, before and after those that are used, which belong to other parts of a long sum.
  int64_t rows_before = 0;
  int64_t rows_after = 0;
  /// If it is set, it stands for `weights`. Only float32 has it.
  const StoredWeights* stored = nullptr;
  /// If it is set, `weights` lie column by column, and vectors run along a sum, which is at least one deep. That suits
  /// a few columns. Only float32 has it.
  bool by_columns = false;
};

/// One row of a depthwise convolution's result, in channels-last. In float32 a group may have more channels, as long as
/// a vector holds whole groups.
template <class T>
struct DepthwiseRow {
  const T* const* input;  // The start of each of the `kernel_rows` rows that the kernel touches.
  int64_t input_width;
  /// [kernel_rows, kernel_width, group_inputs, channels], from the first row that is not over padding. A vector's room
  /// follows them.
  const T* weights;
  int64_t kernel_rows;
  int64_t kernel_width;
  Window window;  // Along the row.
  int64_t channels;
  T* out;
  int64_t out_width;
  Finish<T> finish;
  int64_t group_inputs = 1;
  int64_t group_outputs = 1;
};

/// A grid of rows, each of `width` adjacent elements.
template <class T>
struct RowGrid {
  const T* start;
  int64_t outer_count;
  int64_t outer_stride;
  int64_t inner_count;
  int64_t inner_stride;
  int64_t width;
};

/// The first `width` columns of a matrix with `length` rows, and those of a result that lies alike.
struct ColumnBand {
  const float* in;
  int64_t length;
  int64_t stride;
  int64_t width;
  float* out;
};

struct WeightedRows {
  const float* const* rows;
  const float* weights;
  int64_t count;
  int64_t width;
  bool adds;  // Whether their sum is added to `out`, or replaces it.
  float* out;
};

/// The last step of a layer on 8-bit integers: from a block of its sums, which are rows of channels, to its results.
struct Rescale {
  int64_t rows;
  int64_t columns;
  int64_t sum_stride;  // A row of integer sums is padded to whole vectors.
  int64_t out_stride;
  const float* scale;  // For each column, or null. It comes before `finish`.
  Finish<float> finish;
  /// Whether the results are bytes: rounded, and then moved by `shift`.
  bool narrows;
  int32_t shift;
};

/// As Requantize describes, with a source's bytes read as unsigned after `flip`.
struct Requantizing {
  struct Source {
    float zero_point;
    float scale;
    uint8_t flip;
  };
  Source sources[2];
  bool is_float;  // Whether the one source is float32.
  float factor;
  float lower;
  float upper;
  int32_t shift;
};

/// For each lane, the inverse transform of the sum over `depth` of a signal's spectrum by a filter's.
struct SpectrumProduct {
  int64_t length;  // A power of two.
  int64_t depth;
  const float* signal_real;  // [length, depth], with rows `signal_stride` apart.
  const float* signal_imag;
  int64_t signal_stride;
  const float* filters;  // [length, depth, 2, lanes]
  /// Of -2 pi k / length.
  const float* cosines;
  const float* sines;
  float* out;  // [length, 2, lanes]
};

/// One pass of a Stockham FFT over `radix * blocks` runs of `run` elements, with real and imaginary parts apart.
template <class T>
struct FftPass {
  int64_t radix;
  int64_t blocks;
  int64_t run;
  /// The cosines and sines of -2 pi k / (radix * blocks), `root_step` apart.
  const T* cosines;
  const T* sines;
  int64_t root_step;
  const T* in_real;
  const T* in_imag;
  T* out_real;
  T* out_imag;
};
constexpr int64_t kMaxFftRadix = 13;

template <class T>
struct FloatKernels {
  int64_t lanes;
  int64_t panel_columns;
  /// A block of rows is fastest as a multiple of this.
  int64_t tile_rows;
  void (*gemm)(const Gemm<T>& gemm);
  void (*depthwise)(const DepthwiseRow<T>& row);
  /// Adds the products of `count` rows of `a`, which lie `a_step` apart, and adjacent rows of `b` to the row `sums`.
  void (*add_products)(const T* a, int64_t a_step, const T* b, int64_t count, int64_t width, T* sums);
  /// Reduces a row to one element.
  T (*reduce_row)(Reduction reduction, const T* row, int64_t count);
  /// Reduces rows to one row, and divides it by `divisor`.
  void (*reduce_rows)(Reduction reduction, const RowGrid<T>& grid, T divisor, T* out);
  // For these two, `out` may be `row`.
  void (*softmax)(const T* row, int64_t count, bool logarithm, T* out);
  void (*normalize)(const T* row, int64_t count, T epsilon, T* out);
  /// From the gates i, f, g, o: updates `cell`, and writes `hidden`.
  void (*lstm_cell)(const T* gates, int64_t size, T* cell, T* hidden);
  void (*fft_pass)(const FftPass<T>& pass);
};

/// Winograd's F(4x4, 3x3) works on 6x6 tiles, whose 36 points each have a matrix product of their own.
constexpr int64_t kWinogradTaps = 9;
constexpr int64_t kWinogradOutput = 4;
constexpr int64_t kWinogradInput = 6;
constexpr int64_t kWinogradPoints = kWinogradInput * kWinogradInput;

struct WinogradTile {
  int64_t channels;  // At least `lanes`.
  float* points;     // `channels` for each point.
  int64_t point_stride;
};

/// Sums of magnitudes: of all a tile's pixels, and the least of the four squares in its middle. Each window holds one.
struct TileLoudness {
  float whole;
  float quietest_square;
};

/// Attention with few queries goes by chunks of at most so many of those, and so many keys. A query's scores lie
/// `kChunkKeys` apart.
constexpr int kChunkQueries = 4;
constexpr int64_t kChunkKeys = 128;

/// One chunk's keys or values.
struct CachedRows {
  const std::byte* start;
  DType dtype;     // Float32 or Float16.
  int64_t stride;  // In bytes.
  int64_t count;
  int64_t width;  // Whole vectors.
  /// The rows that will be read next, which are fetched meanwhile, or null.
  const std::byte* ahead = nullptr;
};

struct PartialSoftmax {
  float largest;
  float sum;  // Of exp(score - largest).
};

struct RowScale {
  float scale;
  float inverse;
  float zero_point;
};

/// Which BlockKernel suits a target.
enum class BlockInstructions : uint8_t { Portable, Avx2, Vnni, DotProduct, I8mm, Wasm };

/// An op of one or two floats, by the maths library.
float exact_function(ElementOp op, float a, float b);

struct Simd {
  std::string_view name;  // Highway's name for the target, and after a plus sign any extension for int8.
  FloatKernels<float> floats;
  /// The same source. float64 is rare on devices, so only its product has a copy for each target.
  FloatKernels<double> doubles;
  /// Null if the op has no float32 loop here.
  ElementLoop (*float_loop)(ElementOp op);
  /// The same for the rarer ops, which a selective build does without, as it does the next.
  ElementLoop (*function_loop)(ElementOp op);
  /// For int32 or bool, and null if the op has no such loop.
  ElementLoop (*integer_loop)(ElementOp op, DType dtype);
  /// The same for float64, or null.
  ElementLoop (*double_loop)(ElementOp op);
  /// Null for some casts, but never for those between float32 and 8-bit integers or 16-bit floats.
  ElementLoop (*cast_loop)(DType from, DType to);
  /// From the tile's 36 pixels, row by row, to its points.
  TileLoudness (*winograd_input)(const float* const* pixels, const WinogradTile& tile);
  /// From the points to the first `rows` by `columns` pixels of the result.
  void (*winograd_output)(const WinogradTile& tile, int64_t rows, int64_t columns, int64_t row_stride,
                          const Finish<float>& finish, float* out);
  void (*convolve_spectra)(const SpectrumProduct& product);
  /// The sum of the magnitudes in each of `count` adjacent rows.
  void (*magnitudes)(const float* rows, int64_t count, int64_t width, float* out);
  void (*score_keys)(const CachedRows& keys, const float* queries, int64_t query_count, float* scores);
  void (*weigh_values)(const CachedRows& values, const float* weights, int64_t query_count, float* out);
  /// Replaces each score with its term of the sum.
  PartialSoftmax (*exponentiate)(float* scores, int64_t count);
  void (*scale)(float* x, int64_t count, float factor);
  /// From the input's and the state's shares of the gates r, z, n.
  void (*gru_cell)(const float* of_input, const float* of_state, const float* state, int64_t size, float* next);
  /// `(bytes ^ flip) - zero_point`, with the bytes read as unsigned.
  void (*center)(const uint8_t* bytes, int64_t count, uint8_t flip, float zero_point, float* out);
  /// `bytes ^ flip`, perhaps widened to uint16.
  void (*copy_bytes)(const uint8_t* from, int64_t count, uint8_t flip, bool widens, void* to);
  /// Of each column, in the order of `bytes ^ flip`.
  void (*largest_bytes)(const RowGrid<uint8_t>& grid, uint8_t flip, uint8_t* out);
  /// `b` may be null.
  void (*requantize)(const Requantizing& how, const void* a, const void* b, uint8_t* out, int64_t count);
  void (*rescale_integers)(const int32_t* sums, const Rescale& rescale, void* out);
  void (*rescale_floats)(const float* sums, const Rescale& rescale, void* out);
  void (*sum_rows)(const WeightedRows& rows);
  // A selective build does without these three.
  void (*softmax_columns)(const ColumnBand& columns, bool logarithm);
  void (*normalize_columns)(const ColumnBand& columns, float epsilon);
  /// Compares float32 and selects in one loop. Null if it can't.
  ChoiceLoop (*choice_loop)(ElementOp comparison);
  /// `weights` may be null.
  void (*rms_norm)(const float* row, const float* weights, int64_t count, float epsilon, bool adds_in_order,
                   float* out);
  // As Rotary describes them.
  void (*rotate_halves)(const float* x, const float* cosines, const float* sines, int64_t pairs, float* out);
  void (*rotate_neighbours)(const float* x, const float* cosines, const float* sines, int64_t pairs, float* out);
  /// Without `of_row`, each block gets a scale of its own.
  void (*round_blocks)(const float* x, int64_t count, const RowScale* of_row, InputBlock* out);
  /// One column's blocks, as unsigned codes and bfloat16 scales.
  void (*quantize_blocks)(const float* weights, int64_t count, int64_t bits, uint8_t* codes, uint16_t* scales);
  BlockInstructions blocks = BlockInstructions::Portable;
  /// Null if the CPU has no instructions that beat widening the bytes to floats.
  const NarrowKernel* int8 = nullptr;
  /// Null if it can't multiply 16-bit floats.
  const NarrowKernel* halves = nullptr;

  template <class T>
  const FloatKernels<T>& of() const {
    if constexpr (std::is_same_v<T, float>) {
      return floats;
    } else {
      return doubles;
    }
  }
};

/// The targets that this CPU can run, the fastest first.
std::span<const Simd> supported_simd();

/// The fastest, or the one that the environment variable PENLIGHT_MAX_SIMD names if the CPU has it.
const Simd& best_simd();

}  // namespace penlight::impl::cpu
