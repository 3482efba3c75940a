#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "graph/element_op.h"
#include "graph/tensor.h"

// A primitive is a pure function with one result: a struct of attributes and a shape rule, naming no back end.
// Operands may have any strides, and are never complex. Attributes are copied onto the tape and compared there as
// words, so every member is 8 bytes wide.
//
// A fused primitive is one that a back end may lack. ops/fused/ spells each out in the others.
//
// Where a primitive takes "floats" it means float32 or float64, and "numbers" adds int64: see `compute_dtype`.

namespace penlight::impl {

using OperandTypes = std::span<const TensorType>;

/// A storage whose contents are known. Only the recorder makes these.
struct Input {
  static constexpr std::string_view name = "input";
  uint64_t constant_id;   // 0 for a variable.
  int64_t is_spent;       // Whether the tape replaces these contents, so that a write may reuse their buffer.
  int64_t is_steady = 0;  // Whether the next tape will likely have the same contents here.
};

/// One element whose value is no part of the tape's key, so that a plan serves every value. Only the recorder makes
/// these.
struct Parameter {
  static constexpr std::string_view name = "parameter";
  int64_t index;
};

/// One element whose value is part of the tape's key, so that the planner can fold it or match it.
struct Literal {
  static constexpr std::string_view name = "literal";
  uint64_t bits;  // The element's bytes.
};

/// 0, 1, ..., count - 1 as int64.
struct Iota {
  static constexpr std::string_view name = "iota";
  int64_t count;

  TensorType infer(OperandTypes in) const;
};

/// Operands of one shape.
struct Elementwise {
  static constexpr std::string_view name = "elementwise";
  ElementOp op;
  int64_t cast_to = 0;  // The DType of a Cast.

  static Elementwise cast(DType dtype) { return {ElementOp::Cast, static_cast<int64_t>(dtype)}; }
  TensorType infer(OperandTypes in) const;
};

enum class SpecialFunction : int64_t;

/// A function from graph/special_function.h, of one or two float operands of one shape. These are too rare and too
/// long to be fused as Elementwise is.
struct Special {
  static constexpr std::string_view name = "special";
  SpecialFunction function;

  static TensorType infer(OperandTypes in);
};

/// (region, source): the whole storage that `region` views, with that region replaced. Only the recorder makes these.
struct Update {
  static constexpr std::string_view name = "update";
};

/// Any number of operands that differ only in the size of `axis`.
struct Concat {
  static constexpr std::string_view name = "concat";
  int64_t axis;

  TensorType infer(OperandTypes in) const;
};

/// (x, int64 index), as `torch.gather`, with the same sizes outside `axis`. An index outside [0, size) is an error.
/// Expanding the index along the other dimensions makes this `index_select`, at the speed of copying rows.
struct Gather {
  static constexpr std::string_view name = "gather";
  int64_t axis;

  TensorType infer(OperandTypes in) const;
};

/// (x, int64 index, source): the reverse of Gather, giving x with elements replaced or, if they are numbers, combined.
/// `source` has the index's shape. Where indices repeat, they apply in order. As a fused primitive, it adds narrower
/// integers and floats too.
struct Scatter {
  enum class Combine : int64_t { Replace, Add, Multiply, Max, Min };
  static constexpr std::string_view name = "scatter";
  int64_t axis;
  Combine combine = Combine::Replace;
  /// If set, the result is the whole storage that x views, as for an Update. Only the recorder and the planner set it.
  int64_t updates_storage = 0;

  TensorType infer(OperandTypes in) const;
};

/// Fused. (floats x, int64 positions [taps, n], and perhaps weights [taps, n]): along `axis`, element i of the result
/// is the sum over the taps of the weight times x at the position. Without weights there is one tap. This is resizing,
/// and the padding that repeats x.
struct Resample {
  static constexpr std::string_view name = "resample";
  int64_t axis;
  /// If set, a position may be just past the end, where there is a zero. No other lies outside x.
  int64_t reads_past_end = 0;
  /// Only the planner sets this, to the axis that lies next inside `axis`. The third operand is then its positions.
  int64_t inner_axis = -1;

  TensorType infer(OperandTypes in) const;
};

/// Fused. (floats x [N, C, H, W], rows [N, P], columns [N, P]): the pictures at places between their pixels, weighed
/// bilinearly, as [N, C, P]. Outside are zeros, and a place that is not finite gives NaN.
struct Sample {
  static constexpr std::string_view name = "sample";

  static TensorType infer(OperandTypes in);
};

/// Fused. (floats table [R, D], int64 indices [I], int64 starts [B], and perhaps weights [I]): for each bag, the sum of
/// the rows that its run of the indices names, as [B, D]. The last bag ends with the indices.
struct Bags {
  static constexpr std::string_view name = "bags";
  int64_t averages;

  static TensorType infer(OperandTypes in);
};

enum class Reduction : int64_t { Sum, Product, Max, Min };

/// Numbers, reduced over their last `axes` dimensions, which are dropped.
struct Reduce {
  static constexpr std::string_view name = "reduce";
  Reduction reduction;
  int64_t axes;

  TensorType infer(OperandTypes in) const;
};

/// Numbers, reduced cumulatively along the last dimension.
struct Scan {
  static constexpr std::string_view name = "scan";
  Reduction reduction;

  TensorType infer(OperandTypes in) const;
};

/// The int64 positions of the first `count` numbers in stable sorted order along the last dimension, NaN being the
/// largest. This is `argsort`, `topk` and, with a count of 1, `argmax`.
struct ArgSort {
  static constexpr std::string_view name = "argsort";
  int64_t count;
  int64_t descending;

  TensorType infer(OperandTypes in) const;
};

/// Floats, along the last dimension.
struct Softmax {
  static constexpr std::string_view name = "softmax";
  int64_t logarithm;
  /// If set, a row of nothing but minus infinity gives zeros, and not NaN. Only the planner sets it.
  int64_t zeroes_masked_rows = 0;

  TensorType infer(OperandTypes in) const;
};

/// (x - mean) / sqrt(biased variance + epsilon) of floats, along the last dimension.
struct Normalize {
  static constexpr std::string_view name = "normalize";
  double epsilon;

  TensorType infer(OperandTypes in) const;
};

/// Makes a MatMul or a Conv a fused primitive, whose second operand is 8-bit integers and whose result is float32.
struct Quantized {
  enum class Kind : int64_t {
    No,
    /// (x, int8 weights, zero point): x and its one zero point are 8-bit integers too, and the sums are exact.
    Int8,
    /// (x, codes, scales, and perhaps shifts): a weight is (code - center) * scale. Scales and shifts are [groups, N],
    /// for groups of equal length along each sum, and the weights are one matrix or one bank of filters.
    Weights,
  };
  /// A zero point is taken from a code before its scale applies, and an offset is added afterwards.
  enum class Shift : int64_t { None, ZeroPoints, Offsets };
  /// How a MatMul with quantized weights rounds its input to int8, so that it can multiply integers.
  enum class Rounding : int64_t {
    None,
    Rows,    // Each row gets a scale and a zero point that span its values and 0.
    Blocks,  // Each `kBlock` elements get the scale that makes their largest magnitude 127.
    Given,   // The input is dequantized int8. Only the planner sets this.
  };
  static constexpr int64_t kBlock = 32;
  static constexpr float kLeastBlockScale = 1e-30F;

  Kind kind = Kind::No;
  /// 8, 4 or 2. Narrower codes share a uint8 with their neighbours along the sum, the first in the lowest bits.
  int64_t bits = 8;
  int64_t center = 0;
  Shift shift = Shift::None;
  Rounding rounding = Rounding::None;

  /// Whether such codes, in that many groups along a sum of `depth`, are symmetric integers with scales for whole
  /// blocks.
  bool has_blocks(DType codes, int64_t depth, int64_t groups) const {
    const bool is_symmetric = bits == 4 ? center == 8 : bits == 8 && center == 0 && codes == DType::Int8;
    return is_symmetric && shift == Shift::None && depth % (groups * kBlock) == 0;
  }
};

/// Numbers [..., M, K] by [..., K, N], with the same leading sizes; expanding broadcasts them. The planner fuses a
/// following bias, scale, residual and activation.
struct MatMul {
  static constexpr std::string_view name = "matmul";
  Quantized quantized = {};

  TensorType infer(OperandTypes in) const;
};

/// How a window moves along one spatial dimension.
struct Window {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  /// The positions at which a window of `kernel` elements fits in the padded input. Throws if there is none.
  int64_t output_size(int64_t input, int64_t kernel) const;
};

/// Floats [N, C, H, W] by weights [M, C / groups, kH, kW], padded with zeros. One dimension is a height of 1.
/// The planner fuses what follows as it does for MatMul.
struct Conv {
  static constexpr std::string_view name = "conv";
  std::array<Window, 2> window;
  int64_t groups = 1;
  Quantized quantized = {};

  TensorType infer(OperandTypes in) const;
};

/// (x [N, C, H, W], y [N, M, H', W']): for each weight of the Conv from x to y, the sum of the products of the elements
/// that it joins. That is the weights' gradient if y is the result's. The N H' rows of y are divided evenly into
/// `parts`, each with sums of its own, so the result is [parts, kH, kW, C / groups, M].
struct Correlate {
  static constexpr std::string_view name = "correlate";
  Conv conv;
  std::array<int64_t, 2> kernel;
  int64_t parts;

  TensorType infer(OperandTypes in) const;
};

/// Floats [N, C, H, W], pooled over windows.
struct Pool {
  enum class Kind : int64_t {
    Max,
    Average,             // Of the elements inside the input.
    AverageWithPadding,  // The padding counts too, but not what `ceil_mode` adds beyond it.
  };
  static constexpr std::string_view name = "pool";
  Kind kind;
  std::array<int64_t, 2> kernel;
  std::array<Window, 2> window;
  int64_t ceil_mode = 0;

  TensorType infer(OperandTypes in) const;
};

/// Floats [N, C, H, W], pooled to the given height and width over windows that tile the input.
struct AdaptivePool {
  static constexpr std::string_view name = "adaptive_pool";
  std::array<int64_t, 2> output;
  int64_t maximum;  // Otherwise the average.

  TensorType infer(OperandTypes in) const;
};

/// The recurrence of one LSTM layer in one direction, on floats: (gates [T, B, 4H], weights [H, 4H], h [B, H],
/// c [B, H]). `gates` holds every step's input projection with both biases, in the order i, f, g, o.
/// The result is [T + 1, B, H]: each step's h, in the input's order, then the final c.
struct Lstm {
  static constexpr std::string_view name = "lstm";
  int64_t reverse;

  static TensorType infer(OperandTypes in);
};

/// Fused. The recurrence of one GRU layer in one direction: (gates [T, B, 3H], weights [H, 3H], bias [3H], h [B, H]).
/// `gates` holds every step's input projection, in the order r, z, n. The result is each step's h, in the input's
/// order.
struct Gru {
  static constexpr std::string_view name = "gru";
  int64_t reverse;

  static TensorType infer(OperandTypes in);
};

/// Fused. softmax(scale * query * key' + mask) * value, from (query [..., T, D], key [..., S, D], value [..., S, E],
/// scale, int64 count, and perhaps mask [..., T, S]), with the same leading sizes; expanding lets heads share their
/// keys. Only the first `count` keys take part, so that one plan serves a cache as it fills. Keys and values may have
/// 16 bits.
struct Attention {
  enum Operand : uint8_t { kQuery, kKey, kValue, kScale, kCount, kMask };
  /// How a key is hidden. Adding minus infinity to a NaN score leaves a NaN, and replacing the score does not.
  enum class Hiding : int64_t { None, Adds, Replaces };
  static constexpr std::string_view name = "attention";
  /// A mask is bool, and true for what is visible. One that adds may be floats instead.
  Hiding mask = Hiding::None;
  /// Of the keys after a query's own position.
  Hiding later_keys = Hiding::None;
  /// If set, a query that sees no key gives zeros, and not NaN.
  int64_t zeroes_masked_rows = 0;
  /// If set, the last query has the position of the last key in use. Otherwise the first has that of the first.
  int64_t queries_are_last = 0;
  /// Whether the keys are state, whose room after the last visible one is spare. Only the planner sets this.
  int64_t reads_cache = 0;

  TensorType infer(OperandTypes in) const;
};

/// The discrete Fourier transform of floats along one dimension, of any length and without scaling. A complex operand
/// or result has a last dimension of 2 after the transformed one.
struct Fft {
  enum class Kind : int64_t {
    Forward,      // [..., n, 2] to [..., n, 2].
    Inverse,      // [..., n, 2] to [..., n, 2].
    RealForward,  // [..., n] to [..., n / 2 + 1, 2].
    RealInverse,  // [..., n / 2 + 1, 2] to [..., n].
  };
  static constexpr std::string_view name = "fft";
  Kind kind;
  int64_t length;

  TensorType infer(OperandTypes in) const;
};

enum class Factorization : int64_t;

/// A factorization from graph/factorization.h, of float matrices [..., M, N], or [..., M, N, 2] if they are complex.
/// The result is [..., L]: each matrix's factors, one after another.
struct Factorize {
  static constexpr std::string_view name = "factorize";
  Factorization kind;
  int64_t is_complex;

  TensorType infer(OperandTypes in) const;
};

/// (A [..., N, N], B [..., N, K]), with the same leading sizes: the X for which A X = B, reading only one triangle of
/// A. Floats, with a last dimension of 2 if they are complex.
struct SolveTriangular {
  static constexpr std::string_view name = "solve_triangular";
  int64_t upper;
  int64_t unit_diagonal;
  int64_t is_complex;

  TensorType infer(OperandTypes in) const;
};

/// (weights, and any scales and shifts) in a form that a back end chose, as `size` elements. Only the planner makes
/// these.
struct Pack {
  static constexpr std::string_view name = "pack";
  int64_t form;
  int64_t groups;
  int64_t size;
  int64_t dtype;  // A DType.
  /// Of integer weights that stay integers: how the operands hold them, and then how the result does.
  Quantized source = {};
  int64_t bits = 0;
  int64_t least_code = 0;
  int64_t scale_groups = 0;
  int64_t scale_bytes = 0;
  /// Of an int8 product: how many of a sum's inputs lie side by side.
  int64_t run = 0;
};

template <class... Primitives>
struct PrimitiveList {
  /// The position of P in the list, by which the tape names it.
  template <class P>
  static constexpr int index_of() {
    int index = 0;
    static_assert((std::is_same_v<P, Primitives> || ...), "add the primitive to AllPrimitives");
    static_cast<void>(((!std::is_same_v<P, Primitives> && ++index > 0) && ...));
    return index;
  }
};

using AllPrimitives =
    PrimitiveList<Input, Parameter, Literal, Iota, Elementwise, Special, Update, Concat, Gather, Scatter, Resample,
                  Sample, Bags, Reduce, Scan, ArgSort, Softmax, Normalize, MatMul, Conv, Correlate, Pool, AdaptivePool,
                  Lstm, Gru, Attention, Fft, Factorize, SolveTriangular, Pack>;

}  // namespace penlight::impl
