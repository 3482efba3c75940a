#include "graph/primitives.h"

namespace penlight::impl {
namespace {

void require_floats(const TensorType& x) {
  require(x.dtype == DType::Float32 || x.dtype == DType::Float64, "expected a floating-point tensor, got {}", x);
}

void require_numbers(const TensorType& x) {
  ensure(x.dtype == compute_dtype(x.dtype), "a primitive's operand was not cast to a compute dtype");
}

void require_rank(const TensorType& x, int rank) {
  require(x.rank() == rank, "expected a tensor with {} dimensions, got {}", rank, x);
}

void require_rows(const TensorType& x) { require(x.rank() > 0, "expected at least one dimension, got {}", x); }

void require_same_dtype(const TensorType& a, const TensorType& b) {
  require(a.dtype == b.dtype, "expected tensors of one dtype, got {} and {}", a, b);
}

void require_same_outside(int64_t axis, const TensorType& a, const TensorType& b) {
  bool same = a.rank() == b.rank() && axis >= 0 && axis < a.rank();
  for (int dim = 0; same && dim < a.rank(); ++dim) same = dim == axis || a.sizes[dim] == b.sizes[dim];
  require(same, "the sizes must match except in dimension {}, got {} and {}", axis, a, b);
}

void require_index(int64_t axis, const TensorType& x, const TensorType& index) {
  require(index.dtype == DType::Int64, "indices must be int64, got {}", index);
  require_same_outside(axis, x, index);
}

// Checks the operands of a product with `channels` results. `depth` is the stored length of its sums.
DType product_dtype(const Quantized& how, OperandTypes in, int64_t depth, int64_t channels) {
  const auto is_byte = [](const TensorType& x) { return x.dtype == DType::Int8 || x.dtype == DType::UInt8; };
  if (how.kind == Quantized::Kind::No) {
    require_same_dtype(in[0], in[1]);
    return in[0].dtype;
  }
  if (how.kind == Quantized::Kind::Int8) {
    ensure(in.size() == 3 && is_byte(in[0]) && in[1].dtype == DType::Int8 && in[2].dtype == in[0].dtype,
           "an int8 product has other operands");
    return DType::Float32;
  }
  ensure(in.size() == (how.shift == Quantized::Shift::None ? 3 : 4) && in[0].dtype == DType::Float32 && is_byte(in[1]),
         "a product with quantized weights has other operands");
  for (const TensorType& scales : in.subspan(2)) {
    require(scales.rank() == 2 && scales.sizes == in[2].sizes && scales.sizes[0] > 0 && scales.sizes[1] == channels &&
                depth * (8 / how.bits) % scales.sizes[0] == 0,
            "the scales {} do not fit the weights {}", scales, in[1]);
  }
  return DType::Float32;
}

}  // namespace

TensorType Iota::infer(OperandTypes /*in*/) const { return {DType::Int64, {count}}; }

TensorType Elementwise::infer(OperandTypes in) const {
  ensure(std::ssize(in) == arity_of(op), "an elementwise primitive has the wrong number of operands");
  const TensorType& x = in.back();
  for (const TensorType& other : in) ensure(other.sizes == x.sizes, "elementwise operands were not broadcast");
  if (op == ElementOp::Select) require(in[0].dtype == DType::Bool, "the condition must be bool, got {}", in[0]);
  if (in.size() > 1) require_same_dtype(in[in.size() - 2], x);
  require(accepts(op, x.dtype), "{} is not defined for {}", name_of(op), x);
  return {op == ElementOp::Cast ? static_cast<DType>(cast_to) : is_comparison(op) ? DType::Bool : x.dtype, x.sizes};
}

TensorType Concat::infer(OperandTypes in) const {
  require(!in.empty(), "expected at least one tensor");
  int64_t total = 0;
  for (const TensorType& part : in) {
    require_same_dtype(in[0], part);
    require_same_outside(axis, in[0], part);
    total += part.sizes[axis];
  }
  TensorType result = in[0];
  result.sizes[axis] = total;
  return result;
}

TensorType Gather::infer(OperandTypes in) const {
  require_index(axis, in[0], in[1]);
  return {in[0].dtype, in[1].sizes};
}

TensorType Sample::infer(OperandTypes in) {
  require_rank(in[0], 4);
  ensure(in[1].rank() == 2 && in[1].sizes == in[2].sizes && in[1].sizes[0] == in[0].sizes[0],
         "the places do not fit the pictures");
  return {in[0].dtype, {in[0].sizes[0], in[0].sizes[1], in[1].sizes[1]}};
}

TensorType Bags::infer(OperandTypes in) {
  require_rank(in[0], 2);
  for (const TensorType& vector : in.subspan(1)) require_rank(vector, 1);
  return {in[0].dtype, {in[2].sizes[0], in[0].sizes[1]}};
}

TensorType Resample::infer(OperandTypes in) const {
  require_rank(in[1], 2);
  TensorType result = in[0];
  result.sizes[axis] = in[1].sizes[1];
  return result;
}

TensorType Scatter::infer(OperandTypes in) const {
  require_index(axis, in[0], in[1]);
  require_same_dtype(in[0], in[2]);
  require(in[1].sizes == in[2].sizes, "the index {} and the source {} must have one shape", in[1], in[2]);
  require(in[0].sizes[axis] > 0 || numel(in[1].sizes) == 0, "every index is out of range for {}", in[0]);
  if (combine > Combine::Add) require_numbers(in[0]);
  return in[0];
}

TensorType Reduce::infer(OperandTypes in) const {
  const TensorType& x = in[0];
  require_numbers(x);
  ensure(axes >= 0 && axes <= x.rank(), "a reduction has more axes than its operand");
  const int64_t kept = x.rank() - axes;
  const bool has_identity = reduction == Reduction::Sum || reduction == Reduction::Product;
  require(has_identity || numel(x.sizes.slice(kept, x.rank())) > 0, "there is no extreme of no elements, in {}", x);
  return {x.dtype, x.sizes.slice(0, kept)};
}

TensorType Scan::infer(OperandTypes in) const {
  require_numbers(in[0]);
  require_rows(in[0]);
  return in[0];
}

TensorType ArgSort::infer(OperandTypes in) const {
  require_numbers(in[0]);
  require_rows(in[0]);
  TensorType result{DType::Int64, in[0].sizes};
  require(count >= 0 && count <= result.sizes.back(), "cannot choose {} of {} elements", count, result.sizes.back());
  result.sizes.back() = count;
  return result;
}

TensorType Softmax::infer(OperandTypes in) const {
  require_floats(in[0]);
  require_rows(in[0]);
  return in[0];
}

TensorType Normalize::infer(OperandTypes in) const {
  require_floats(in[0]);
  require_rows(in[0]);
  return in[0];
}

TensorType MatMul::infer(OperandTypes in) const {
  const TensorType& a = in[0];
  const TensorType& b = in[1];
  const int rows = a.rank() - 2;
  ensure(rows >= 0 && a.rank() == b.rank() && a.sizes.slice(0, rows) == b.sizes.slice(0, rows),
         "matmul operands were not broadcast");
  TensorType result{product_dtype(quantized, in, b.sizes[rows], b.sizes.back()), a.sizes};
  require_numbers(result);
  const int64_t depth = b.sizes[rows] * (8 / quantized.bits);
  require(a.sizes.back() == depth, "{} and {} cannot be multiplied: the first has {} columns, the second {} rows", a, b,
          a.sizes.back(), depth);
  result.sizes.back() = b.sizes.back();
  return result;
}

int64_t Window::output_size(int64_t input, int64_t kernel) const {
  constexpr int64_t kLimit = int64_t{1} << 30;  // Keeps the products below from overflowing.
  require(kernel > 0 && stride > 0 && dilation > 0, "kernel size {}, stride {} and dilation {} must all be positive",
          kernel, stride, dilation);
  require(pad_before >= 0 && pad_after >= 0, "padding must not be negative, got {} and {}", pad_before, pad_after);
  for (const int64_t value : {kernel, stride, dilation, pad_before, pad_after}) {
    require(value < kLimit, "{} is too large for a kernel size, stride, dilation or padding", value);
  }
  const int64_t padded = pad_before + input + pad_after;
  const int64_t reach = (kernel - 1) * dilation + 1;
  require(reach <= padded, "the kernel covers {} elements, but the padded input has only {}", reach, padded);
  return (padded - reach) / stride + 1;
}

TensorType Conv::infer(OperandTypes in) const {
  const TensorType& x = in[0];
  const TensorType& weight = in[1];
  require_rank(x, 4);
  require_rank(weight, 4);
  const DType dtype = product_dtype(quantized, in, numel(weight.sizes.slice(1, 4)), weight.sizes[0]);
  require_floats({dtype, x.sizes});
  require(groups > 0 && weight.sizes[0] % groups == 0, "the weight {} does not divide into {} groups", weight, groups);
  require(x.sizes[1] % groups == 0 && x.sizes[1] / groups == weight.sizes[1],
          "the weight {} in {} groups does not fit the {} channels of the input {}", weight, groups, x.sizes[1], x);
  return {dtype,
          {x.sizes[0], weight.sizes[0], window[0].output_size(x.sizes[2], weight.sizes[2]),
           window[1].output_size(x.sizes[3], weight.sizes[3])}};
}

TensorType Correlate::infer(OperandTypes in) const {
  require_rank(in[0], 4);
  require_rank(in[1], 4);
  const TensorType weights{in[1].dtype, {in[1].sizes[1], in[0].sizes[1] / conv.groups, kernel[0], kernel[1]}};
  ensure(parts > 0 && conv.infer(std::array{in[0], weights}).sizes == in[1].sizes, "a correlation's sizes disagree");
  return {weights.dtype, {parts, kernel[0], kernel[1], weights.sizes[1], weights.sizes[0]}};
}

TensorType Pool::infer(OperandTypes in) const {
  require_rank(in[0], 4);
  require_floats(in[0]);
  TensorType result = in[0];
  for (int i = 0; i < 2; ++i) {
    const int64_t input = in[0].sizes[2 + i];
    require(input > 0, "cannot pool the empty input {}", in[0]);
    Window extended = window[i];
    if (ceil_mode != 0 && extended.stride > 0 && extended.stride < kMaxElements && extended.pad_after < kMaxElements) {
      extended.pad_after += extended.stride - 1;
    }
    int64_t output = extended.output_size(input, kernel[i]);
    // A window that would start beyond the input is dropped.
    if (ceil_mode != 0 && (output - 1) * extended.stride >= input + extended.pad_before) --output;
    result.sizes[2 + i] = output;
  }
  return result;
}

TensorType AdaptivePool::infer(OperandTypes in) const {
  const TensorType& x = in[0];
  require_rank(x, 4);
  require_floats(x);
  require(x.sizes[2] > 0 && x.sizes[3] > 0, "cannot pool the empty input {}", x);
  return {x.dtype, {x.sizes[0], x.sizes[1], output[0], output[1]}};
}

TensorType Lstm::infer(OperandTypes in) {
  const TensorType& gates = in[0];
  require_rank(gates, 3);
  require_floats(gates);
  for (const TensorType& other : in) require_same_dtype(gates, other);
  const int64_t hidden = gates.sizes[2] / 4;
  const Dims state = {gates.sizes[1], hidden};
  require(gates.sizes[2] == 4 * hidden && in[1].sizes == Dims{hidden, 4 * hidden},
          "the recurrent weights {} do not fit {} gates", in[1], gates.sizes[2]);
  require(in[2].sizes == state && in[3].sizes == state, "expected states of shape {}, got {} and {}", state, in[2],
          in[3]);
  return {gates.dtype, {gates.sizes[0] + 1, gates.sizes[1], hidden}};
}

TensorType Gru::infer(OperandTypes in) {
  const TensorType& gates = in[0];
  require_rank(gates, 3);
  require_floats(gates);
  for (const TensorType& other : in) require_same_dtype(gates, other);
  const int64_t hidden = gates.sizes[2] / 3;
  require(gates.sizes[2] == 3 * hidden && in[1].sizes == Dims{hidden, 3 * hidden} && in[2].sizes == Dims{3 * hidden},
          "the recurrent weights {} and bias {} do not fit {} gates", in[1], in[2], gates.sizes[2]);
  const Dims state = {gates.sizes[1], hidden};
  require(in[3].sizes == state, "expected a state of shape {}, got {}", state, in[3]);
  return {gates.dtype, concat({gates.sizes[0]}, state)};
}

TensorType Attention::infer(OperandTypes in) const {
  ensure(in.size() == (mask == Hiding::None ? kMask : kMask + 1), "attention has the wrong number of operands");
  const TensorType& query = in[kQuery];
  require_floats(query);
  const int rows = query.rank() - 2;
  const auto matrices = [&](int64_t height, int64_t width) {
    return concat(query.sizes.slice(0, rows), {height, width});
  };
  const int64_t keys = in[kKey].sizes[rows];
  const int64_t width = in[kValue].sizes.back();
  ensure(in[kKey].sizes == matrices(keys, query.sizes.back()) && in[kValue].sizes == matrices(keys, width) &&
             (mask == Hiding::None || in[kMask].sizes == matrices(query.sizes[rows], keys)),
         "attention's operands were not broadcast");
  return {query.dtype, matrices(query.sizes[rows], width)};
}

TensorType Fft::infer(OperandTypes in) const {
  const TensorType& x = in[0];
  require_floats(x);
  require(length > 0, "cannot transform {} points", length);
  const Dims real = {length};
  const Dims full = {length, 2};
  const Dims half = {length / 2 + 1, 2};
  const Dims& from = kind == Kind::RealForward ? real : kind == Kind::RealInverse ? half : full;
  const Dims& to = kind == Kind::RealForward ? half : kind == Kind::RealInverse ? real : full;
  const int batch = x.rank() - from.size();
  require(batch >= 0 && x.sizes.slice(batch, x.rank()) == from, "expected a shape that ends in {}, got {}", from, x);
  return {x.dtype, concat(x.sizes.slice(0, batch), to)};
}

}  // namespace penlight::impl
