#include "plan/plan.h"

#include <atomic>
#include <optional>

#include "plan/arena_layout.h"
#include "plan/lifetimes.h"
#include "plan/steady_work.h"

namespace penlight::impl {
namespace {

using Area = Plan::Place::Area;

class PlanBuilder {
 public:
  PlanBuilder(Plan& plan, const Graph& graph, const HostBackend& backend)
      : plan_(plan),
        graph_(graph),
        backend_(backend),
        lifetimes_(graph, [](const Input& input) { return input.is_spent != 0; }),
        steady_(graph),
        places_(graph.size()),
        journal_bytes_(graph.size()) {}

  void run() {
    for (const int32_t id : graph_.schedule) {
      if (graph_[id].is_leaf()) places_[id] = place_of_leaf(graph_[id]);
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const int32_t owner = lifetimes_.owner(graph_.outputs[i]);
      if (!places_[owner]) places_[owner] = {Area::Output, i};
      plan_.outputs.push_back({*places_[owner], graph_[owner].byte_size(), graph_[graph_.outputs[i]].origin});
    }
    for (const int32_t id : graph_.schedule) {
      if (!graph_[id].is_leaf()) add_launch(id);
    }
    plan_.arena_bytes = arena_.size();
    plan_.kept_bytes = kept_.size();
    plan_.steady_inputs = steady_.inputs;
    plan_.steady_parameters = steady_.parameters;
  }

 private:
  Plan::Place place_of_leaf(const Node& node) {
    if (node.is<Input>()) return {Area::Input, static_cast<size_t>(node.as<Input>()->index)};
    if (const auto* parameter = node.as<Parameter>()) return {Area::Parameter, static_cast<size_t>(parameter->index)};
    if (const auto* literal = node.as<Literal>()) {
      plan_.literals.push_back(literal->bits);
      return {Area::Literal, plan_.literals.size() - 1};
    }
    plan_.constants.push_back(node.as<Folded>()->buffer);
    return {Area::Constant, plan_.constants.size() - 1};
  }

  void add_launch(int32_t id) {
    const Node& node = graph_[id];
    std::optional<Plan::Place>& place = places_[lifetimes_.owner(id)];
    if (steady_.is_kept(id)) place = {Area::Kept, kept_.take(node.byte_size())};
    if (!place) place = {Area::Arena, arena_.take(node.byte_size())};
    if (node.byte_size() > largest_) {
      largest_ = node.byte_size();
      plan_.largest_origin = node.origin;
    }

    Plan::Launch launch{backend_.kernel_for(node), {}, *place, 0, node.origin, describe(node)};
    launch.is_steady = steady_.has(id);
    launch.scratch = arena_.take(launch.kernel.scratch_bytes);
    arena_.give_back(launch.scratch, launch.kernel.scratch_bytes);
    for (const Operand& operand : node.operands) {
      const int32_t owner = lifetimes_.owner(operand.node);
      const Plan::Place source = *places_[owner];
      launch.sources.push_back({source, operand.offset_parameter, operand.view.offset, size_of(operand.dtype)});
      if (lifetimes_.is_last_read(operand.node) && source.area == Area::Arena)
        arena_.give_back(source.index, graph_[owner].byte_size());
    }
    if (node.is<Scatter>() && lifetimes_.owner(id) != id) launch.description += " in place";
    if (place->area == Area::Input) launch.saving = saving_for(node, lifetimes_.owner(id));
    // An empty node, such as the packed weights of a product with nothing to sum, has nothing to write.
    if (node.numel() > 0) plan_.launches.push_back(std::move(launch));
  }

  // How many of the changed elements lie side by side.
  static int64_t run_of(const Node& update) {
    const View& target = update.operands[0].view;
    if (const auto* scatter = update.as<Scatter>()) {
      const View& index = update.operands[1].view;
      const bool has_rows = scatter->axis < index.rank() - 1 && index.strides.back() == 0 && target.strides.back() == 1;
      return has_rows ? std::max<int64_t>(index.sizes.back(), 1) : 1;
    }
    const View runs = coalesced(target.permuted(target.memory_order()));
    return runs.strides.back() == 1 ? runs.sizes.back() : 1;
  }

  // Saving the changes one by one stops paying once they amount to much of the whole.
  Plan::Launch::Saving saving_for(const Node& update, int32_t input) {
    constexpr uint64_t kEntryBytes = 3 * sizeof(size_t);
    const uint64_t whole = graph_[input].byte_size();
    uint64_t& saved = journal_bytes_[input];
    if (saved >= whole) return Plan::Launch::Saving::Nothing;
    const View& changed = update.operands[update.is<Update>() ? 0 : 1].view;
    saved += changed.numel() * size_of(update.type.dtype) + changed.numel() / run_of(update) * kEntryBytes;
    return saved < whole ? Plan::Launch::Saving::Changes : Plan::Launch::Saving::Whole;
  }

  Plan& plan_;
  const Graph& graph_;
  const HostBackend& backend_;
  Lifetimes lifetimes_;
  SteadyWork steady_;
  std::vector<std::optional<Plan::Place>> places_;
  std::vector<uint64_t> journal_bytes_;  // For each Input.
  ArenaLayout arena_;
  ArenaLayout kept_;
  uint64_t largest_ = 0;
};

}  // namespace

Plan::Plan(const Graph& graph, const HostBackend& backend) {
  static std::atomic<uint64_t> last_serial = 0;
  serial = ++last_serial;
  guards = graph.guards;
  PlanBuilder(*this, graph, backend).run();
}

size_t Plan::byte_size() const {
  constexpr size_t kTypicalClosure = 512;
  size_t bytes = sizeof(Plan);
  for (const Launch& launch : launches) {
    bytes += sizeof(Launch) + kTypicalClosure + launch.kernel.table_bytes + launch.sources.size() * sizeof(Source);
  }
  return bytes;
}

}  // namespace penlight::impl
