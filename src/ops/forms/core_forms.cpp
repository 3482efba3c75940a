// The inner forms that PyTorch's public operators become when a graph is exported or decomposed to Core ATen.
// Many also return what a gradient would need. Where nothing reads that, the tape drops it.

#include <algorithm>
#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"

#include "graph/history.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/layers/normalization.h"
#include "ops/reductions/reductions.h"
#include "ops/reductions/statistics.h"
#include "ops/shapes/views.h"
#include "ops/signal/fourier.h"

namespace penlight::impl {
namespace {

// A normalisation's `result`, with the mean and the reciprocal deviation of `x` over `dims`.
TensorTriple with_statistics(const Tensor& result, const Tensor& x, const OptionalTensor& weight, const Dims& dims,
                             bool keepdim, double eps) {
  const DType dtype = weight ? weight->dtype() : x.dtype();
  const Tensor wide = widen(x);
  return {result, cast(mean(wide, dims, keepdim), dtype),
          cast(1 / sqrt(variance(wide, dims, 0, keepdim) + eps), dtype)};
}

TensorTriple native_batch_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                               const OptionalTensor& running_mean, const OptionalTensor& running_var, bool training,
                               double momentum, double eps) {
  const Tensor result = batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps);
  if (!training) {
    const DType dtype = running_mean.value_or(input).dtype();
    return {result, full({0}, 0, dtype), full({0}, 0, dtype)};
  }
  Dims others = Dims::iota(input.rank());
  others.erase(1);
  return with_statistics(result, input.detached(), weight, others, false, eps);
}

TensorTriple batch_norm_with_stats(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                                   const Tensor& running_mean, const Tensor& running_var, bool training,
                                   double momentum, double eps) {
  return native_batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps);
}

TensorTriple batch_norm_without_stats(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                                      bool training, double momentum, double eps) {
  return native_batch_norm(input, weight, bias, {}, {}, training, momentum, eps);
}

TensorTriple batch_norm_in_evaluation(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                                      const Tensor& running_mean, const Tensor& running_var, double momentum,
                                      double eps) {
  return native_batch_norm(input, weight, bias, running_mean, running_var, false, momentum, eps);
}

// The last result is cuDNN's.
template <bool kTraining, class Statistic>
auto batch_norm_and_reserve(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                            const Statistic& running_mean, const Statistic& running_var, double momentum, double eps) {
  return std::tuple_cat(native_batch_norm(input, weight, bias, running_mean, running_var, kTraining, momentum, eps),
                        std::tuple(full({0}, 0, DType::UInt8)));
}

// It returns the new running statistics too, and leaves the given ones alone.
Value functional_batch_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                            const Tensor& running_mean, const Tensor& running_var, bool training, double momentum,
                            double eps) {
  const Tensor new_mean = clone(running_mean);
  const Tensor new_var = clone(running_var);
  const auto [result, centre, scale] =
      native_batch_norm(input, weight, bias, new_mean, new_var, training, momentum, eps);
  return Value::tuple({result, centre, scale, new_mean, new_var});
}

TensorTriple native_layer_norm(const Tensor& input, const Dims& shape, const OptionalTensor& weight,
                               const OptionalTensor& bias, double eps) {
  const Tensor result = layer_norm(input, shape, weight, bias, eps);
  const Dims dims = Dims::iota(input.rank()).slice(input.rank() - shape.size(), input.rank());
  return with_statistics(result, input.detached(), weight, dims, true, eps);
}

TensorTriple native_group_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                               Unused /*batch*/, Unused /*channels*/, Unused /*plane*/, int64_t groups, double eps) {
  const Tensor result = group_norm(input, groups, weight, bias, eps);
  const Tensor grouped = unflatten(input, 1, {groups, input.size(1) / groups});
  return with_statistics(result, grouped, weight, Dims::iota(grouped.rank()).slice(2, grouped.rank()), false, eps);
}

// A row that is masked out altogether gives zeros, not NaN.
Tensor safe_softmax(const Tensor& self, int64_t dim, OptionalDType dtype) {
  const Tensor x = cast(self, dtype.value_or(self.dtype()));
  const Tensor is_masked = all(eq(x, -HUGE_VAL), Dims{dim}, true);
  return where(is_masked, 0, softmax(is_tracked(x) ? where(is_masked, 0, x) : x, dim));
}

Tensor to_copy(const Tensor& self, OptionalDType dtype, Strided /*layout*/, Unused /*device*/, Unused /*pin_memory*/,
               Unused /*non_blocking*/, OptionalFormat format) {
  const Tensor converted = cast(self, dtype.value_or(self.dtype()));
  const Dims order = order_of(format.value_or(MemoryFormat::Preserve), self.view());
  return converted.is(self) ? copy_in_order(self, order) : in_order(converted, order);
}

// Zeros, like every empty tensor here.
Tensor empty_strided(const Dims& sizes, const Dims& strides, OptionalDType dtype, Strided /*layout*/, Unused /*device*/,
                     Unused /*pin_memory*/) {
  const View view{sizes, strides};
  require(view.fits_in(kMaxElements), "no tensor has the sizes {} with the strides {}", sizes, strides);
  return full({view.extent()}, 0, dtype.value_or(DType::Float32)).with_view(view);
}

Tensor empty_permuted(const Dims& sizes, const Dims& order, OptionalDType dtype, Strided /*layout*/, Unused /*device*/,
                      Unused /*pin_memory*/) {
  require(order.size() == sizes.size(), "the order {} does not fit the sizes {}", order, sizes);
  return copy_in_order(repeated(0, sizes, dtype.value_or(DType::Float32)), wrap_dims(order, sizes.size()));
}

// `normalization` is 0 for none, 1 for the root of the length, and 2 for the length.
Tensor fourier_transform(const Tensor& x, Fft::Kind kind, int64_t length, int64_t dim, int64_t normalization) {
  require(normalization >= 0 && normalization <= 2, "the normalization must be 0, 1 or 2, got {}", normalization);
  return fourier(x, kind, length, dim,
                 std::pow(static_cast<double>(length), -0.5 * static_cast<double>(normalization)));
}

// As PyTorch lays out a result: the transformed dimensions are the innermost, and keep their order.
Tensor with_innermost(const Tensor& x, const Dims& dims) {
  const Dims transformed = wrap_dims(dims, x.rank());
  Dims order;
  for (const int count : {0, 1}) {
    for (int dim = 0; dim < x.rank(); ++dim) {
      if (std::ranges::count(transformed, dim) == count) order.push_back(dim);
    }
  }
  return in_order(x, order);
}

Tensor complex_fft(const Tensor& self, const Dims& dims, int64_t normalization, bool forward) {
  Tensor x = self;
  for (const int64_t dim : dims) {
    x = fourier_transform(x, forward ? Fft::Kind::Forward : Fft::Kind::Inverse, x.size(dim), dim, normalization);
  }
  return x.is(self) ? clone(self) : with_innermost(x, dims);
}

Tensor fft_from_real(const Tensor& self, const Dims& dims, int64_t normalization, bool onesided) {
  require(!dims.empty(), "there is no dimension to transform");
  const Fft::Kind kind = onesided ? Fft::Kind::RealForward : Fft::Kind::Forward;
  const Tensor x = fourier_transform(self, kind, self.size(dims.back()), dims.back(), normalization);
  return dims.size() == 1 ? x
                          : with_innermost(complex_fft(x, dims.slice(0, dims.size() - 1), normalization, true), dims);
}

Tensor fft_to_real(const Tensor& self, const Dims& dims, int64_t normalization, int64_t length) {
  require(!dims.empty(), "there is no dimension to transform");
  const Tensor x = dims.size() == 1 ? self : complex_fft(self, dims.slice(0, dims.size() - 1), normalization, false);
  return fourier_transform(x, Fft::Kind::RealInverse, length, dims.back(), normalization);
}

void add_native_norms(Registry& ops) {
  const auto schema = [](std::string_view name, std::string_view middle, std::string_view more_results = {}) {
    return fmt::format(
        "aten::{}(Tensor input, Tensor? weight, Tensor? bias, {}, float momentum, float eps) -> (Tensor, Tensor, "
        "Tensor{})",
        name, middle, more_results);
  };
  ops.add(schema("native_batch_norm", "Tensor? running_mean, Tensor? running_var, bool training"), native_batch_norm);
  ops.add(schema("_native_batch_norm_legit", "Tensor(a!) running_mean, Tensor(b!) running_var, bool training"),
          batch_norm_with_stats);
  ops.add(schema("_native_batch_norm_legit.no_stats", "bool training"), batch_norm_without_stats);
  ops.add(schema("_native_batch_norm_legit_no_training", "Tensor running_mean, Tensor running_var"),
          batch_norm_in_evaluation);
  ops.add(schema("_native_batch_norm_legit_functional", "Tensor running_mean, Tensor running_var, bool training",
                 ", Tensor, Tensor"),
          functional_batch_norm);
  ops.add(schema("_batch_norm_with_update", "Tensor(a!) running_mean, Tensor(b!) running_var", ", Tensor"),
          batch_norm_and_reserve<true, Tensor>);
  ops.add(schema("_batch_norm_with_update_functional", "Tensor running_mean, Tensor running_var",
                 ", Tensor, Tensor, Tensor"),
          [](const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias, const Tensor& running_mean,
             const Tensor& running_var, double momentum, double eps) {
            const TensorPair running = {clone(running_mean), clone(running_var)};
            return std::tuple_cat(batch_norm_and_reserve<true>(input, weight, bias, std::get<0>(running),
                                                               std::get<1>(running), momentum, eps),
                                  running);
          });
  ops.add(schema("_batch_norm_no_update", "Tensor? running_mean, Tensor? running_var", ", Tensor"),
          batch_norm_and_reserve<false, OptionalTensor>);
  ops.add(
      "aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps) -> "
      "(Tensor, Tensor, Tensor)",
      native_layer_norm);
  ops.add(
      "aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, int group, "
      "float eps) -> (Tensor, Tensor, Tensor)",
      native_group_norm);
}

void add_other_names(Registry& ops) {
  ops.add_alias("aten::sym_size.int(Tensor self, int dim) -> SymInt", "aten::size.int");
  ops.add_alias("aten::sym_stride.int(Tensor self, int dim) -> SymInt", "aten::stride.int");
  ops.add_alias("aten::sym_numel(Tensor self) -> SymInt", "aten::numel");
  ops.add_alias("aten::sym_storage_offset(Tensor self) -> SymInt", "aten::storage_offset");
  ops.add_alias("aten::_local_scalar_dense(Tensor self) -> Scalar", "aten::item");
  ops.add_alias("aten::lift_fresh(Tensor(a) self) -> Tensor(a)", "aten::alias");
  ops.add_alias("aten::_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size) -> Tensor",
                "aten::adaptive_avg_pool2d");
  ops.add_alias("aten::_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size) -> Tensor",
                "aten::adaptive_avg_pool3d");
  ops.add_alias("aten::_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor", "aten::cdist");
  ops.add_alias("aten::_unsafe_index.Tensor(Tensor self, Tensor?[] indices) -> Tensor", "aten::index.Tensor");
  ops.add_alias(
      "aten::_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
      "aten::index_put");
  ops.add_alias("aten::_unsafe_index.Tensor_hacked_twin(Tensor self, Tensor[] indices) -> Tensor",
                "aten::index.Tensor_hacked_twin");
  ops.add_alias(
      "aten::_unsafe_index_put.hacked_twin(Tensor self, Tensor[] indices, Tensor values, bool accumulate=False) -> "
      "Tensor",
      "aten::index_put.hacked_twin");
  for (const int rank : {2, 3}) {
    ops.add_alias(fmt::format("aten::grid_sampler_{}d(Tensor input, Tensor grid, int interpolation_mode, int "
                              "padding_mode, bool align_corners) -> Tensor",
                              rank),
                  "aten::grid_sampler");
  }
  ops.add_alias("aten::native_channel_shuffle(Tensor self, SymInt groups) -> Tensor", "aten::channel_shuffle");
  ops.add_alias("aten::special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", "aten::softmax.int");
  ops.add_alias("aten::special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
                "aten::log_softmax.int");
  ops.add_alias("aten::special_logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", "aten::logsumexp");
  ops.add_alias("aten::special_logit(Tensor self, float? eps=None) -> Tensor", "aten::logit");
  ops.add_alias("aten::special_round(Tensor self, *, int decimals=0) -> Tensor", "aten::round.decimals");
  ops.add_alias("aten::special_xlogy(Tensor self, Tensor other) -> Tensor", "aten::xlogy.Tensor");
  ops.add_alias("aten::special_xlogy.other_scalar(Tensor self, Scalar other) -> Tensor", "aten::xlogy.Scalar_Other");
  ops.add_alias("aten::special_xlogy.self_scalar(Scalar self, Tensor other) -> Tensor", "aten::xlogy.Scalar_Self");
}

}  // namespace

void add_core_forms(Registry& ops) {
  ops.declare(Trait::Rearranges, {"aten::_to_copy"});
  ops.declare(Trait::HasFixedMode, {"aten::_native_batch_norm_legit_no_training", "aten::_batch_norm_no_update"});
  add_native_norms(ops);
  add_other_names(ops);

  ops.add("aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", safe_softmax);
  ops.add("aten::lift_fresh_copy(Tensor self) -> Tensor", copy_of);
  ops.add(
      fmt::format("aten::_to_copy(Tensor self, *, {}, bool non_blocking=False, MemoryFormat? memory_format=None) -> "
                  "Tensor",
                  kTensorOptions),
      to_copy);
  ops.add(fmt::format("aten::empty_strided(SymInt[] size, SymInt[] stride, *, {}) -> Tensor", kTensorOptions),
          empty_strided);
  ops.add(fmt::format("aten::new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, {}) -> Tensor",
                      kTensorOptions),
          [](const Tensor& self, const Dims& sizes, const Dims& strides, OptionalDType dtype, Strided layout,
             Unused device, Unused pin_memory) {
            return empty_strided(sizes, strides, dtype.value_or(self.dtype()), layout, device, pin_memory);
          });
  ops.add(fmt::format("aten::empty_permuted(SymInt[] size, int[] physical_layout, *, {}) -> Tensor", kTensorOptions),
          empty_permuted);
  ops.add("aten::_fft_c2c(Tensor self, SymInt[] dim, int normalization, bool forward) -> Tensor", complex_fft);
  ops.add("aten::_fft_r2c(Tensor self, int[] dim, int normalization, bool onesided) -> Tensor", fft_from_real);
  ops.add("aten::_fft_c2r(Tensor self, int[] dim, int normalization, SymInt last_dim_size) -> Tensor", fft_to_real);
}

}  // namespace penlight::impl
