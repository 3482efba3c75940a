#include "backends/vulkan/vulkan_accelerator.h"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "backends/vulkan/memory/undo_log.h"
#include "backends/vulkan/recorded_plan.h"
#include "backends/vulkan/vulkan_backend.h"
#include "core/cancellation.h"

namespace penlight::impl::vulkan {

struct Gpu {
  explicit Gpu(bool allow_software) : device(allow_software), pipelines(device) {}

  Device device;
  Pipelines pipelines;
};

namespace {

constexpr size_t kPlanBytes = size_t{32} << 20;

// A turn at a channel. Calls of one module take turns, since they share an arena.
class Turn {
 public:
  explicit Turn(Channel& channel) : channel_(channel), lock_(channel.mutex) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { channel_.count({.allocations = Device::objects_made() - objects_before_}); }

 private:
  Channel& channel_;
  std::lock_guard<std::recursive_mutex> lock_;
  uint64_t objects_before_ = Device::objects_made();
};

class VulkanAccelerator final : public Accelerator {
 public:
  VulkanAccelerator(std::shared_ptr<Gpu> gpu, const Planner& host, Precision precision)
      : gpu_(std::move(gpu)),
        device_(gpu_->device),
        channel_(std::make_shared<Channel>(std::shared_ptr<Device>(gpu_, &device_))),
        is_approximate_(precision != Precision::Full),
        backend_(channel_, precision),
        pool_(channel_->on_device),
        planner_(backend_, host.host(), {.plan_bytes = kPlanBytes}) {}

  std::string_view refusal(const Graph& graph, const Node& node) const override {
    return backend_.refusal(graph, node);
  }
  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const override {
    return backend_.has_kernel(fused, operands);
  }
  bool is_approximate() const override { return is_approximate_; }
  bool knows(const Tape& tape) override { return planner_.has_plan(tape); }

  std::optional<std::vector<Buffer>> run(const Tape& tape, Journal* journal,
                                         std::vector<KernelTiming>* profile) override {
    const Turn turn(*channel_);
    if (device_.is_lost()) check(VK_ERROR_DEVICE_LOST, "run the model");
    const auto recorded = std::static_pointer_cast<const RecordedPlan>(planner_.plan_for(tape));
    const DevicePlan& plan = recorded->plan;
    make_room(plan);
    const std::vector<Buffer> states = states_for(plan, tape);
    Bindings bindings{arena_, recorded->arguments()};
    for (const Buffer& state : states) bindings.states.push_back(Resident::of(state).range());
    const std::shared_ptr<UndoLog> log = log_for(plan, states, bindings);
    if (log && journal != nullptr) journal->add(log);
    std::optional<Recording> timed;
    if (profile != nullptr) timed.emplace(device_, gpu_->pipelines, plan, bindings, division_for_profile());
    const Recording& recording = timed ? *timed : recorded->recording_for(bindings, device_, gpu_->pipelines);

    Counts counts = recording.counts();
    std::byte* sent = arena_.on_device.data() != nullptr ? arena_.on_device.data() : arena_.staging.data();
    counts.transferred_bytes = recorded->patch_arguments(tape) + plan.write_sent(tape, sent);
    for (const DevicePlan::Place& place : plan.downloads()) counts.transferred_bytes += place.bytes;
    check_cancellation();
    channel_->count(counts);
    try {
      timed ? run_timed(recording, plan, tape, *profile) : channel_->run(recording.buffers());
    } catch (...) {
      if (log) log->note_loss();
      throw;
    }
    if (log) log->note_written();
    pool_.age();
    std::optional<std::vector<Buffer>> outputs = read_outputs(plan, bindings, states);
    if (!outputs && log) log->undo();
    return outputs;
  }

  Buffer upload(const Buffer& buffer) override {
    const Turn turn(*channel_);
    Uploads uploads(*channel_);
    Buffer copy = new_state(buffer.size());
    uploads.add(buffer.bytes(), *Resident::of(copy).range());
    uploads.finish();
    return copy;
  }

  void release_memory() override {
    const Turn turn(*channel_);
    planner_.forget_plans();
    pool_.clear();
    arena_ = {{}, {}, arena_.version + 1};
  }

  std::string name() const override { return device_.properties.deviceName; }
  Counts counts() override { return channel_->counts(); }
  std::vector<std::byte> save_cache(std::span<const std::byte> notes) override { return gpu_->pipelines.save(notes); }
  std::vector<std::byte> load_cache(std::span<const std::byte> saved) override { return gpu_->pipelines.load(saved); }

 private:
  void make_room(const DevicePlan& plan) {
    const auto grow = [&](DeviceBuffer& buffer, VkDeviceSize bytes, DeviceBuffer::Place place) {
      if (buffer.size() >= bytes) return;
      // By a quarter at least, since every plan has to be recorded again.
      bytes = std::max(bytes, buffer.size() + buffer.size() / 4);
      ++arena_.version;
      buffer = {};  // First, so that the two never add up.
      buffer = DeviceBuffer(device_, bytes, place);
    };
    grow(arena_.on_device, std::max<VkDeviceSize>(plan.arena_bytes(), 1), DeviceBuffer::Place::Device);
    if (!arena_.on_device.is_cached()) grow(arena_.staging, plan.download_offsets().back(), DeviceBuffer::Place::Host);
  }

  Buffer new_state(size_t bytes, size_t room = 0) {
    auto state = std::make_shared<Resident>(channel_, pool_.take(std::max(bytes, room)), bytes);
    state->charge.resize(bytes);
    return Buffer::on_device(std::move(state), bytes);
  }

  std::vector<Buffer> states_for(const DevicePlan& plan, const Tape& tape) {
    std::vector<Buffer> states;
    Uploads uploads(*channel_);
    for (const DevicePlan::State& state : plan.states) {
      const Buffer* given = state.input != DevicePlan::State::kNew ? &tape.inputs()[state.input] : nullptr;
      const bool is_there = given != nullptr && given->device_memory() != nullptr;
      states.push_back(is_there ? *given : new_state(state.bytes, state.bytes + state.extra_bytes));
      if (given != nullptr && !is_there)
        uploads.add(given->bytes().first(state.bytes), *Resident::of(states.back()).range());
    }
    uploads.finish();
    return states;
  }

  std::shared_ptr<UndoLog> log_for(const DevicePlan& plan, const std::vector<Buffer>& states, Bindings& bindings) {
    if (plan.writes.empty()) return nullptr;
    bindings.log = pool_.take(plan.log_bytes);
    std::vector<UndoLog::Part> parts;
    parts.reserve(plan.writes.size());
    for (const auto& [state, element_bytes, log] : plan.writes)
      parts.push_back({states[state], element_bytes, static_cast<size_t>(log.index), static_cast<size_t>(log.bytes)});
    return std::make_shared<UndoLog>(channel_, bindings.log, std::move(parts));
  }

  Recording::Division division_for_profile() const {
    return device_.features.timestamp_bits > 0 ? Recording::Division::Timed : Recording::Division::ByStep;
  }

  void run_timed(const Recording& recording, const DevicePlan& plan, const Tape& tape,
                 std::vector<KernelTiming>& profile) {
    using Clock = std::chrono::steady_clock;
    std::vector<double> times;
    if (division_for_profile() == Recording::Division::Timed) {
      channel_->run(recording.buffers());
      times = recording.milliseconds();
    } else {
      for (size_t i = 0; i < recording.buffers().size(); ++i) {
        const Clock::time_point start = Clock::now();
        channel_->run(recording.buffers().subspan(i, 1));
        if (i > 0) times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
      }
    }
    for (size_t i = 0; i < plan.steps.size(); ++i)
      profile.push_back({tape.site(plan.steps[i].origin), plan.steps[i].description, times[i], true});
  }

  std::optional<std::vector<Buffer>> read_outputs(const DevicePlan& plan, const Bindings& bindings,
                                                  const std::vector<Buffer>& states) const {
    const std::vector<VkDeviceSize> offsets = plan.download_offsets();
    auto next_download = [&, index = size_t{0}](const DevicePlan::Place& place) mutable {
      const bool is_state = place.area == DevicePlan::Place::Area::State;
      const std::byte* start = !arena_.on_device.is_cached() ? arena_.staging.data() + offsets[index++]
                               : is_state                    ? bindings.states[place.index]->data()
                                                             : arena_.on_device.data() + plan.offset_in_arena(place);
      return std::span(start, static_cast<size_t>(place.bytes));
    };
    for (const DevicePlan::Place& flag : plan.flags) {
      if (next_download(flag)[0] != std::byte{0}) return std::nullopt;
    }
    std::vector<Buffer> outputs;
    outputs.reserve(plan.outputs.size());
    for (const auto& [place, is_kept] : plan.outputs)
      outputs.push_back(is_kept ? states[place.index] : Buffer::copy_of(next_download(place)));
    return outputs;
  }

  const std::shared_ptr<Gpu> gpu_;
  Device& device_;
  const std::shared_ptr<Channel> channel_;
  const bool is_approximate_;
  const VulkanBackend backend_;
  Arena arena_;
  StatePool pool_;
  Planner planner_;
};

}  // namespace

std::shared_ptr<Gpu> open_gpu(bool allow_software) {
  static std::mutex mutex;
  static auto* const shared = new std::weak_ptr<Gpu>;  // A module may be loaded while the process exits.
  const std::lock_guard lock(mutex);
  std::shared_ptr<Gpu> gpu = shared->lock();
  if (!gpu || gpu->device.is_lost()) *shared = gpu = std::make_shared<Gpu>(allow_software);
  if (!allow_software) gpu->device.require_hardware();
  return gpu;
}

std::shared_ptr<Accelerator> make_accelerator(std::shared_ptr<Gpu> gpu, const Planner& host, Precision precision) {
  return std::make_shared<VulkanAccelerator>(std::move(gpu), host, precision);
}

}  // namespace penlight::impl::vulkan
