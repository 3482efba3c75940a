#include "formats/executorch/vulkan.h"

#include <algorithm>
#include <array>
#include <set>

#include "formats/executorch/kernel_call.h"
#include "formats/executorch/positions.h"

namespace penlight::impl::executorch {
namespace {

using Kind = Value::Kind;

// The slots of the graph's table.
enum : int { kGraphCalls = 1, kGraphValues, kGraphInputs, kGraphOutputs, kGraphConstants };

enum class GraphValueTag : uint8_t {
  Null = 1,
  Int,
  Double,
  Bool,
  Tensor,
  Ints,
  Doubles,
  Bools,
  Values,
  String,
  SymbolicInt
};

constexpr std::array kDTypes = {DType::Bool,    DType::UInt8,   DType::Int8,    DType::Int32,
                                DType::Float16, DType::Float32, DType::Float64, DType::Int64};

// The exporter narrows these for the GPU, and records only the narrow type.
DType widened(DType dtype) {
  return dtype == DType::Float16 ? DType::Float32 : dtype == DType::Int32 ? DType::Int64 : dtype;
}

template <class Stored, class Item = Stored>
Value list_of(const FlatTable& table) {
  std::vector<Value> items;
  for (const Stored item : table.values<Stored>(0)) items.emplace_back(static_cast<Item>(item));
  return Value::list(std::move(items));
}

struct Node {
  GraphValueTag tag = GraphValueTag::Null;
  std::optional<DType> dtype;
  std::vector<int32_t> items;
  /// Absent until a call computes it.
  std::optional<Operand> value;
  Dims sizes;
  /// As the file has it, if it is a constant or a buffer's first contents.
  Tensor stored;
  /// The id of the stored value that it is, or that `prepack` made it from.
  int64_t source = -1;
};

// A buffer that the graph changes.
struct State {
  int64_t stored;   // The id of its first contents.
  int64_t changed;  // Of its contents at the end of a call.
  Operand buffer = {};
};

class Translator {
 public:
  Translator(Emitter& emitter, ProgramFile& file, const Payload& payload)
      : emitter_(emitter),
        file_(file),
        payload_(payload),
        root_(FlatTable::root_of(payload.graph)),
        constants_(root_.tables(kGraphConstants)) {}

  Operands run(const Operands& inputs, size_t result_count, AddState add_state) {
    for (const FlatTable& value : root_.tables(kGraphValues)) nodes_.push_back(read_node(value));
    const std::vector<uint32_t> input_ids = root_.values<uint32_t>(kGraphInputs);
    const std::vector<uint32_t> output_ids = root_.values<uint32_t>(kGraphOutputs);
    require_valid(result_count <= output_ids.size(), "the Vulkan delegate's graph has {} results, but {} are taken",
                  output_ids.size(), result_count);
    std::vector<State> states = states_written_in_place();
    for (const uint32_t id : std::span(output_ids).first(output_ids.size() - result_count)) {
      states.push_back({only_stored_like(id, states), id});
    }
    for (State& state : states) {
      Node& first = node(state.stored);
      state.buffer = add_state(first.stored);
      // A copy, since a result may be a view of the old contents.
      first.value = emitter_.call("aten::to.dtype", {state.buffer, first.dtype.value_or(DType::Float32), false, true});
    }

    keep_caches(input_ids, add_state);
    for (size_t i = 0; i < inputs.size(); ++i) take_input(node(input_ids[i]), inputs[i]);
    for (const FlatTable& call : root_.tables(kGraphCalls)) translate(call.text(1), call.values<int32_t>(2));
    Operands results;
    for (const uint32_t id : std::span(output_ids).last(result_count)) results.push_back(read(id));
    for (const State& state : states) emitter_.call("aten::copy_", {state.buffer, read(state.changed)});
    return results;
  }

 private:
  Node& node(int64_t id) { return item_at(nodes_, id, "Vulkan value"); }

  // The delegate keeps attention's caches itself, and starts them empty.
  void keep_caches(const std::vector<uint32_t>& input_ids, AddState add_state) {
    std::set<int64_t> kept(input_ids.begin(), input_ids.end());
    for (const FlatTable& call : root_.tables(kGraphCalls)) {
      const std::vector<int32_t> ids = call.values<int32_t>(2);
      const Dims caches =
          call.text(1) == "sdpa_with_kv_cache.default" || call.text(1) == "llama.sdpa_with_kv_cache.default"
              ? Dims{3, 4}
          : call.text(1) == "update_cache.default" || call.text(1) == "llama.update_cache.default" ? Dims{1}
                                                                                                   : Dims{};
      for (const int64_t argument : caches) {
        const int32_t id = item_at(ids, argument, "argument");
        if (!kept.insert(id).second) continue;
        Node& cache = node(id);
        const DType dtype = cache.dtype.value_or(DType::Float32);
        const Buffer zeros = Buffer::zeros(numel(concat(cache.sizes, {static_cast<int64_t>(size_of(dtype))})));
        cache.value = add_state({Storage::constant(dtype, zeros), dtype, View::contiguous(cache.sizes)});
      }
    }
  }

  // With `alias_buffer_mutations`, a call's result is the very value that holds the buffer.
  std::vector<State> states_written_in_place() {
    std::vector<State> states;
    for (const FlatTable& call : root_.tables(kGraphCalls)) {
      const std::vector<int32_t> ids = call.values<int32_t>(2);
      if (ids.empty()) continue;
      Node& result = node(ids.back());
      if (result.source < 0 && call.text(1) == "et_vk.prepack.default") {
        result.source = node(ids[0]).source;
        continue;
      }
      for (const int32_t id : result.tag == GraphValueTag::Values ? result.items : std::vector{ids.back()}) {
        const int64_t source = node(id).source;
        if (source >= 0 && std::ranges::count(states, source, &State::stored) == 0) states.push_back({source, id});
      }
    }
    return states;
  }

  // Otherwise a buffer's new contents come before the results, and nothing says which buffer they are for.
  int64_t only_stored_like(int64_t changed, const std::vector<State>& taken) {
    std::vector<int64_t> fitting;
    for (int64_t id = 0; id < std::ssize(nodes_); ++id) {
      const Node& each = nodes_[id];
      // A layer's own weights are not prepacked by a call of their own, as a buffer is.
      const bool is_prepacked = each.source >= 0 && each.source != id;
      if (is_prepacked && each.sizes == node(changed).sizes && each.dtype == node(changed).dtype &&
          std::ranges::count(fitting, each.source) == 0) {
        fitting.push_back(each.source);
      }
    }
    if (fitting.size() == 1 && std::ranges::count(taken, fitting[0], &State::stored) == 0) return fitting[0];
    fail_with_hint(ErrorCode::Unsupported,
                   R"(export the model again with VulkanPartitioner({"alias_buffer_mutations": True}), or without it)",
                   "the Vulkan delegate changes a buffer of the shape {}, and does not say which of its {} such "
                   "weights that is",
                   node(changed).sizes, fitting.size());
  }

  Node read_node(const FlatTable& holder) {
    const FlatTable table = holder.table(1);
    Node node;
    node.tag = static_cast<GraphValueTag>(holder.get<uint8_t>(0));
    switch (node.tag) {
      case GraphValueTag::Null: node.value = Operand(); break;
      case GraphValueTag::Int: node.value = table.get<int64_t>(0); break;
      case GraphValueTag::Double: node.value = table.get<double>(0); break;
      case GraphValueTag::Bool: node.value = table.flag(0); break;
      case GraphValueTag::Ints: node.value = list_of<int64_t>(table); break;
      case GraphValueTag::Doubles: node.value = list_of<double>(table); break;
      case GraphValueTag::Bools: node.value = list_of<uint8_t, bool>(table); break;
      case GraphValueTag::Values: node.items = table.values<int32_t>(0); break;
      case GraphValueTag::String: node.value = std::string(table.text(0)); break;
      case GraphValueTag::SymbolicInt: break;
      case GraphValueTag::Tensor: {
        const DType dtype = item_at(kDTypes, table.get<uint8_t>(0), "Vulkan dtype");
        table.require_known(7, "a tensor of the Vulkan delegate");
        node.dtype = widened(dtype);
        node.sizes = dims_in<uint32_t>(table, 1);
        if (table.get<int32_t>(2) < 0) break;
        node.stored = file_.weights(constant_data(table.get<int32_t>(2)), dtype, node.sizes);
        node.source = std::ssize(nodes_);
        node.value =
            widened(dtype) == dtype ? node.stored : emitter_.call("aten::to.dtype", {node.stored, widened(dtype)});
        break;
      }
      default: fail(ErrorCode::Unsupported, "a Vulkan value is of the unknown kind {}", holder.get<uint8_t>(0));
    }
    return node;
  }

  Buffer constant_data(int32_t index) const {
    const FlatTable& entry = item_at(constants_, index, "Vulkan constant");
    return entry.text(2).empty() ? payload_.constants.slice(entry.get<uint64_t>(0), entry.get<uint64_t>(1))
                                 : file_.named_bytes(entry.text(2), entry.get<uint64_t>(1));
  }

  void take_input(Node& input, const Operand& given) {
    if (input.dtype) {
      input.value = emitter_.call("aten::to.dtype", {given, *input.dtype});
    } else if (given.kind == Kind::Tensor) {
      // A tensor with one element, such as a position in a cache.
      input.value = integer_in(emitter_, given);
    } else {
      input.value = given;
    }
  }

  Operand read_single(int64_t id) {
    const std::optional<Operand>& value = node(id).value;
    if (!value) fail(ErrorCode::InvalidModel, "the Vulkan delegate's graph reads value {} before it has one", id);
    return *value;
  }

  Operand read(int64_t id) {
    if (node(id).tag != GraphValueTag::Values) return read_single(id);
    Operands items;
    for (const int32_t item : node(id).items) items.push_back(read_single(item));
    return emitter_.list(items);
  }

  // `target` is Python's name for the operator: "aten.add.Tensor", or "sym_size.int" and "add" for those on sizes.
  void translate(std::string_view target, std::vector<int32_t> ids) {
    require_valid(!ids.empty(), "the Vulkan delegate's graph calls {} without a result", target);
    const bool gives_several = node(ids.back()).tag == GraphValueTag::Values;
    const std::vector<int32_t> outputs = gives_several ? node(ids.back()).items : std::vector{ids.back()};
    ids.pop_back();

    std::string name(target.substr(0, target.rfind('.')));
    const std::string_view overload = target.substr(std::min(name.size() + 1, target.size()));
    if (const size_t dot = name.find('.'); dot != std::string::npos) {
      name.replace(dot, 1, "::");
    } else {
      const bool is_aten = name == "sym_size" || name == "sym_numel" || name == "_local_scalar_dense";
      const bool is_llama = name == "sdpa_with_kv_cache" || name == "update_cache" || name == "custom_sdpa";
      name.insert(0, is_aten ? "aten::" : is_llama ? "llama::" : "executorch_prim::");
    }
    KernelCall call{name, overload == "default" ? "" : overload, {}, outputs.size(), gives_several};
    for (const int32_t id : ids) call.arguments.push_back(read(id));
    if (!outputs.empty()) call.dtype = node(outputs[0]).dtype;
    call.gives_integer = outputs.size() == 1 && !call.dtype;

    const Operands results = emit(call);
    for (size_t i = 0; i < outputs.size(); ++i) {
      Node& output = node(outputs[i]);
      output.value = output.dtype || results[i].unread ? results[i] : Operand(emitter_.slot_of(results[i]), Kind::Int);
    }
  }

  Operands emit(KernelCall call) {
    const Operands given = call.arguments;
    const bool has_one_result = call.result_count == 1;
    if (call.name == "et_vk::conv_with_clamp" && given.size() == 11 && has_one_result) {
      call.name = "aten::convolution";
      call.arguments.resize(9);
      const Operand result = emit_kernel_call(emitter_, call)[0];
      return {emitter_.call("aten::clamp", {result, given[9], given[10]})};
    }
    if (call.name == "et_vk::select_as_symint" && has_one_result) {
      return {integer_in(emitter_, emitter_.call("aten::select.int", given))};
    }
    return emit_kernel_call(emitter_, call);
  }

  Emitter& emitter_;
  ProgramFile& file_;
  const Payload& payload_;
  FlatTable root_;
  std::vector<FlatTable> constants_;
  std::vector<Node> nodes_;
};

}  // namespace

size_t count_vulkan_inputs(const Payload& payload) {
  return FlatTable::root_of(payload.graph).values<uint32_t>(kGraphInputs).size();
}

Operands emit_vulkan(Emitter& emitter, ProgramFile& file, const Payload& payload, const Operands& inputs,
                     size_t result_count, AddState add_state) {
  return Translator(emitter, file, payload).run(inputs, result_count, add_state);
}

}  // namespace penlight::impl::executorch
