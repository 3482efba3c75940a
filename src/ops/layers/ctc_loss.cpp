#include <algorithm>
#include <cmath>
#include "graph/history.h"
#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/layers/losses.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

using Lengths = std::vector<int64_t>;

// Each sample's labels with a blank around each, and more blanks up to the longest: [samples, 2 * longest + 1].
Tensor states_of(const Tensor& targets, const Lengths& lengths, int64_t blank) {
  const std::vector<int64_t> labels = read_integers(targets);
  const int64_t samples = std::ssize(lengths);
  const bool is_padded = targets.rank() == 2;
  require(is_padded ? targets.size(0) == samples : targets.rank() == 1, "the targets {} do not fit {} samples", targets,
          samples);
  const int64_t longest = std::clamp<int64_t>(std::ranges::max(lengths), 0, targets.size(-1));
  require_room(numel({samples, 2 * longest + 1}) * sizeof(int64_t));
  std::vector<int64_t> states(numel({samples, 2 * longest + 1}), blank);
  int64_t start = 0;
  for (int64_t n = 0; n < samples; ++n) {
    require(lengths[n] >= 0 && lengths[n] <= longest && start + lengths[n] <= std::ssize(labels),
            "the length {} does not fit the targets {}", lengths[n], targets);
    for (int64_t i = 0; i < lengths[n]; ++i) states[n * (2 * longest + 1) + 2 * i + 1] = labels[start + i];
    start += is_padded ? targets.size(1) : lengths[n];
  }
  return reshape(host_vector(states), {samples, 2 * longest + 1});
}

// Graves's forward recursion, on the logarithm of the probability of each state after each step.
Tensor alignment_losses(const Tensor& log_probs, const Tensor& states, const Lengths& steps, const Lengths& lengths) {
  const auto shifted = [](const Tensor& x, int64_t by, const Term& filler) {
    return narrow(pad_dim(x, 1, by, 0, filler), 1, 0, x.size(1));
  };
  const Tensor may_skip = ne(states, shifted(states, 2, -1)) & eq(iota(states.size(1)) & 1, 1);
  const Tensor ends = unsqueeze(host_vector(steps), 1);
  Tensor alpha = expand(cast(log(eq(iota(states.size(1)), 0)), log_probs.dtype()), states.sizes());
  for (int64_t t = 0; t < std::ranges::max(steps); ++t) {
    const Tensor ways =
        stack({alpha, shifted(alpha, 1, -HUGE_VAL), where(may_skip, shifted(alpha, 2, -HUGE_VAL), -HUGE_VAL)}, 2);
    alpha = where(ends > Scalar(t), logsumexp(ways, {2}, false) + gather(select(log_probs, 0, t), 1, states), alpha);
  }
  const Tensor to_end = 2 * unsqueeze(host_vector(lengths), 1) - iota(states.size(1));
  return -logsumexp(where((to_end >= 0) & (to_end <= 1), alpha, -HUGE_VAL), {1}, false);
}

Lengths lengths_in(const Value& given) {
  return given.is_tensor() ? read_integers(given.to_tensor()) : Boxing<Lengths>::unbox(given);
}

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Value& input_lengths, const Value& target_lengths,
                int64_t blank, int64_t reduction, bool zero_infinity) {
  const Tensor x = widen_floats(log_probs.rank() == 2 ? unsqueeze(log_probs, 1) : log_probs);
  const Lengths steps = lengths_in(input_lengths);
  const Lengths lengths = lengths_in(target_lengths);
  require(x.rank() == 3 && x.size(1) > 0 && std::ssize(steps) == x.size(1) && steps.size() == lengths.size(),
          "expected [T,N,C] with N lengths of each kind, got {} with {} and {}", log_probs, steps.size(),
          lengths.size());
  require(std::ranges::min(steps) >= 0 && std::ranges::max(steps) <= x.size(0), "the input lengths do not fit {}",
          log_probs);
  Tensor losses = alignment_losses(x, states_of(targets, lengths, blank), steps, lengths);
  if (is_tracked(x)) {
    // PyTorch adds the probabilities to the gradient, which the log_softmax before it then cancels.
    const Tensor mass =
        sum(where(unsqueeze(iota(x.size(0)), 1) < host_vector(steps), sum(exp(x), Dims{2}), 0), Dims{0});
    losses = losses + (mass - mass.detached());
  }
  if (zero_infinity) losses = where(eq(losses, HUGE_VAL), 0, losses);
  if (reduction == kMeanLoss) losses = losses / maximum(host_vector(lengths), 1);
  return cast(total(log_probs.rank() == 2 ? squeeze(losses, 0) : losses, reduction), log_probs.dtype());
}

}  // namespace

void add_ctc_loss(Registry& ops) {
  for (const auto& [overload, type] : {std::pair{"IntList", "int[]"}, {"Tensor", "Tensor"}}) {
    ops.add(fmt::format("aten::ctc_loss.{0}(Tensor log_probs, Tensor targets, {1} input_lengths, {1} target_lengths, "
                        "int blank=0, int reduction=Mean, bool zero_infinity=False) -> Tensor",
                        overload, type),
            ctc_loss);
  }
}

}  // namespace penlight::impl
