#include "runtime/session.h"

#include <algorithm>
#include <optional>

#include "core/platform/process.h"
#include "program/modules.h"
#include "runtime/model_info.h"
#include "runtime/tracer.h"

namespace penlight::impl {
namespace {

Error in_method(const Error& error, std::string_view method) {
  std::string place = error.place();
  if (place.empty()) return error;
  place.insert(std::min(place.find('\n'), place.size()), fmt::format(", called through {}", method));
  return {error.code(), error.cause(), place, error.hint()};
}

// As the file has it, unless there is an `original` to fork.
ProgramState new_state(const Model& model, const ProgramState* original) {
  const Allowance::Scope allowance(model.allowance());
  return original != nullptr ? original->fork() : ProgramState(model.program());
}

void set_up(DeviceEvaluator& evaluator, const Model& model, Session::Probes probes) {
  if (probes.profile != nullptr) probes.profile->clear();
  evaluator.host.runner.profile = probes.profile;
  evaluator.offload = model.offload();
  evaluator.check = probes.check;
  evaluator.tapes_in_call = 0;
}

// As in PyTorch, what the model changed before an error stays changed. A lack of memory or time may have come in the
// middle of an operator, so then the state goes back to the last flush.
Error settle_state(Recorder& recorder, const Error& error) {
  const bool is_interrupted = error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::Cancelled;
  if (is_interrupted || recorder.is_all_or_nothing || !recorder.has_changes()) {
    recorder.discard();
    return error;
  }
  try {
    recorder.flush_and_check();
    return error;
  } catch (const std::exception&) {
    return current_error();  // It was recorded earlier, so PyTorch would have raised it first.
  }
}

}  // namespace

Session::Session(std::shared_ptr<Model> model)
    : model_(std::move(model)),
      state_(new_state(*model_, nullptr)),
      generator_(random_seed()),
      writes_state_(model_->program().methods.size()) {}

Session::Session(Fork /*tag*/, Session& original) : Session(original, std::shared_lock(original.state_mutex_)) {}

Session::Session(Session& original, std::shared_lock<std::shared_mutex> /*lock*/)
    : model_(original.model_),
      state_(new_state(*model_, &original.state_)),
      generator_(original.generator_),
      writes_state_(model_->program().methods.size()) {}

void Session::call(size_t method, Exchange& exchange, Probes probes, Stops stops) {
  const Allowance::Scope allowance(model_->allowance());
  stops.milliseconds = limits().milliseconds;
  const CancellationScope stoppable(stops);
  try {
    // Whether code writes the state can't be told without running it, since any tensor may view a weight.
    if (!writes_state_[method]) {
      try {
        const std::shared_lock lock(state_mutex_);
        return call_locked(method, exchange, Recorder::Access::Shared, probes);
      } catch (const NeedsExclusiveAccess&) {
        writes_state_[method] = true;
      }
    }
    const std::unique_lock lock(state_mutex_);
    call_locked(method, exchange, Recorder::Access::Exclusive, probes);
  } catch (const std::exception&) {
    const MethodInfo& info = model_->info().methods[method];
    throw with_other_obstacles(in_method(current_error(), info.name), {&info, 1});
  }
}

void Session::call_locked(size_t method, Exchange& exchange, Recorder::Access access, Probes probes) {
  check_cancellation();
  Outline outline;
  outline.key.reserve(256);
  outline.add_number(method);
  outline.add_number(access);
  const bool is_plain = model_->tracker() == nullptr && probes.profile == nullptr && probes.check == nullptr;
  const bool has_outline = is_plain && exchange.describe(outline) && outline.add_variables(state_);
  const TraceCache::Found found = has_outline ? traces_.find(outline.key) : TraceCache::Found();
  if (found.trace) {
    const Model::Lease workspace(*model_);
    set_up(workspace->evaluator, *model_, probes);
    const auto deliver = [&](const ValueTemplate& result, Trace::Take take) { exchange.receive(result, take); };
    if (found.trace->run(outline, state_, workspace->evaluator, workspace->trace, deliver)) {
      traced_calls_.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    traces_.drop(outline.key);
  }
  interpret(exchange, access, probes, found.is_worth_tracing ? &outline : nullptr, false);
}

void Session::alone(Exchange& exchange) {
  const Allowance::Scope allowance(model_->allowance());
  const std::unique_lock lock(state_mutex_);
  check_cancellation();
  traces_.clear();
  interpret(exchange, Recorder::Access::Exclusive, {}, nullptr, true);
}

void Session::interpret(Exchange& exchange, Recorder::Access access, Probes probes, const Outline* outline,
                        bool times_each_run) {
  const Program& program = model_->program();
  const Model::Lease workspace(*model_);
  set_up(workspace->evaluator, *model_, probes);
  std::optional<Tracer> tracer;
  if (outline != nullptr) tracer.emplace(*outline, state_, workspace->evaluator);
  Recorder& recorder = workspace->recorder;
  const Recorder::Scope scope(recorder, access);
  recorder.generator = &generator_;
  recorder.follows_qnnpack = program.is_lite;  // Phones have no other engine.
  recorder.observer = tracer ? &*tracer : nullptr;

  Value result;
  std::optional<Error> failure;
  try {
    result = exchange.perform([&](size_t method, std::vector<Value> arguments) {
      model_->note_run();
      std::optional<CancellationScope> timed;
      if (times_each_run) timed.emplace(Stops{.milliseconds = limits().milliseconds});
      const Function& function = program.functions[program.methods[method].second];
      Value value =
          workspace->interpreter.run(program, function, std::move(arguments), &state_, tracer ? &*tracer : nullptr);
      recorder.site = {};
      return value;
    });
  } catch (const NeedsExclusiveAccess&) {
    exchange.end();
    throw;
  } catch (const std::exception&) {
    failure = current_error();
  }
  if (recorder.has_restructured()) traces_.clear();
  if (failure) failure = settle_state(recorder, *failure);
  exchange.end();
  if (failure) throw Error(*failure);
  try {
    if (tracer) traces_.keep(outline->key, tracer->finish(result));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call is done, and can do without a trace.
  }
}

void Session::reset() {
  ProgramState state = new_state(*model_, nullptr);
  const std::unique_lock lock(state_mutex_);
  traces_.clear();
  std::swap(state_, state);
}

void Session::train(bool mode) {
  const Allowance::Scope allowance(model_->allowance());
  const std::unique_lock lock(state_mutex_);
  traces_.clear();
  set_training_mode(state_.root, "", mode);
  // Batch norm writes the state only while it trains.
  for (std::atomic<bool>& writes : writes_state_) writes = false;
}

bool Session::is_training() {
  const std::shared_lock lock(state_mutex_);
  return is_in_training_mode(state_.root);
}

void Session::seed(uint64_t value) {
  const std::unique_lock lock(state_mutex_);
  generator_.seed(value);
}

void Session::release_memory() {
  traces_.clear();
  model_->release_memory();
}

}  // namespace penlight::impl
