#pragma once

#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/exported/emitter.h"
#include "formats/exported/encoding.h"
#include "formats/exported/places.h"
#include "formats/exported/subclasses.h"
#include "program/program.h"

namespace penlight::impl::exported {

/// Turns the nodes of one graph into code. A subgraph is inlined by a compiler of its own, since its names may collide
/// with those of its parent. The depth of that is bounded by the nesting of the JSON.
class GraphCompiler {
 public:
  /// What all the graphs of a method share.
  struct Context {
    Emitter& code;
    Places& places;
    Program& program;
    Subclasses& subclasses;
  };

  GraphCompiler(const Context& context, const Json& graph, bool autocasts = false)
      : context_(context), code_(context.code), graph_(graph), autocasts_(autocasts) {}

  /// Takes a slot for each of the graph's inputs, and returns one for each of its outputs.
  std::vector<Slot> compile(std::span<const Slot> inputs);

  /// Throws if the graph has no such value, or none yet.
  Slot value_named(std::string_view name) const;

 private:
  using Slots = std::vector<Slot>;
  using Nodes = std::span<const Json>;
  using NamedSlots = std::map<std::string_view, Slot>;

  // graph_compiler.cpp
  void compile_node(const Json& node);
  /// Under `auto_functionalized`, `written` has the arguments that the operator changes.
  void call_operator(std::string_view target, const Json& node, Nodes inputs, Nodes outputs,
                     const NamedSlots& written = {});
  Slots bind_arguments(const Operator& op, const Json& node, Nodes inputs, const NamedSlots& written);
  /// Null if it is missing.
  const Operator* find_operator(std::string_view target, std::string& name) const;
  Slot argument_for(const Operator& op, size_t index, Choice given);
  Slot autocast(const Operator& op, const Json& node, Choice given, Slot slot);
  void call_arithmetic(std::string_view target, const Json& node);
  void refuse_missing(const Json& node, const std::string& name, std::string_view detail = {});
  Slot operand(Choice argument);
  /// The operands of these arguments of a node, with lists spread out.
  Slots spread(Nodes arguments);
  void define(Choice output, Slot slot);
  /// Gives each of the node's outputs, and each item of one that is a list, the next slot.
  void define_spread(const Json& node, std::span<const Slot> slots);

  // higher_order.cpp
  void call_higher_order(std::string_view name, const Json& node);
  void call_with_effects(const Json& node);
  Slots inline_graph(const Json& argument, std::span<const Slot> inputs, bool autocasts);
  Slot truth_of(Choice argument, Slot slot);
  Slots cond(Nodes arguments);
  Slots while_loop(Nodes arguments);
  Slots scan(const Json& body, const Slots& initial, const Slots& scanned, const Slots& extra);

  // functionalized.cpp
  void call_functionalized(const Json& node, bool lists_bases);
  Slot view_of_base(const Json& node, const std::string& prefix, const Slots& bases);

  // vmap.cpp
  void call_functorch(std::string_view target, const Json& node);
  void begin_batch_loop(Slot size);
  void end_batch_loop();
  void require_own_in_batch_loop(Choice written) const;

  /// A `vmap` that has begun, and runs as a loop over its batch.
  struct BatchLoop {
    struct Result {
      Choice output;
      Slot dim;
    };

    Slot index;
    Slot rows;  // A list of every step's results.
    Emitter::Label start;
    Emitter::Label done;
    std::vector<Result> results = {};
  };

  Context context_;
  Emitter& code_;
  const Json& graph_;
  bool autocasts_;
  uint32_t position_ = Places::kNowhere;
  NamedSlots values_;
  std::vector<BatchLoop> batch_loops_;  // From the outermost.
};

}  // namespace penlight::impl::exported
