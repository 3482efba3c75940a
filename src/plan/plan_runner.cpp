#include "plan/plan_runner.h"

#include <chrono>
#include <cstring>

#include "core/cancellation.h"

namespace penlight::impl {

std::vector<Buffer> PlanRunner::run(const Plan& plan, const Tape& tape, std::span<const Buffer> inputs,
                                    Journal* journal) {
  using Clock = std::chrono::steady_clock;
  int32_t origin = plan.largest_origin;
  try {
    if (!arena_ || arena_.size() < plan.arena_bytes) {
      arena_ = {};  // First, so that the two never add up.
      arena_ = Buffer::allocate(plan.arena_bytes);
    }
    std::vector<Buffer> outputs;
    outputs.reserve(plan.outputs.size());
    for (const Plan::Output& output : plan.outputs) {
      origin = output.origin;
      const bool in_place = output.place.area == Plan::Place::Area::Input;
      outputs.push_back(in_place ? inputs[output.place.index] : Buffer::allocate(output.bytes));
    }
    const bool skips_steady = !plan.steady_inputs.empty() && has_steady_results(plan, tape, inputs);
    for (const Plan::Launch& launch : plan.launches) {
      if (skips_steady && launch.is_steady) continue;
      origin = launch.origin;
      check_cancellation();
      const Clock::time_point start = profile != nullptr ? Clock::now() : Clock::time_point();
      launch_kernel(launch, plan, tape, inputs, outputs, journal);
      if (profile == nullptr) continue;
      const std::chrono::duration<double, std::milli> time = Clock::now() - start;
      profile->push_back({tape.site(origin), launch.description, time.count(), false, {}, launch.kernel.slow_path});
    }
    if (!plan.steady_inputs.empty()) kept_.plan = plan.serial;
    return outputs;
  } catch (const std::exception&) {
    throw located(current_error(), tape.site(origin));
  }
}

bool PlanRunner::has_steady_results(const Plan& plan, const Tape& tape, std::span<const Buffer> inputs) {
  bool is_same = kept_.plan == plan.serial;
  for (size_t i = 0; is_same && i < kept_.parameters.size(); ++i)
    is_same = kept_.parameters[i] == tape.parameters()[plan.steady_parameters[i]];
  for (size_t i = 0; is_same && i < kept_.inputs.size(); ++i) {
    const Buffer& given = inputs[plan.steady_inputs[i]];
    is_same =
        given.size() == kept_.inputs[i].size() && std::memcmp(given.data(), kept_.inputs[i].data(), given.size()) == 0;
  }
  if (is_same) return true;
  kept_ = {};
  for (const int32_t index : plan.steady_parameters) kept_.parameters.push_back(tape.parameters()[index]);
  for (const int32_t index : plan.steady_inputs) kept_.inputs.push_back(Buffer::copy_of(inputs[index].bytes()));
  kept_.results = Buffer::allocate(plan.kept_bytes);
  return false;
}

void PlanRunner::launch_kernel(const Plan::Launch& launch, const Plan& plan, const Tape& tape,
                               std::span<const Buffer> inputs, const std::vector<Buffer>& outputs, Journal* journal) {
  const auto writable = [&](const Plan::Place& place) {
    if (place.area == Plan::Place::Area::Arena) return arena_.mutable_data() + place.index;
    if (place.area == Plan::Place::Area::Kept) return kept_.results.mutable_data() + place.index;
    return (place.area == Plan::Place::Area::Output ? outputs[place.index] : inputs[place.index]).mutable_data();
  };
  const auto readable = [&](const Plan::Place& place) -> const std::byte* {
    switch (place.area) {
      case Plan::Place::Area::Input: return inputs[place.index].data();
      case Plan::Place::Area::Parameter: return reinterpret_cast<const std::byte*>(&tape.parameters()[place.index]);
      case Plan::Place::Area::Literal: return reinterpret_cast<const std::byte*>(&plan.literals[place.index]);
      case Plan::Place::Area::Constant: return plan.constants[place.index]->data();
      default: return writable(place);
    }
  };
  sources_.clear();
  for (const Plan::Source& source : launch.sources) {
    const bool is_fixed = source.offset_parameter == Operand::kFixedOffset;
    const int64_t offset = is_fixed ? source.offset : tape.parameters()[source.offset_parameter];
    const bool is_mapped = source.place.area == Plan::Place::Area::Input && inputs[source.place.index].is_mapped();
    sources_.push_back({readable(source.place), static_cast<size_t>(offset) * source.element_size, is_mapped});
  }
  if (journal != nullptr && launch.saving == Plan::Launch::Saving::Whole)
    journal->save(writable(launch.result), inputs[launch.result.index].size());
  launch.kernel.run({sources_, writable(launch.result), arena_.mutable_data() + launch.scratch,
                     launch.saving == Plan::Launch::Saving::Changes ? journal : nullptr});
}

}  // namespace penlight::impl
