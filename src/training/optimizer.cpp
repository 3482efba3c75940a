#include "training/optimizer.h"

#include <cmath>
#include <cstring>

#include "graph/history.h"
#include "graph/record.h"
#include "graph/recorder.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"

// Numbers that change from step to step are Scalars, which one plan serves. Plain ones are built into it.

namespace penlight::impl::training {
namespace {

Tensor as_reals(const Tensor& x) { return is_complex(x.dtype()) ? view_as_real(x) : x; }

void clip(const TrainerOptions& options, std::vector<Tensor>& gradients) {
  std::vector<Tensor> squares;
  for (Tensor& grad : gradients) {
    if (!grad.defined()) continue;
    grad = widen(as_reals(grad));
    if (options.max_gradient_value > 0) grad = clamp(grad, -options.max_gradient_value, options.max_gradient_value);
    if (options.max_gradient_norm > 0) squares.push_back(sum(grad * grad));
  }
  if (squares.empty()) return;
  const Tensor factor = minimum(options.max_gradient_norm / (sqrt(sum(stack(squares, 0))) + 1e-6), 1);
  for (Tensor& grad : gradients) {
    if (grad.defined()) grad = grad * factor;
  }
}

Tensor descended(const TrainerOptions& options, const Memory& memory, const Tensor& weight, Tensor grad) {
  if (options.momentum != 0) {
    const Tensor& velocity = memory.moments[0];
    write(velocity, velocity * options.momentum + grad);
    grad = options.nesterov ? grad + velocity * options.momentum : velocity;
  }
  return weight - grad * Scalar(options.learning_rate);
}

Tensor moved_by_adam(const TrainerOptions& options, const Memory& memory, const Tensor& weight, const Tensor& grad) {
  const Tensor& average = memory.moments[0];
  const Tensor& square = memory.moments[1];
  write(average, average + (grad - average) * (1 - options.beta1));
  write(square, square * options.beta2 + grad * (1 - options.beta2) * grad);
  const auto steps = static_cast<double>(memory.steps + 1);
  const Tensor deviation = sqrt(square) / Scalar(std::sqrt(1 - std::pow(options.beta2, steps))) + options.epsilon;
  return weight - average * Scalar(options.learning_rate / (1 - std::pow(options.beta1, steps))) / deviation;
}

void record_update(const TrainerOptions& options, const Memory& memory, const Tensor& parameter, Tensor grad) {
  Tensor weight = widen(as_reals(parameter));
  const double decay = options.weight_decay.value_or(options.optimizer == Optimizer::AdamW ? 0.01 : 0);
  if (decay != 0 && options.optimizer == Optimizer::AdamW) {
    weight = weight * Scalar(1 - options.learning_rate * decay);
  } else if (decay != 0) {
    grad = grad + weight * decay;
  }
  write(as_reals(parameter), options.optimizer == Optimizer::Sgd ? descended(options, memory, weight, grad)
                                                                 : moved_by_adam(options, memory, weight, grad));
}

}  // namespace

void check_options(const TrainerOptions& options) {
  require(options.loss >= Loss::CrossEntropy && options.loss <= Loss::Output, "there is no loss with the number {}",
          static_cast<int>(options.loss));
  require(options.optimizer >= Optimizer::Sgd && options.optimizer <= Optimizer::AdamW,
          "there is no optimizer with the number {}", static_cast<int>(options.optimizer));
  for (const auto& [name, value] : {std::pair{"learning_rate", options.learning_rate},
                                    {"weight_decay", options.weight_decay.value_or(0)},
                                    {"momentum", options.momentum},
                                    {"epsilon", options.epsilon},
                                    {"max_gradient_value", options.max_gradient_value},
                                    {"max_gradient_norm", options.max_gradient_norm}}) {
    require(value >= 0 && std::isfinite(value), "{} must be finite and not negative, got {}", name, value);
  }
  for (const auto& [name, value] :
       {std::pair{"beta1", options.beta1}, {"beta2", options.beta2}, {"label_smoothing", options.label_smoothing}}) {
    require(value >= 0 && value < 1, "{} must be at least 0 and below 1, got {}", name, value);
  }
  require(options.momentum == 0 || options.optimizer == Optimizer::Sgd, "momentum is for SGD; Adam has beta1");
  require(!options.nesterov || options.momentum > 0, "nesterov needs a momentum");
  require(options.label_smoothing == 0 || options.loss == Loss::CrossEntropy, "label_smoothing is for cross entropy");
}

std::string_view name_of(Optimizer optimizer) {
  return optimizer == Optimizer::Sgd ? "sgd" : optimizer == Optimizer::Adam ? "adam" : "adamw";
}

std::vector<std::string_view> moment_names(const TrainerOptions& options) {
  if (options.optimizer != Optimizer::Sgd) return {"exp_avg", "exp_avg_sq"};
  if (options.momentum != 0) return {"momentum_buffer"};
  return {};
}

// On the host, so that it has contents even if the step fails.
Tensor empty_moment(const Tensor& parameter) {
  const Tensor reals = as_reals(parameter);
  const DType dtype = compute_dtype(reals.dtype());
  const Buffer zeros = Buffer::allocate(reals.numel() * size_of(dtype));
  std::memset(zeros.mutable_data(), 0, zeros.size());
  return Tensor::from_buffer(zeros, dtype, reals.sizes());
}

void update(const TrainerOptions& options, OptimizerState& state, std::span<const Weight> parameters,
            std::vector<Tensor> gradients) {
  const GradMode untracked(false);
  Recorder::current().site = {"the optimizer", {}};
  clip(options, gradients);
  std::vector<Memory*> moved;
  try {
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (!gradients[i].defined()) continue;
      Memory& memory = state.by_name[parameters[i].name];
      while (memory.moments.size() < moment_names(options).size())
        memory.moments.push_back(empty_moment(parameters[i].tensor));
      for (const Tensor& moment : memory.moments) moment.storage()->mark_as_state();
      record_update(options, memory, parameters[i].tensor, std::move(gradients[i]));
      moved.push_back(&memory);
    }
  } catch (const std::exception&) {
    Recorder::current().discard();  // Or some of the weights would move, and the rest not.
    throw;
  }
  Recorder::current().site = {};
  Recorder::current().flush();
  for (Memory* memory : moved) ++memory->steps;
  ++state.updates;
}

}  // namespace penlight::impl::training
