#include "api/calls.h"
#include "api/signature.h"
#include "penlight/penlight.h"

namespace penlight {

std::string_view version() noexcept { return PENLIGHT_VERSION; }

Cancellation::Cancellation() : flag_(impl::guarded([] { return std::make_shared<std::atomic<bool>>(false); })) {}

Module Module::load(const std::string& path, const LoadOptions& options) {
  return impl::guarded([&] {
    return Module(std::make_shared<State>(
        std::make_shared<impl::Model>([&] { return impl::open_file(path, options); }, options)));
  });
}

Module Module::load_bytes(std::span<const std::byte> bytes, const LoadOptions& options) {
  const auto copy = [&] {
    impl::Allowance::allow_for_input(bytes.size());
    return impl::Buffer::copy_of(bytes);
  };
  return impl::guarded([&] { return Module(std::make_shared<State>(std::make_shared<impl::Model>(copy, options))); });
}

Module Module::load_descriptor(int descriptor, std::uint64_t offset, std::uint64_t size, const LoadOptions& options) {
  const auto open = [&] { return impl::Buffer::map_descriptor(descriptor, offset, size); };
  return impl::guarded([&] { return Module(std::make_shared<State>(std::make_shared<impl::Model>(open, options))); });
}

Module Module::new_session() const {
  return impl::guarded([&] { return Module(std::make_shared<State>(state_->model())); });
}

Module Module::fork() const {
  return impl::guarded([&] { return Module(std::make_shared<State>(State::Fork(), *state_)); });
}

void Module::reset() const {
  impl::guarded([&] { state_->reset(); });
}

Value Module::forward(const std::vector<Value>& arguments, const CallOptions& options) const {
  return call("forward", arguments, options);
}

Value Module::call(std::string_view method, const std::vector<Value>& arguments, const CallOptions& options) const {
  const impl::Stops stops{options.cancellation ? options.cancellation->flag_.get() : nullptr,
                          options.deadline.value_or(impl::Stops::Clock::time_point::max())};
  return impl::guarded([&] { return impl::call_method(*state_, method, arguments, {}, stops, options); });
}

std::vector<KernelTime> Module::profile(std::string_view method, const std::vector<Value>& arguments) const {
  return impl::guarded([&] {
    std::vector<impl::KernelTiming> timings;
    impl::call_method(*state_, method, arguments, {&timings, nullptr});
    std::vector<KernelTime> kernels;
    kernels.reserve(timings.size());
    for (impl::KernelTiming& timing : timings) {
      kernels.push_back({std::string(timing.site.layer), std::move(timing.description), timing.milliseconds,
                         timing.on_accelerator ? Device::Vulkan : Device::Cpu, std::string(timing.fallback_reason),
                         std::string(timing.slow_path)});
    }
    return kernels;
  });
}

RunStatistics Module::statistics() const {
  return impl::guarded([&] { return RunStatistics{state_->traced_calls(), state_->model()->plans_made()}; });
}

const ModelInfo& Module::info() const noexcept { return state_->model()->info(); }

std::optional<std::vector<Value>> Module::example_arguments(std::string_view method) const {
  return impl::guarded([&] { return impl::example_arguments(state_->model()->program(), method); });
}

int Module::threads() const noexcept { return state_->model()->threads(); }

DeviceStatus Module::device_status() const {
  return impl::guarded([&]() -> DeviceStatus {
    if (state_->model()->offload() == nullptr) return {};
    const impl::Offload::Status status = state_->model()->offload()->status();
    return {status.absence.empty() ? Device::Vulkan : Device::Cpu,
            status.name,
            status.absence,
            status.counts.submits,
            status.counts.waits,
            status.counts.allocations,
            status.fallback_nodes,
            status.counts.dispatches,
            status.counts.barriers,
            status.counts.transferred_bytes};
  });
}

std::optional<DeviceMismatch> Module::check_device(std::string_view method, const std::vector<Value>& arguments,
                                                   double tolerance) const {
  return impl::guarded([&]() -> std::optional<DeviceMismatch> {
    impl::require(tolerance >= 0, "the tolerance must not be negative, got {}", tolerance);
    impl::require(state_->model()->offload() != nullptr, "there is no GPU to check: the module was loaded for the CPU");
    impl::DeviceEvaluator::Check check{tolerance, {}};
    impl::call_method(*state_, method, arguments, {nullptr, &check});
    if (!check.first_mismatch) return std::nullopt;
    const impl::Mismatch& found = *check.first_mismatch;
    return DeviceMismatch{std::string(found.site.layer), std::string(found.site.op), found.primitive, found.error};
  });
}

std::vector<std::byte> Module::pipeline_cache() const {
  return impl::guarded([&] {
    impl::Offload* offload = state_->model()->offload();
    return offload != nullptr ? offload->pipeline_cache() : std::vector<std::byte>();
  });
}

void Module::train(bool mode) const {
  impl::guarded([&] { state_->train(mode); });
}

bool Module::is_training() const {
  return impl::guarded([&] { return state_->is_training(); });
}

void Module::seed(std::uint64_t value) const {
  impl::guarded([&] { state_->seed(value); });
}

void Module::release_memory() const {
  impl::guarded([&] { state_->release_memory(); });
}

}  // namespace penlight
