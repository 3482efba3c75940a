#include "backends/vulkan/device_plan.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "backends/gpu/levels.h"
#include "backends/vulkan/memory/undo_log.h"
#include "plan/lifetimes.h"

namespace penlight::impl::vulkan {
namespace {

using Place = DevicePlan::Place;
using Area = Place::Area;

class PlanBuilder {
 public:
  PlanBuilder(DevicePlan& plan, Graph& graph, const Tape& tape, const Abilities& abilities)
      : plan_(plan),
        graph_(graph),
        tape_(tape),
        abilities_(abilities),
        levels_(schedule_in_levels(graph)),
        overwritable_(overwritable_inputs()),
        lifetimes_(graph,
                   [&](const Input& input) { return overwritable_[static_cast<const TapeInput&>(input).index]; }),
        places_(graph.size()) {}

  void run() {
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const int32_t owner = lifetimes_.owner(graph_.outputs[i]);
      if (is_kept(i) && !graph_[owner].is_leaf()) places_[owner] = add_state(DevicePlan::State::kNew, graph_[owner]);
    }
    for (const int32_t id : graph_.schedule) {
      if (!graph_[id].is_leaf()) add_step(id);
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      plan_.outputs.push_back({place_of(graph_.outputs[i]), is_kept(i)});
      plan_.outputs.back().place.bytes = graph_[graph_.outputs[i]].byte_size();
    }
    plan_.computed_bytes = arena_.size();
  }

 private:
  bool is_kept(size_t output) const {
    return std::ranges::binary_search(tape_.kept_outputs(), static_cast<int32_t>(tape_.outputs()[output]));
  }

  // A cache that is still on the host moves over now, so that the arena need never hold it.
  bool is_state(const Node& node) const {
    constexpr uint64_t kLargeBytes = 16 << 10;
    const auto* input = node.as<Input>();
    return input != nullptr &&
           (tape_.inputs()[input->index].device_memory() != nullptr ||
            (input->is_spent != 0 && node.byte_size() >= kLargeBytes && !tape_.kept_outputs().empty()));
  }

  static uint64_t log_bytes_of(const Node& update) {
    return update.operands[1].view.numel() * UndoLog::entry_bytes(size_of(update.type.dtype));
  }

  // What is sent is the GPU's own copy, but can't become state. State is worth a log only if that is the smaller.
  std::vector<bool> overwritable_inputs() const {
    std::vector<int32_t> first_versions(graph_.size());
    std::vector<uint64_t> logged(graph_.size());
    for (const int32_t id : graph_.schedule) {
      const Node& node = graph_[id];
      first_versions[id] = node.is_update() ? first_versions[node.operands[0].node] : id;
      if (node.is_update()) logged[first_versions[id]] += log_bytes_of(node);
    }
    std::vector<bool> overwritable(tape_.inputs().size());
    for (const int32_t id : graph_.schedule) {
      const Node& node = graph_[id];
      if (!node.is<Input>()) continue;
      const bool may_log =
          node.as<Input>()->is_spent != 0 && abilities_.has_many_buffers && logged[id] <= node.byte_size();
      overwritable[node.as<Input>()->index] = is_state(node) ? may_log : tape_.kept_outputs().empty();
    }
    return overwritable;
  }

  static Place append(Area area, VkDeviceSize& used, VkDeviceSize bytes) {
    return {area, std::exchange(used, used + round_up(bytes, kBindingAlignment)), bytes};
  }

  Place add_state(int32_t input, const Node& node) {
    plan_.states.push_back({input, node.byte_size()});
    return {Area::State, plan_.states.size() - 1, node.byte_size()};
  }

  // A leaf gets a place only once a buffer is to hold it. Most scalars travel among the arguments.
  Place place_of(int32_t id) {
    const int32_t owner = lifetimes_.owner(id);
    const Node& node = graph_[owner];
    std::optional<Place>& place = places_[owner];
    if (place) return *place;
    if (node.numel() == 0) return {};
    if (const auto* folded = node.as<Folded>()) {
      place = {Area::Constant, plan_.constants.size(), node.byte_size()};
      plan_.constants.push_back(folded->buffer);
    } else if (is_state(node)) {
      place = add_state(node.as<Input>()->index, node);
    } else {
      place = append(Area::Sent, plan_.sent_bytes, node.byte_size());
      plan_.leaves.push_back({node.primitive, *place});
    }
    return *place;
  }

  // Dispatches that may run at once don't share one.
  Place next_flag() {
    if (flags_in_level_ == plan_.flags.size())
      plan_.flags.push_back(append(Area::Sent, plan_.sent_bytes, sizeof(uint32_t)));
    return plan_.flags[flags_in_level_++];
  }

  Place log_for(int32_t id) {
    const Place log = append(Area::Log, plan_.log_bytes, log_bytes_of(graph_[id]));
    plan_.writes.push_back({static_cast<size_t>(place_of(id).index), size_of(graph_[id].type.dtype), log});
    return log;
  }

  void start_level() {
    for (const Place& place : std::exchange(freed_in_level_, {})) arena_.give_back(place.index, place.bytes);
    flags_in_level_ = 0;
  }

  void add_step(int32_t id) {
    if (!plan_.steps.empty() && plan_.steps.back().level != levels_[id]) start_level();
    const Node& node = graph_[id];
    const int32_t owner = lifetimes_.owner(id);
    Kernel kernel{graph_, node, abilities_, owner != id, owner != id && is_state(graph_[owner])};
    compile(kernel);
    plan_.guards.insert(plan_.guards.end(), kernel.guards.begin(), kernel.guards.end());
    if (!kernel.is_in_place) {
      const VkDeviceSize bytes = node.byte_size() + kernel.extra_elements * size_of(node.type.dtype);
      std::optional<Place>& place = places_[id];
      if (!place) place = {Area::Computed, arena_.take(bytes), bytes};
      if (place->area == Area::State) plan_.states[place->index].extra_bytes = bytes - node.byte_size();
      place->bytes = bytes;
    }

    DevicePlan::Step step{{}, levels_[id], node.origin, describe(node)};
    for (Dispatch& dispatch : kernel.dispatches) {
      std::array<Place, kStorageBindings> buffers = {place_of(id)};
      for (size_t i = 0; i < dispatch.sources.size(); ++i) {
        const int source = dispatch.sources[i];
        if (source == Dispatch::kUnused) continue;
        buffers[i + 1] = source == Dispatch::kFailureFlag ? next_flag()
                         : source == Dispatch::kUndoLog   ? log_for(id)
                                                          : place_of(node.operands[source].node);
      }
      const Place arguments = append(Area::None, plan_.argument_bytes, dispatch.arguments.size() * sizeof(uint32_t));
      step.launches.push_back({std::move(dispatch), arguments.index, buffers});
    }
    plan_.steps.push_back(std::move(step));

    for (const Operand& operand : node.operands) {
      const std::optional<Place>& source = places_[lifetimes_.owner(operand.node)];
      if (lifetimes_.is_last_read(operand.node) && source && source->area == Area::Computed)
        freed_in_level_.push_back(*source);
    }
  }

  DevicePlan& plan_;
  const Graph& graph_;
  const Tape& tape_;
  const Abilities& abilities_;
  const std::vector<int32_t> levels_;
  const std::vector<bool> overwritable_;
  Lifetimes lifetimes_;
  std::vector<std::optional<Place>> places_;
  ArenaLayout arena_{kBindingAlignment};
  std::vector<Place> freed_in_level_;
  size_t flags_in_level_ = 0;
};

const void* data_of(const DevicePlan::Leaf& leaf, const Tape& tape) {
  if (const auto* literal = std::get_if<Literal>(&leaf.primitive)) return &literal->bits;
  if (const auto* parameter = std::get_if<Parameter>(&leaf.primitive)) return &tape.parameters()[parameter->index];
  return tape.inputs()[std::get<TapeInput>(leaf.primitive).index].data();
}

}  // namespace

DevicePlan::DevicePlan(Graph& graph, const Tape& tape, const Abilities& abilities)
    : guards(graph.guards), kept_outputs(tape.kept_outputs().begin(), tape.kept_outputs().end()) {
  PlanBuilder(*this, graph, tape, abilities).run();
}

// State that is on the host after all can be uploaded, but what is to be sent should not have to be fetched first.
bool DevicePlan::suits(const Tape& tape) const {
  return std::ranges::equal(kept_outputs, tape.kept_outputs()) && std::ranges::none_of(leaves, [&](const Leaf& leaf) {
           const auto* input = std::get_if<TapeInput>(&leaf.primitive);
           return input != nullptr && tape.inputs()[input->index].device_memory() != nullptr;
         });
}

std::vector<Place> DevicePlan::downloads() const {
  std::vector<Place> places = flags;
  for (const Output& output : outputs) {
    if (!output.is_kept) places.push_back(output.place);
  }
  return places;
}

std::vector<VkDeviceSize> DevicePlan::download_offsets() const {
  std::vector<VkDeviceSize> offsets = {sent_bytes};
  for (const Place& place : downloads()) offsets.push_back(round_up(offsets.back() + place.bytes, Buffer::kAlignment));
  return offsets;
}

size_t DevicePlan::write_sent(const Tape& tape, std::byte* to) const {
  size_t bytes = 0;
  for (const Place& flag : flags) std::memset(to + flag.index, 0, flag.bytes);
  for (const Leaf& leaf : leaves) {
    std::memcpy(to + leaf.place.index, data_of(leaf, tape), leaf.place.bytes);
    bytes += leaf.place.bytes;
  }
  return bytes;
}

}  // namespace penlight::impl::vulkan
