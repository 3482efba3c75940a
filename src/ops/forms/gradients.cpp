#include "core/function_ref.h"
#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/layers/convolution.h"
#include "ops/layers/losses.h"
#include "ops/layers/pooling.h"
#include "ops/linalg/matmul.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// The gradients that a graph names when it was exported with its backward pass.

// Which of the input, the weight and the bias need a gradient.
using Wanted = std::vector<bool>;

TensorTriple only_wanted(const Wanted& wanted, const Tensor& input, const Tensor& weight, const Tensor& bias) {
  require(wanted.size() == 3, "output_mask must have 3 values, got {}", wanted.size());
  return {wanted[0] ? input : Tensor(), wanted[1] ? weight : Tensor(), wanted[2] ? bias : Tensor()};
}

Dims all_but(int kept, int rank) {
  Dims dims = Dims::iota(rank);
  dims.erase(wrap_dim(kept, rank));
  return dims;
}

// Of a plain convolution from `x` to `y`: the convolution of one with the other, over the batch instead of channels.
Tensor weight_gradient(const Tensor& x, const Tensor& y, const Dims& sizes, const Dims& stride, const Dims& padding,
                       const Dims& dilation, int64_t groups) {
  const Tensor across = flatten(transpose(unflatten(x, 1, {groups, sizes[1]}), 0, 2), 1, 2);
  const Tensor wide = transpose(
      general_convolution(across, transpose(y, 0, 1), {}, dilation, padding, stride, false, {0}, groups), 0, 1);
  Tensor result = wide;
  for (int dim = 2; dim < sizes.size(); ++dim) result = narrow(result, dim, 0, sizes[dim]);
  return contiguous(result);
}

TensorTriple convolution_backward(const Tensor& grad, const Tensor& input, const Tensor& weight, Unused /*bias_sizes*/,
                                  const Dims& stride, const Dims& padding, const Dims& dilation, bool transposed,
                                  const Dims& output_padding, int64_t groups, const Wanted& wanted) {
  const Dims output =
      general_convolution(input, weight, {}, stride, padding, dilation, transposed, output_padding, groups).sizes();
  require(grad.sizes() == output && input.rank() == weight.rank(), "the gradient {} does not fit an output of {}", grad,
          output);
  const int spatial = input.rank() - 2;
  Dims unread;  // What the last window left of each dimension.
  for (int i = 0; i < spatial; ++i) {
    const int64_t reach = per_dimension(dilation, spatial, "dilation")[i] * (weight.size(2 + i) - 1) + 1;
    unread.push_back((input.size(2 + i) + 2 * per_dimension(padding, spatial, "padding")[i] - reach) %
                     per_dimension(stride, spatial, "stride")[i]);
  }
  Tensor back = general_convolution(grad, weight, {}, stride, padding, dilation, !transposed, unread, groups);
  for (int dim = 2; dim < input.rank(); ++dim) back = narrow(back, dim, 0, input.size(dim));
  return only_wanted(wanted, like_image(back, input),
                     weight_gradient(transposed ? grad : input, transposed ? input : grad, weight.sizes(), stride,
                                     padding, dilation, groups),
                     sum(grad, all_but(1, grad.rank())));
}

// An average over boxes is a matrix along each dimension, which pooling the identity gives.
Tensor spread_over_boxes(const Tensor& grad, const Tensor& self, FunctionRef<Tensor(const Tensor&, int)> pool_rows) {
  const auto matrix = [&](int i) {
    const Tensor place = iota(self.size(i - 2));
    return pool_rows(cast(eq(unsqueeze(place, 1), place), grad.dtype()), i);
  };
  return like_image(matmul(matrix(0), matmul(grad, transpose(matrix(1), 0, 1))), self);
}

Tensor avg_pool2d_backward(const Tensor& grad, const Tensor& self, const Dims& kernel, const Dims& stride,
                           const Dims& padding, bool ceil_mode, bool count_include_pad, OptionalInt divisor) {
  return spread_over_boxes(grad, self, [&](const Tensor& rows, int i) {
    return avg_pool_rows(rows, per_dimension(kernel, 2, "kernel_size")[i],
                         per_dimension(stride.empty() ? kernel : stride, 2, "stride")[i],
                         per_dimension(padding, 2, "padding")[i], ceil_mode, count_include_pad,
                         divisor && i == 1 ? 1 : divisor);
  });
}

Tensor adaptive_avg_pool2d_backward(const Tensor& grad, const Tensor& self) {
  return spread_over_boxes(grad, self,
                           [&](const Tensor& rows, int i) { return adaptive_avg_pool_rows(rows, grad.size(i - 2)); });
}

Tensor max_pool2d_backward(const Tensor& grad, const Tensor& self, Unused /*kernel*/, Unused /*stride*/,
                           Unused /*padding*/, Unused /*dilation*/, Unused /*ceil_mode*/, const Tensor& indices) {
  const Tensor zeros = flatten(repeated(0, self.sizes(), grad.dtype()), -2, -1);
  return like_image(
      reshape(scatter(zeros, -1, flatten(indices, -2, -1), flatten(grad, -2, -1), Scatter::Combine::Add), self.sizes()),
      self);
}

Tensor embedding_backward(const Tensor& grad, const Tensor& indices, int64_t count, int64_t padding,
                          bool scale_by_frequency) {
  const Tensor ids = flatten(as_indices(indices));
  Tensor rows = where(unsqueeze(eq(ids, padding), 1), 0, reshape(grad, {ids.numel(), grad.size(-1)}));
  if (scale_by_frequency) {
    const Tensor counts = index_update(repeated(0, {count}, DType::Int64), 0, ids, literal(1, DType::Int64), true);
    rows = rows / unsqueeze(index_select(counts, 0, ids), 1);
  }
  return index_update(repeated(0, {count, grad.size(-1)}, grad.dtype()), 0, ids, rows, true);
}

// Through (x - mean) * rstd along the last dimension, given that as `normal`.
Tensor through_normalization(const Tensor& grad, const Tensor& normal, const Tensor& rstd) {
  return (grad - mean(grad, Dims{-1}, true) - normal * mean(grad * normal, Dims{-1}, true)) * rstd;
}

TensorTriple layer_norm_backward(const Tensor& grad, const Tensor& input, const Dims& shape, const Tensor& centre,
                                 const Tensor& rstd, const OptionalTensor& weight, Unused /*bias*/,
                                 const Wanted& wanted) {
  const Dims sizes = {centre.numel(), numel(shape)};
  const Tensor scale = reshape(rstd, {sizes[0], 1});
  const Tensor normal = (reshape(input, sizes) - reshape(centre, scale.sizes())) * scale;
  const Tensor g = reshape(grad, sizes);
  return only_wanted(
      wanted,
      reshape(contiguous(through_normalization(weight ? g * flatten(*weight) : g, normal, scale)), input.sizes()),
      reshape(sum(g * normal, Dims{0}), shape), reshape(sum(g, Dims{0}), shape));
}

TensorTriple group_norm_backward(const Tensor& grad, const Tensor& input, const Tensor& centre, const Tensor& rstd,
                                 const OptionalTensor& weight, int64_t batch, int64_t channels, int64_t plane,
                                 int64_t groups, const Wanted& wanted) {
  require(groups > 0, "the number of groups must be positive, got {}", groups);
  const Dims by_group = {batch, groups, numel({channels / groups, plane})};
  const Tensor scale = reshape(rstd, {batch, groups, 1});
  const Tensor normal = (reshape(input, by_group) - reshape(centre, scale.sizes())) * scale;
  const Tensor g = reshape(grad, {batch, channels, plane});
  const Tensor back = through_normalization(reshape(weight ? g * unsqueeze(*weight, 1) : g, by_group), normal, scale);
  return only_wanted(wanted, like_image(reshape(back, input.sizes()), input),
                     sum(g * reshape(normal, g.sizes()), Dims{0, 2}), sum(g, Dims{0, 2}));
}

template <auto kView, class... Arguments>
Tensor through_view(const Tensor& grad, const Dims& sizes, Arguments... arguments) {
  Tensor result = full(sizes, 0, grad.dtype());
  write(kView(result, arguments...), grad);
  return result;
}

void add_of_activations(Registry& ops) {
  constexpr std::string_view kSoftmax =
      "softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor";
  ops.add(fmt::format("aten::_{}", kSoftmax), [](const Tensor& grad, const Tensor& y, int64_t dim, DType dtype) {
    return contiguous(cast(y * (grad - sum(grad * y, Dims{dim}, true)), dtype));
  });
  ops.add(fmt::format("aten::_log_{}", kSoftmax), [](const Tensor& grad, const Tensor& y, int64_t dim, DType dtype) {
    return contiguous(cast(grad - exp(y) * sum(grad, Dims{dim}, true), dtype));
  });
  ops.add("aten::sigmoid_backward(Tensor grad_output, Tensor output) -> Tensor",
          [](const Tensor& grad, const Tensor& y) { return grad * (1 - y) * y; });
  ops.add("aten::tanh_backward(Tensor grad_output, Tensor output) -> Tensor",
          [](const Tensor& grad, const Tensor& y) { return grad * (1 - y * y); });
  ops.add(
      "aten::threshold_backward(Tensor grad_output, Tensor self, Scalar threshold) -> Tensor",
      [](const Tensor& grad, const Tensor& x, const Scalar& limit) { return where(x <= Term::fixed(limit), 0, grad); });
  ops.add("aten::native_dropout_backward(Tensor grad_output, Tensor mask, float scale) -> Tensor",
          [](const Tensor& grad, const Tensor& mask, double scale) { return grad * mask * scale; });
}

Tensor nll_loss_backward(const Tensor& grad, const Tensor& self, const Tensor& target, const OptionalTensor& weight,
                         int64_t reduction, int64_t ignored, const Tensor& total_weight) {
  const Tensor labels = unsqueeze(target, -1);
  const Tensor shares = reduction == kMeanLoss ? grad / total_weight : self.rank() == 2 ? unsqueeze(grad, -1) : grad;
  return reshape(where(eq(labels, iota(self.size(-1))) & ne(labels, ignored), -(weight ? shares * *weight : shares), 0),
                 self.sizes());
}

Tensor binary_cross_entropy_backward(const Tensor& grad, const Tensor& self, const Tensor& target,
                                     const OptionalTensor& weight, int64_t reduction) {
  const Tensor each = grad * (self - target) / maximum((1 - self) * self, 1e-12);
  return (weight ? each * *weight : each) / (reduction == kMeanLoss ? self.numel() : 1);
}

void add_of_choices(Registry& ops) {
  ops.add("aten::index_select_backward(Tensor grad, SymInt[] self_sizes, int dim, Tensor index) -> Tensor",
          [](const Tensor& grad, const Dims& sizes, int64_t dim, const Tensor& index) {
            return index_update(repeated(0, sizes, grad.dtype()), dim, index, grad, true);
          });
  ops.add(
      "aten::value_selecting_reduction_backward(Tensor grad, int dim, Tensor indices, SymInt[] sizes, bool keepdim) -> "
      "Tensor",
      [](const Tensor& grad, int64_t dim, const Tensor& indices, const Dims& sizes, bool keepdim) {
        const auto kept = [&](const Tensor& x) { return keepdim ? x : unsqueeze(x, dim); };
        return scatter(repeated(0, sizes, grad.dtype()), dim, kept(indices), kept(grad), Scatter::Combine::Replace);
      });
  ops.add(
      "aten::embedding_backward(Tensor grad, Tensor indices, SymInt num_weights, SymInt padding_idx, bool "
      "scale_grad_by_freq, bool sparse) -> Tensor",
      [](const Tensor& grad, const Tensor& indices, int64_t count, int64_t padding, bool scale, Unused /*sparse*/) {
        return embedding_backward(grad, indices, count, padding, scale);
      });
}

}  // namespace

void add_gradients(Registry& ops) {
  constexpr std::string_view kThree = "bool[3] output_mask) -> (Tensor, Tensor, Tensor)";
  ops.add(
      fmt::format(
          "aten::convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, SymInt[] "
          "stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, {}",
          kThree),
      convolution_backward);
  ops.add(fmt::format("aten::native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, "
                      "Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, {}",
                      kThree),
          layer_norm_backward);
  ops.add(fmt::format("aten::native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, "
                      "Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, {}",
                      kThree),
          group_norm_backward);
  constexpr std::string_view kPool =
      "Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding";
  ops.add(fmt::format(
              "aten::avg_pool2d_backward({}, bool ceil_mode, bool count_include_pad, int? divisor_override) -> Tensor",
              kPool),
          avg_pool2d_backward);
  ops.add(fmt::format(
              "aten::max_pool2d_with_indices_backward({}, int[2] dilation, bool ceil_mode, Tensor indices) -> Tensor",
              kPool),
          max_pool2d_backward);
  ops.add("aten::_adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self) -> Tensor",
          adaptive_avg_pool2d_backward);
  ops.add(
      "aten::embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, SymInt padding_idx, bool "
      "scale_grad_by_freq) -> Tensor",
      embedding_backward);
  ops.add("aten::select_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt index) -> Tensor",
          through_view<impl::select, int64_t, int64_t>);
  ops.add(
      "aten::slice_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt start, SymInt end, SymInt step) "
      "-> Tensor",
      through_view<slice, int64_t, int64_t, int64_t, int64_t>);
  add_of_activations(ops);
  add_of_choices(ops);
  ops.add(
      "aten::nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, SymInt "
      "ignore_index, Tensor total_weight) -> Tensor",
      nll_loss_backward);
  ops.add(
      "aten::binary_cross_entropy_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight=None, int "
      "reduction=Mean) -> Tensor",
      binary_cross_entropy_backward);
}

}  // namespace penlight::impl
