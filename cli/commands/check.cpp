#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "arrays/npz_reader.h"
#include "commands/commands.h"
#include "commands/loading.h"
#include "report/difference.h"
#include "report/leaves.h"
#include "report/placement.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

bool has_calls(const Request& request) {
  return !request.calls_file.empty() || !request.arguments.empty() || !request.expect_file.empty();
}

std::string verdict(const MethodInfo& method) {
  const char* outcome = method.obstacles.empty() ? "has everything that it needs"
                        : method.is_blocked()    ? "cannot run"
                                                 : "runs unless a call takes a branch that needs one of these";
  std::string text = fmt::format("{}: {}\n", printable(method.name), outcome);
  std::vector<std::string> hints;
  for (const Obstacle& obstacle : method.obstacles) {
    std::vector<std::string> layers;
    for (const std::string& layer : obstacle.layers) layers.push_back(name_of_layer(layer));
    text += fmt::format("  {}\n    used by {}{}\n", printable(obstacle.cause), join(layers),
                        obstacle.is_certain ? "" : ", on a branch");
    if (!obstacle.hint.empty() && std::ranges::count(hints, obstacle.hint) == 0) hints.push_back(obstacle.hint);
  }
  for (const std::string& hint : hints) text += fmt::format("  hint: {}\n", printable(hint));
  return text;
}

/// Makes the calls, and returns how many results differ from the recorded ones, or are in only one of the two.
size_t compare_results(const Module& module, const Request& request) {
  const std::vector<Call> calls = load_calls(request);
  std::optional<NpzReader> recorded;
  if (!request.expect_file.empty()) {
    concerning(request.expect_file, [&] { recorded.emplace(read_file(request.expect_file)); });
  }
  std::vector<std::string> unmatched = recorded ? recorded->names() : std::vector<std::string>();
  size_t failures = 0;
  for (size_t index = 0; index < calls.size(); ++index) {
    print_notes(calls[index]);
    const Value result = concerning(fmt::format("{}: calls[{}]", request.model, index),
                                    [&] { return module.call(calls[index].method, calls[index].arguments); });
    print(fmt::format("calls[{}] {}: {}\n", index, printable(calls[index].method), printable(result.describe())));
    if (!recorded) continue;
    size_t leaf = 0;
    for (const Tensor& got : leaves(result)) {
      const std::string name = fmt::format("{}.{}", index, leaf++);
      Difference found{false, "nothing is recorded under this name"};
      if (std::erase(unmatched, name) > 0) {
        found =
            difference(got, concerning(request.expect_file, [&] { return recorded->read(name); }), request.tolerance);
      }
      print(fmt::format("  {} {}: {}\n", name, found.agrees ? "agrees" : "DIFFERS", found.description));
      failures += found.agrees ? 0 : 1;
    }
  }
  for (const std::string& name : unmatched) print(fmt::format("  {} DIFFERS: no call gave it\n", printable(name)));
  return failures + unmatched.size();
}

/// Zeros for each method whose file declares its arguments.
std::vector<Call> example_calls(const Module& module) {
  std::vector<Call> calls;
  for (const MethodInfo& method : module.info().methods) {
    if (method.is_blocked() || method.is_constant) continue;
    try {
      if (auto arguments = module.example_arguments(method.name))
        calls.push_back({method.name, std::move(*arguments), {}});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::OutOfMemory) throw;
      print(fmt::format("{} was not called: {}\n", printable(method.name), printable(error.cause())));
    }
  }
  return calls;
}

void fill_with_ones(Tensor tensor) {
  const float one = 1;
  const Tensor ones =
      Tensor::borrow(std::span(&one, 1), tensor.shape(), Shape(tensor.shape().size(), 0)).to(tensor.dtype());
  std::ranges::copy(ones.bytes(), tensor.mutable_bytes().begin());
}

std::optional<Error> failure_of(const Module& module, const Call& call) {
  try {
    module.call(call.method, call.arguments);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

/// Returns whether the call shows that the method cannot run.
bool fails_on_examples(const Module& module, const Call& call) {
  std::optional<Error> failure = failure_of(module, call);
  const bool needs_ones = failure.has_value();
  if (needs_ones) {  // Zeros may be divided by, or select nothing.
    for (const Tensor& tensor : Value::list(call.arguments).tensors()) fill_with_ones(tensor);
    failure = failure_of(module, call);
  }
  if (!failure) {
    print(fmt::format("{}: ran on {}\n", printable(call.method), needs_ones ? "ones" : "zeros"));
    return false;
  }
  const bool is_models_choice = failure->code() == ErrorCode::Raised;
  print(fmt::format("{}: {} zeros and ones; give it a real call's arguments to be sure\n", printable(call.method),
                    is_models_choice ? "refuses" : "FAILS on"));
  for (const std::string_view line : split(failure->what(), '\n')) print(fmt::format("  {}\n", printable(line)));
  return !is_models_choice;
}

/// Says what runs where, and compares the GPU with the CPU. Each has a module of its own, since calls may change state.
void check_device(const Request& request) {
  const Module profiled = load_model_for_report(request);
  print(device_text(profiled.device_status()));
  if (profiled.device_status().device != Device::Vulkan) return;
  const std::vector<Call> calls = has_calls(request) ? load_calls(request) : example_calls(profiled);
  if (calls.empty()) return print("what runs where depends on the input: give a call's arguments, or --calls\n");
  const Module compared = load_model_for_report(request);
  size_t mismatches = 0;
  for (const Call& call : calls) {
    concerning(request.model, [&] {
      print(fmt::format("{}{}:\n", printable(call.method), has_calls(request) ? "" : ", on zeros"));
      print(placement_text(profiled.profile(call.method, call.arguments)));
      const std::optional<DeviceMismatch> found = compared.check_device(call.method, call.arguments);
      print(found ? mismatch_text(*found) : "  the GPU agrees with the CPU\n");
      mismatches += found ? 1 : 0;
    });
  }
  require(mismatches == 0, "{}: the GPU differs from the CPU in {} of {} calls", request.model, mismatches,
          calls.size());
}

/// Says how far 16-bit arithmetic moves each result. Each side has a module of its own, since calls may change state.
void report_rounding(const Request& request) {
  Request exact = request;
  exact.load.float16_arithmetic = false;
  const Module rounding = load_model_for_report(request);
  const Module reference = load_model_for_report(exact);
  const std::vector<Call> calls = has_calls(request) ? load_calls(request) : example_calls(reference);
  if (calls.empty())
    return print("the error of 16-bit arithmetic depends on the input: give a call's arguments, or --calls\n");
  for (const Call& call : calls) {
    concerning(request.model, [&] {
      print(fmt::format("{}{}, in 16 bits against 32:\n", printable(call.method),
                        has_calls(request) ? "" : ", on zeros"));
      const std::vector<Tensor> got = leaves(rounding.call(call.method, call.arguments));
      const std::vector<Tensor> wanted = leaves(reference.call(call.method, call.arguments));
      if (got.size() != wanted.size())
        return print(fmt::format("  {} results in place of {}\n", got.size(), wanted.size()));
      for (size_t i = 0; i < got.size(); ++i)
        print(fmt::format("  result {}: {}\n", i, difference(got[i], wanted[i], request.tolerance).description));
    });
  }
}

}  // namespace

void check(const Request& request) {
  const Module module = load_model_for_report(request);
  const ModelInfo& info = module.info();
  print(fmt::format("format: {}\n", printable(info.format)));
  for (const MethodInfo& method : info.methods) print(verdict(method));
  for (const std::string& warning : info.warnings) print(fmt::format("warning: {}\n", printable(warning)));

  if (request.load.device != Device::Cpu) check_device(request);
  if (request.load.float16_arithmetic) report_rounding(request);

  // With calls, the question is whether those work. Without, any method might be called.
  if (has_calls(request)) {
    const size_t failures = compare_results(module, request);
    require(failures == 0, "{}: {} of the results differ from {}", request.model, failures, request.expect_file);
    return;
  }
  auto blocked = std::ranges::count_if(info.methods, &MethodInfo::is_blocked);
  for (const Call& call : example_calls(module)) blocked += fails_on_examples(module, call) ? 1 : 0;
  require(!info.methods.empty(), "{}: the model has no method to call", request.model);
  require(blocked == 0, "{}: {} of its {} methods cannot run", request.model, blocked, info.methods.size());
}

}  // namespace penlight::cli
