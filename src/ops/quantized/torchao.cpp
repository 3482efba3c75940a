// torchao's affine quantization, in which each block of a tensor has a scale and a zero point.

#include <limits>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/quantized/affine.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// A shape in which each dimension lies either within the blocks or across them.
struct BlockShape {
  BlockShape(const Tensor& x, const Dims& block) {
    require(block.size() == x.rank(), "the block {} does not fit {}", block, x);
    for (int dim = 0; dim < x.rank(); ++dim) {
      require(block[dim] > 0 && x.size(dim) % block[dim] == 0, "the block {} does not divide {}", block, x);
      counts.push_back(x.size(dim) / block[dim]);
      if (block[dim] == 1 || counts.back() != 1) add(counts.back(), false);
      if (block[dim] > 1) add(block[dim], true);
    }
  }

  void add(int64_t size, bool is_within) {
    if (is_within) within.push_back(sizes.size());
    sizes.push_back(size);
    of_scales.push_back(is_within ? 1 : size);
  }

  Tensor spread(const Tensor& numbers) const { return reshape(numbers, of_scales); }
  Term spread_zero_points(const OptionalTensor& zero_points) const {
    return zero_points && !is_known_zero(*zero_points) ? Term(spread(*zero_points)) : Term(0);
  }

  Dims sizes;
  Dims of_scales;
  Dims within;
  Dims counts;  // Of the blocks, along each of the tensor's own dimensions.
};

using OptionalScalar = std::optional<Scalar>;

IntegerRange chosen_range(DType dtype, const OptionalScalar& low, const OptionalScalar& high) {
  const IntegerRange whole = range_of(dtype);
  const IntegerRange range{low ? low->to_int() : whole.low, high ? high->to_int() : whole.high};
  require(whole.low <= range.low && range.low < range.high && range.high <= whole.high,
          "the range {} to {} does not fit {}", range.low, range.high, dtype);
  return range;
}

Tensor quantize_affine(const Tensor& x, const Dims& block, const Tensor& scales, const OptionalTensor& zero_points,
                       DType dtype, const OptionalScalar& low, const OptionalScalar& high) {
  const BlockShape shape(x, block);
  const IntegerRange range = chosen_range(dtype, low, high);
  // In the input's own dtype, which decides how the product rounds.
  Tensor levels = unary(ElementOp::Round, reshape(x, shape.sizes) * (1 / shape.spread(scales)));
  if (zero_points) levels = levels + shape.spread(*zero_points);
  return reshape(cast(clamp(levels, range.low, range.high), dtype), x.sizes());
}

Tensor dequantize_affine(const Tensor& x, const Dims& block, const Tensor& scales, const OptionalTensor& zero_points,
                         Unused /*input_dtype*/, Unused /*low*/, Unused /*high*/, DType dtype) {
  const BlockShape shape(x, block);
  const Tensor real = dequantize(reshape(x, shape.sizes), shape.spread(scales), shape.spread_zero_points(zero_points));
  return cast(reshape(real, x.sizes()), dtype);
}

TensorPair choose_affine(const OptionalTensor& input, std::string_view mapping, const Dims& block, DType dtype,
                         const OptionalScalar& least, const OptionalScalar& most, std::optional<double> eps,
                         OptionalDType scale_dtype, OptionalDType zero_point_dtype, bool keepdim) {
  require(input && is_floating(input->dtype()), "expected a tensor of floats");
  const BlockShape shape(*input, block);
  const auto [first, last] = chosen_range(dtype, least, most);
  const Tensor x = reshape(*input, shape.sizes);
  // With nothing within the blocks, torchao reduces the whole tensor.
  const Tensor low = minimum(reduce(x, Reduction::Min, shape.within, keepdim), 0);
  const Tensor high = maximum(reduce(x, Reduction::Max, shape.within, keepdim), 0);
  const double least_scale = eps.value_or(x.dtype() == DType::Float16 ? 0x1p-14 : std::numeric_limits<float>::min());
  const auto span = static_cast<double>(last - first);
  Tensor scale;
  Tensor zero_point;
  if (mapping == "ASYMMETRIC") {
    scale = maximum((high - low) / span, least_scale);
    zero_point = clamp(first - unary(ElementOp::Round, low / scale), first, last);
  } else {
    if (mapping != "SYMMETRIC" && mapping != "SYMMETRIC_NO_CLIPPING_ERR")
      fail(ErrorCode::Unsupported, "the mapping {} is not supported", mapping);
    scale = mapping == "SYMMETRIC" ? maximum(-low, high) / (span / 2) : maximum(low / first, high / last);
    scale = maximum(scale, least_scale);
    zero_point = full(scale.sizes(), (first + last + 1) / 2, scale.dtype());
  }
  const auto shaped = [&](const Tensor& numbers) { return keepdim ? reshape(numbers, shape.counts) : numbers; };
  const DType usual = mapping == "ASYMMETRIC" ? DType::Int32 : x.dtype();
  return {cast(shaped(scale), scale_dtype.value_or(x.dtype())),
          cast(shaped(zero_point), zero_point_dtype.value_or(usual))};
}

}  // namespace

void add_torchao(Registry& ops) {
  ops.declare(Trait::ReadsPackedWeights);
  ops.declare(Trait::Decodes);
  constexpr std::string_view kBlocks = "Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point";
  constexpr std::string_view kBounds = "Scalar? quant_min=None, Scalar? quant_max=None";
  ops.add(fmt::format("torchao::quantize_affine({}, ScalarType output_dtype, {}) -> Tensor", kBlocks, kBounds),
          quantize_affine);
  ops.add(fmt::format("torchao::dequantize_affine({}, ScalarType input_dtype, {}, ScalarType output_dtype=6) -> Tensor",
                      kBlocks, kBounds),
          dequantize_affine);
  ops.add(fmt::format("torchao::choose_qparams_affine(Tensor? input, str mapping_type, SymInt[] block_size, ScalarType "
                      "target_dtype, {}, float? eps=None, ScalarType? scale_dtype=None, ScalarType? "
                      "zero_point_dtype=None, bool keepdim=False) -> (Tensor, Tensor)",
                      kBounds),
          choose_affine);
}

}  // namespace penlight::impl
