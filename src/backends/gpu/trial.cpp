#include "backends/gpu/trial.h"

#include <algorithm>
#include <chrono>

#include "backends/gpu/self_check.h"
#include "core/cancellation.h"

namespace penlight::impl {
namespace {

// A number that lies between two levels may go either way, and then all that follows differs by a level.
bool rounds(const Node& node) {
  const bool narrows = node.is_elementwise(ElementOp::Cast) && node.operands[0].dtype == DType::Float32 &&
                       size_of(node.type.dtype) < 4 && node.type.dtype != DType::Bool;
  return !node.is_constant && (narrows || node.rounds_input() || node.is_elementwise(ElementOp::Round));
}

std::vector<Input> inputs_of(const Tape& tape) {
  std::vector<Input> inputs;
  for (int32_t node = 0; node < tape.size(); ++node) {
    if (tape.kind(node) == AllPrimitives::index_of<Input>()) inputs.push_back(*tape.decode(node).primitive.as<Input>());
  }
  return inputs;
}

}  // namespace

Trial::Trial(const Tape& tape) : allowance_(Allowance::make(limits())), tape_(tape) {
  const Allowance::Scope scope(*allowance_);
  std::vector<Buffer> buffers;
  for (const Input& input : inputs_of(tape)) {
    const Buffer& buffer = tape.inputs()[buffers.size()];
    allowance_->allow_for_file(buffer.size());
    const bool stays_as_it_is = input.constant_id != 0 && !buffer.may_be_spent();
    buffers.push_back(stays_as_it_is ? buffer : Buffer::copy_of(buffer.bytes()));
  }
  tape_.set_inputs(std::move(buffers));
}

void Trial::expect(std::span<const Buffer> outputs) {
  const Allowance::Scope scope(*allowance_);
  for (const Buffer& output : outputs) expected_.push_back(Buffer::copy_of(output.bytes()));
}

// That is where later calls would find it.
void Trial::move_state_to(Accelerator& accelerator) {
  std::vector<Buffer> buffers;
  for (const Input& input : inputs_of(tape_)) {
    const Buffer& buffer = tape_.inputs()[buffers.size()];
    const bool is_state = input.is_spent != 0 && input.constant_id == 0 && !tape_.kept_outputs().empty();
    buffers.push_back(is_state ? accelerator.upload(buffer) : buffer);
  }
  tape_.set_inputs(std::move(buffers));
}

Trial::Outcome Trial::run(Accelerator& accelerator, Planner& host, const std::atomic<bool>& stop) {
  using Clock = std::chrono::steady_clock;
  const Allowance::Scope scope(*allowance_);
  const CancellationScope stoppable({.flag = &stop});
  check_cancellation();
  move_state_to(accelerator);
  PlannedEvaluator evaluator(host);
  const MixedRun mixed{accelerator, evaluator, kWorthSubmitting};

  const Graph graph(tape_);
  const bool is_coarse = accelerator.is_approximate() ||
                         std::ranges::any_of(graph.schedule, [&](int32_t id) { return rounds(graph[id]); });
  double error = 0;
  for (size_t i = 0; const Buffer& got : mixed.evaluate(tape_, nullptr)) {
    error = std::max(error, relative_error(got, expected_[i], graph[graph.outputs[i]]));
    ++i;
  }
  if (error > (is_coarse ? 5e-2 : 1e-3)) return {error};

  // The first runs also raise the clocks.
  std::vector<double> times;
  for (double spent = 0; times.size() < 3 || (times.size() < 15 && spent < 200);) {
    const Clock::time_point start = Clock::now();
    mixed.evaluate(tape_, nullptr);
    spent += times.emplace_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return {0, times[times.size() / 2]};
}

}  // namespace penlight::impl
