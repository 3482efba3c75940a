#include "graph/record.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/layers/losses.h"
#include "ops/reductions/reductions.h"
#include "ops/reductions/statistics.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target, double margin, int64_t reduction) {
  require(target.rank() <= 1 && a.rank() == target.rank() + 1 && b.rank() == a.rank(),
          "the inputs {} and {} do not fit the target {}", a, b, target);
  const auto dot = [](const Tensor& x, const Tensor& y) { return sum(x * y, Dims{-1}); };
  const Tensor cosine = dot(a, b) / sqrt((dot(a, a) + 1e-12) * (dot(b, b) + 1e-12));
  return total(where(eq(target, 1), 1 - cosine, where(eq(target, -1), relu(cosine - margin), 0)), reduction);
}

Tensor hinge_embedding_loss(const Tensor& self, const Tensor& target, double margin, int64_t reduction) {
  return total(where(ne(target, 1), relu(margin - self), 0) + where(ne(target, -1), self, 0), reduction);
}

Tensor margin_ranking_loss(const Tensor& a, const Tensor& b, const Tensor& target, double margin, int64_t reduction) {
  return total(relu(margin - target * (a - b)), reduction);
}

Tensor soft_margin_loss(const Tensor& self, const Tensor& target, int64_t reduction) {
  return total(-log_sigmoid(self * target), reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative, double margin,
                           double p, double eps, bool swap, int64_t reduction) {
  const auto distance = [&](const Tensor& x, const Tensor& y) { return vector_norm(x - y + eps, p, Dims{-1}, false); };
  const Tensor far =
      swap ? minimum(distance(anchor, negative), distance(positive, negative)) : distance(anchor, negative);
  return total(relu(margin + distance(anchor, positive) - far), reduction);
}

Tensor as_samples(const Tensor& scores) {
  require(scores.rank() <= 2, "expected a vector of scores or a batch of them, got {}", scores);
  return scores.rank() == 2 ? scores : reshape(scores, {1, scores.numel()});
}

Tensor multi_margin_loss(const Tensor& self, const Tensor& target, const Scalar& p, const Scalar& margin,
                         const OptionalTensor& weight, int64_t reduction) {
  require(p.equals(1) || p.equals(2), "p must be 1 or 2, got {}", p);
  const Tensor x = as_samples(self);
  const Tensor labels = reshape(target, {x.size(0), 1});
  const Tensor excess = where(eq(iota(x.size(1)), labels), 0, relu(margin - gather(x, 1, labels) + x));
  Tensor losses = mean(p.equals(1) ? excess : excess * excess, Dims{1});
  if (weight) losses = losses * index_select(flatten(*weight), 0, flatten(labels));
  return total(target.rank() == 0 ? squeeze(losses, 0) : losses, reduction);
}

// A sample's labels end at the first that is negative.
TensorPair multilabel_margin(const Tensor& self, const Tensor& target, int64_t reduction) {
  const Tensor x = as_samples(self);
  const Tensor given = reshape(as_indices(target), x.sizes());
  const Tensor counts = eq(cumsum(given < 0, 1), 0);
  const Tensor labels = where(counts, given, 0);
  const Tensor is_target =
      scatter(repeated(0, x.sizes(), DType::Int64), 1, labels, cast(counts, DType::Int64), Scatter::Combine::Max);
  const Tensor excess = relu(1 - unsqueeze(gather(x, 1, labels), 2) + unsqueeze(x, 1));
  const Tensor losses =
      sum(where(unsqueeze(counts, 2) & unsqueeze(eq(is_target, 0), 1), excess, 0), Dims{1, 2}) / x.size(1);
  return {total(self.rank() == 2 ? losses : squeeze(losses, 0), reduction),
          reshape(cast(is_target, self.dtype()), target.sizes())};
}

}  // namespace

void add_margin_losses(Registry& ops) {
  const auto schema = [](std::string_view head) {
    return fmt::format("aten::{}, int reduction=Mean) -> Tensor", head);
  };
  ops.add(schema("cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0."),
          cosine_embedding_loss);
  ops.add(schema("hinge_embedding_loss(Tensor self, Tensor target, float margin=1."), hinge_embedding_loss);
  ops.add(schema("margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0."),
          margin_ranking_loss);
  ops.add(schema("soft_margin_loss(Tensor self, Tensor target"), soft_margin_loss);
  ops.add(schema("triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1., float p=2., "
                 "float eps=1e-06, bool swap=False"),
          triplet_margin_loss);
  ops.add(schema("multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None"),
          multi_margin_loss);
  ops.add(schema("multilabel_margin_loss(Tensor self, Tensor target"),
          [](const Tensor& self, const Tensor& target, int64_t reduction) {
            return std::get<0>(multilabel_margin(self, target, reduction));
          });
  ops.add(
      "aten::multilabel_margin_loss_forward(Tensor self, Tensor target, int reduction) -> (Tensor output, Tensor "
      "is_target)",
      multilabel_margin);
}

}  // namespace penlight::impl
