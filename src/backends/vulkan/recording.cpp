#include "backends/vulkan/recording.h"

#include <algorithm>

#include "core/cancellation.h"

namespace penlight::impl::vulkan {
namespace {

constexpr std::string_view kMakeDescriptors = "make descriptors";

// The most that every device allows.
constexpr int64_t kMaxGroups = 65535;
// Most of a second on a slow phone. Drivers give up after two seconds or more.
constexpr int64_t kDispatchesInSubmission = 16;
// What a dispatch and its barrier cost, however little they do.
constexpr int64_t kLeastWork = int64_t{1} << 20;

Owned<VkDescriptorPool> pool_for(Device& device, const DevicePlan& plan) {
  uint32_t sets = 1;
  for (const DevicePlan::Step& step : plan.steps) sets += step.launches.size();
  const std::array<VkDescriptorPoolSize, 2> sizes = {
      {{VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, sets}, {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * kStorageBindings}}};
  auto info = blank<VkDescriptorPoolCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO);
  info.maxSets = sets;
  info.poolSizeCount = sizes.size();
  info.pPoolSizes = sizes.data();
  const Functions& vk = device.functions();
  return device.create(vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool, info, kMakeDescriptors);
}

}  // namespace

VkDescriptorBufferInfo Bindings::window_of(const DevicePlan::Place& place, const DevicePlan& plan) const {
  const auto whole_vectors = static_cast<VkDeviceSize>(round_up(place.bytes, 16));
  switch (place.area) {
    case DevicePlan::Place::Area::Constant: return Resident::of(*plan.constants[place.index]).range()->window();
    case DevicePlan::Place::Area::State:
      return {states[place.index]->window().buffer, states[place.index]->window().offset, whole_vectors};
    case DevicePlan::Place::Area::Log: return {log->window().buffer, log->window().offset + place.index, whole_vectors};
    default: return {arena.on_device.handle(), plan.offset_in_arena(place), whole_vectors};
  }
}

std::vector<uint64_t> Bindings::key() const {
  std::vector<uint64_t> serials = {arena.version, log ? log->serial() : 0};
  for (const auto& state : states) serials.push_back(state->serial());
  return serials;
}

class Recording::Writer {
 public:
  Writer(Recording& recording, Pipelines& pipelines, const DevicePlan& plan, const Bindings& bindings, bool divides)
      : recording_(recording),
        device_(recording.device_),
        vk_(device_.functions()),
        commands_(recording.commands_),
        pipelines_(pipelines),
        plan_(plan),
        bindings_(bindings),
        divides_(divides) {}

  void upload() {
    const Arena& arena = bindings_.arena;
    if (arena.on_device.data() != nullptr || plan_.sent_bytes == 0) return;
    const VkBufferCopy region{0, 0, plan_.sent_bytes};
    commands_.copy(arena.staging.handle(), arena.on_device.handle(), {&region, 1});
    commands_.wait_for_all();
  }

  // Each step's first piece, then each one's second, and so on.
  void run_together(std::span<const DevicePlan::Step> steps) {
    std::vector<std::vector<Job>> jobs;
    size_t phases = 0;
    for (const DevicePlan::Step& step : steps) phases = std::max(phases, jobs.emplace_back(jobs_of(step)).size());
    for (size_t phase = 0; phase < phases; ++phase) {
      bool is_first = true;
      for (const std::vector<Job>& each : jobs) {
        // With few buffers, one binding stands for one that is read and one that is written.
        if (phase < each.size())
          dispatch(each[phase], std::exchange(is_first, false) || !device_.features.has_many_buffers);
      }
    }
  }

  void wait() {
    if (std::exchange(is_running_, false)) commands_.wait_for_dispatches();
  }

  void download() {
    commands_.wait_for_all();
    const Arena& arena = bindings_.arena;
    const std::vector<DevicePlan::Place> places = plan_.downloads();
    if (arena.on_device.is_cached() || places.empty()) return;
    const std::vector<VkDeviceSize> offsets = plan_.download_offsets();
    std::map<VkBuffer, std::vector<VkBufferCopy>> regions;
    for (size_t i = 0; i < places.size(); ++i) {
      const VkDescriptorBufferInfo from = bindings_.window_of(places[i], plan_);
      regions[from.buffer].push_back({from.offset, offsets[i], places[i].bytes});
    }
    for (const auto& [buffer, copies] : regions) commands_.copy(buffer, arena.staging.handle(), copies);
    commands_.wait_for_all();
  }

 private:
  struct Job {
    VkPipeline pipeline;
    VkDescriptorSet set;
    Piece piece;
    int64_t groups;
    int64_t work;
  };

  std::vector<Job> jobs_of(const DevicePlan::Step& step) {
    check_cancellation();  // A pipeline can take a while to compile.
    std::vector<Job> jobs;
    for (const DevicePlan::Launch& launch : step.launches) {
      const Dispatch& whole = launch.dispatch;
      VkPipeline pipeline = pipelines_.get(*whole.shader, whole.constants);
      VkDescriptorSet set = describe(launch);
      const int64_t most = std::clamp<int64_t>(device_.features.dispatch_work / whole.group_work, 1, kMaxGroups);
      for (int32_t round = 0; round < whole.rounds; ++round) {
        for (int64_t first = 0; first < whole.groups; first += most) {
          const int64_t groups = std::min(most, whole.groups - first);
          jobs.push_back({pipeline,
                          set,
                          {static_cast<int32_t>(first), round},
                          groups,
                          std::max(groups * whole.group_work, kLeastWork)});
        }
      }
    }
    return jobs;
  }

  // A binding that is not used gets the result, which nothing else touches meanwhile.
  VkDescriptorSet describe(const DevicePlan::Launch& launch) const {
    VkDescriptorSetLayout layout = pipelines_.set_layout();
    const VkDescriptorSetAllocateInfo info{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                           *recording_.descriptors_, 1, &layout};
    VkDescriptorSet set = VK_NULL_HANDLE;
    check(vk_.vkAllocateDescriptorSets(device_.handle(), &info, &set), kMakeDescriptors);

    const uint32_t last = pipelines_.storage_bindings();
    std::array<VkDescriptorBufferInfo, 1 + kStorageBindings> windows{};
    windows.fill(bindings_.window_of(launch.buffers[0], plan_));
    windows[0] = {bindings_.arguments.window().buffer, bindings_.arguments.window().offset + launch.arguments,
                  launch.dispatch.arguments.size() * sizeof(uint32_t)};
    for (uint32_t i = 1, in_last = 0; i < kStorageBindings; ++i) {
      if (launch.buffers[i].area == DevicePlan::Place::Area::None) continue;
      ensure(i + 1 < last || ++in_last == 1, "a kernel has more buffers than the GPU allows");
      windows[std::min(i + 1, last)] = bindings_.window_of(launch.buffers[i], plan_);
    }
    std::array<VkWriteDescriptorSet, 1 + kStorageBindings> writes{};
    for (uint32_t i = 0; i <= last; ++i) {
      writes[i] = blank<VkWriteDescriptorSet>(VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET);
      writes[i].dstSet = set;
      writes[i].dstBinding = i;
      writes[i].descriptorCount = 1;
      writes[i].descriptorType = i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
      writes[i].pBufferInfo = &windows[i];
    }
    vk_.vkUpdateDescriptorSets(device_.handle(), last + 1, writes.data(), 0, nullptr);
    return set;
  }

  void dispatch(const Job& job, bool waits) {
    if (waits) wait();
    if (divides_ && work_ > 0 && work_ + job.work > kDispatchesInSubmission * device_.features.dispatch_work) {
      commands_.end_buffer();
      work_ = 0;
    }
    work_ += job.work;
    VkCommandBuffer buffer = commands_.current();
    vk_.vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, job.pipeline);
    vk_.vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_.layout(), 0, 1, &job.set, 0,
                                nullptr);
    vk_.vkCmdPushConstants(buffer, pipelines_.layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Piece), &job.piece);
    vk_.vkCmdDispatch(buffer, static_cast<uint32_t>(job.groups), 1, 1);
    ++recording_.dispatches_;
    is_running_ = true;
  }

  Recording& recording_;
  Device& device_;
  const Functions& vk_;
  Commands& commands_;
  Pipelines& pipelines_;
  const DevicePlan& plan_;
  const Bindings& bindings_;
  const bool divides_;
  bool is_running_ = false;  // Whether there is a dispatch since the last barrier.
  int64_t work_ = 0;         // In the current command buffer.
};

Recording::Recording(Device& device, Pipelines& pipelines, const DevicePlan& plan, const Bindings& bindings,
                     Division division)
    : device_(device), descriptors_(pool_for(device, plan)), commands_(device) {
  const Functions& vk = device.functions();
  Writer writer(*this, pipelines, plan, bindings, division != Division::ByStep);
  if (division == Division::Timed) {
    auto info = blank<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    info.queryType = VK_QUERY_TYPE_TIMESTAMP;
    info.queryCount = static_cast<uint32_t>(plan.steps.size()) + 1;
    timestamps_ = device.create(vk.vkCreateQueryPool, vk.vkDestroyQueryPool, info, "make timestamps");
    vk.vkCmdResetQueryPool(commands_.current(), *timestamps_, 0, info.queryCount);
  }
  const auto mark_step = [&] {
    if (division == Division::ByWork) return;
    writer.wait();
    if (division == Division::ByStep) return commands_.end_buffer();
    vk.vkCmdWriteTimestamp(commands_.current(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, *timestamps_, timestamp_count_++);
  };
  writer.upload();
  mark_step();
  for (std::span rest(plan.steps); !rest.empty();) {
    size_t count = 1;
    while (division == Division::ByWork && count < rest.size() && rest[count].level == rest[0].level) ++count;
    writer.run_together(rest.first(count));
    mark_step();
    rest = rest.subspan(count);
  }
  writer.download();
  commands_.end_buffer();
}

// The run has been waited for, so this need not wait, which some of Arm's drivers get wrong.
std::vector<double> Recording::milliseconds() const {
  std::vector<uint64_t> ticks(timestamp_count_);
  check(device_.functions().vkGetQueryPoolResults(device_.handle(), *timestamps_, 0, timestamp_count_,
                                                  ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                                  VK_QUERY_RESULT_64_BIT),
        "read timestamps");
  const uint64_t valid = ~uint64_t{0} >> (64 - device_.features.timestamp_bits);
  std::vector<double> times;
  for (size_t i = 1; i < ticks.size(); ++i)
    times.push_back(static_cast<double>((ticks[i] - ticks[i - 1]) & valid) * device_.properties.limits.timestampPeriod /
                    1e6);
  return times;
}

}  // namespace penlight::impl::vulkan
