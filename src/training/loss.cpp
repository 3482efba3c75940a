#include "training/loss.h"

#include "core/allowance.h"
#include "graph/record.h"
#include "graph/recorder.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/layers/losses.h"
#include "ops/reductions/reductions.h"
#include "values/dict.h"

namespace penlight::impl::training {
namespace {

void add_tensors(const Value& value, std::vector<Tensor>& tensors, int depth) {
  check_nesting(depth, "a value is");
  if (value.is_tensor()) tensors.push_back(value.to_tensor());
  if (value.is_sequence()) {
    for (const Value& item : value.items()) add_tensors(item, tensors, depth + 1);
  } else if (value.kind() == Value::Kind::Dict) {
    for (const auto& [key, item] : value.to_dict().entries()) add_tensors(item, tensors, depth + 1);
  }
}

Tensor compare(const TrainerOptions& options, const Tensor& output, const Tensor& target) {
  if (options.loss == Loss::Output && !target.defined()) return mean(output);
  require(target.defined(), "it needs a target for the output {}", output);
  const bool has_classes = options.loss == Loss::CrossEntropy || options.loss == Loss::NegativeLogLikelihood;
  if (has_classes && !is_floating(target.dtype())) {
    require(output.rank() > 0, "expected scores for classes, got {}", output);
    const Tensor labels = cast(target, DType::Int64);
    if (options.loss == Loss::NegativeLogLikelihood) return mean_negative_log_likelihood(output, labels);
    return mean_cross_entropy(output, labels, options.label_smoothing);
  }
  // PyTorch would broadcast [N] against [N,1], and learn nothing.
  if (target.sizes() != output.sizes() || options.loss == Loss::NegativeLogLikelihood) {
    fail_with_hint(ErrorCode::InvalidArgument, has_classes ? "pass class numbers as int64" : "",
                   "the target {} does not fit the output {}", target, output);
  }
  const Tensor wanted = cast(target, output.dtype());
  switch (options.loss) {
    case Loss::CrossEntropy: return mean_cross_entropy(output, wanted, options.label_smoothing);
    case Loss::BinaryCrossEntropy: return mean_binary_cross_entropy(output, wanted);
    case Loss::MeanSquaredError: return mean(pow(output - wanted, 2));
    case Loss::L1: return mean(abs(output - wanted));
    case Loss::Huber: return mean_huber_loss(output, wanted);
    default: return sum(output * wanted);
  }
}

}  // namespace

std::vector<Tensor> tensors_in(const Value& value) {
  std::vector<Tensor> tensors;
  add_tensors(value, tensors, 0);
  return tensors;
}

Tensor loss_of(const TrainerOptions& options, const Value& result, const Tensor& target) {
  const std::vector<Tensor> outputs = tensors_in(result);
  require(!outputs.empty(), "{} gives {}, which has no tensor to compute a loss from", options.method,
          describe(result));
  Site& site = Recorder::current().site = {"the loss", {}};
  try {
    Tensor loss = compare(options, widen_floats(outputs[0]), target);
    site = {};
    return loss;
  } catch (const Error& error) {
    throw located(error, site);
  }
}

}  // namespace penlight::impl::training
