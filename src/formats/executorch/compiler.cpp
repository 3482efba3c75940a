#include "formats/executorch/compiler.h"

#include <algorithm>
#include <array>
#include <map>

#include "formats/executorch/kernel_call.h"
#include "formats/executorch/memory_plan.h"
#include "formats/executorch/vulkan.h"
#include "formats/executorch/xnnpack.h"
#include "formats/executorch/xnnpack_graph.h"
#include "formats/pytree.h"

namespace penlight::impl::executorch {
namespace {

using Kind = Value::Kind;

// Where `share_mutable_buffers` puts the buffers of all methods.
constexpr uint32_t kSharedArena = 2;

class StepLines : public SourceMap {
 public:
  explicit StepLines(const Method& method) : lines_(method.source_lines), count_(method.steps.size()) {}

  // Positions count steps from 1, which leaves 0 for the handling of arguments and results.
  std::string describe(uint32_t position) const override {
    if (position == 0) return {};
    if (position <= lines_.size() && !lines_[position - 1].empty()) return lines_[position - 1];
    return fmt::format("step {} of {}", position, count_);
  }

 private:
  std::vector<std::string> lines_;
  size_t count_;
};

Type type_of(const Entry& entry) {
  switch (entry.kind) {
    case Kind::None: return {Type::Kind::None};
    case Kind::Bool: return {Type::Kind::Bool};
    case Kind::Int: return {Type::Kind::Int};
    case Kind::Float: return {Type::Kind::Float};
    case Kind::String: return {Type::Kind::String};
    case Kind::Tensor: return {Type::Kind::Tensor};
    default: return {};
  }
}

std::vector<Type> types_of(const Method& method, std::span<const int32_t> indices) {
  std::vector<Type> types;
  for (const int32_t index : indices) types.push_back(type_of(method.entries[index]));
  return types;
}

Pytree input_nesting(const Context& context, const MethodHead& method) {
  const bool is_flat = context.flat_arguments || method.input_nesting.empty();
  return is_flat ? Pytree::flat(method.inputs.size()) : Pytree::parse(method.input_nesting);
}

std::vector<Argument> parameters_of(const Context& context, const MethodHead& method, std::span<const Type> types) {
  std::vector<Argument> parameters = nested_parameters(input_nesting(context, method), types);
  parameters.insert(parameters.begin(), {"self", {Type::Kind::Class, {}, &context.module}});
  return parameters;
}

DeclaredValue declared(const Entry& entry) {
  if (entry.kind != Kind::Tensor) return {.example = entry.literal};
  const TensorType& type = entry.tensor.type;
  return {.kind = DeclaredValue::Kind::Tensor,
          .type = {type.dtype, entry.tensor.is_dynamic ? Dims::filled(type.rank(), -1) : type.sizes},
          .example_sizes = type.sizes,
          .largest_sizes = type.sizes};
}

void publish(Context& context, int32_t index) {
  const std::string& name = context.program.functions[index].name;
  context.program.methods.emplace_back(name, index);
  context.module.methods.emplace(name, index);
}

// XNNPACK knows no dim orders: it sees a tensor's dimensions as they lie in memory. But the exporter takes a tensor
// that is contiguous too, such as a channels-last picture with one channel, for a plain one.
Dims order_for_xnnpack(const TensorInfo& tensor, const Payload& payload, size_t position) {
  const Dims& sizes = tensor.type.sizes;
  const Dims plain = Dims::iota(sizes.size());
  if (tensor.order == plain || !View::contiguous(sizes).is_dense_in(tensor.order)) return tensor.order;
  // The sizes of a dynamic tensor are only bounds, but the ones among them are certain.
  const auto has_same_ones = [](int64_t a, int64_t b) { return (a == 1) == (b == 1); };
  return std::ranges::equal(xnnpack_argument_sizes(payload, position), sizes, has_same_ones) ? plain : tensor.order;
}

class Compiler {
 public:
  Compiler(Context& context, const Method& method, Function& function)
      : context_(context),
        method_(method),
        function_(function),
        emitter_(context.program, function, context.registry),
        roles_(find_roles(method)),
        operands_(method.entries.size()) {
    // An unread integer is not in its register, where code after a jump would look for it.
    emitter_.defers_reads =
        context.is_decoder && std::ranges::count(method.steps, Step::Kind::JumpIfFalse, &Step::kind) == 0;
  }

  void run() {
    for (int32_t i = 0; i < std::ssize(roles_); ++i) declare(i);
    take_inputs();
    while (labels_.size() <= method_.steps.size()) labels_.push_back(emitter_.builder.new_label());
    for (size_t i = 0; i < method_.steps.size(); ++i) {
      emitter_.builder.place(labels_[i]);
      emitter_.builder.set_position(i + 1);
      compile(method_.steps[i]);
    }
    emitter_.builder.place(labels_.back());
    emitter_.builder.set_position(0);
    give_outputs();
    emitter_.builder.finish();
  }

 private:
  const TensorInfo& info(int32_t index) const { return method_.entries[index].tensor; }
  bool is_tensor(int32_t index) const { return method_.entries[index].kind == Kind::Tensor; }

  Tensor stored(const TensorInfo& tensor) {
    numel(tensor.type.sizes);  // It throws before the strides can overflow.
    return context_.file.weights(tensor.data ? tensor.data : Buffer::allocate(0), tensor.type.dtype,
                                 View::dense(tensor.type.sizes, tensor.order), tensor.name,
                                 occurrences_[tensor.data.data()]++);
  }

  void declare(int32_t index) {
    const Entry& entry = method_.entries[index];
    const Role& role = roles_[index];
    if (role.kind == Role::Kind::Fixed) {
      operands_[index] = is_tensor(index) ? Value(stored(entry.tensor)) : entry.literal;
    } else if (role.kind == Role::Kind::State) {
      operands_[index] = read_field(field_for(entry.tensor));
    } else if (role.kind == Role::Kind::Variable) {
      operands_[index] = {emitter_.builder.new_register(), entry.kind};
      // A loop's counter starts from the value in the table.
      if (!is_tensor(index)) emitter_.move(emitter_.slot_of(operands_[index]), entry.literal);
    }
  }

  Operand read_field(int32_t field) {
    const std::array module = {FunctionBuilder::parameter(0)};
    return emitter_.builder.emit(OpCode::GetField, module, field);
  }

  int32_t add_field(const Buffer& contents, DType dtype, const View& view, std::string_view name) {
    std::vector<Value>& fields = context_.program.root.to_object().slots;
    const auto field = static_cast<int32_t>(fields.size());
    fields.emplace_back(Tensor(Storage::variable(dtype, contents), dtype, view));
    context_.module.fields.push_back({name.empty() ? fmt::format("state{}", field) : std::string(name),
                                      {Type::Kind::Tensor},
                                      Class::Field::Role::Buffer});
    return field;
  }

  int32_t field_for(const TensorInfo& tensor) {
    const auto field = static_cast<int32_t>(context_.module.fields.size());
    if (!tensor.place || tensor.place->first == kSharedArena) {
      const std::string where = tensor.place ? std::to_string(tensor.place->second) : std::string(tensor.name);
      const auto found = context_.shared_state.try_emplace(fmt::format("{} {}", where, tensor.type), field).first;
      if (found->second != field) return found->second;
    }
    const int64_t size = numel(tensor.type.sizes) * static_cast<int64_t>(size_of(tensor.type.dtype));
    require_valid(!tensor.place || size <= item_at(method_.arena_sizes, tensor.place->first, "arena"),
                  "the program is damaged: {} does not fit in its arena", tensor.type);
    // A buffer's first value is usually left out of the file.
    const Buffer contents = tensor.data ? tensor.data.slice(0, size) : Buffer::zeros(size);
    return add_field(contents, tensor.type.dtype, View::dense(tensor.type.sizes, tensor.order), tensor.name);
  }

  Operand read(int32_t index) {
    const Role& role = roles_[index];
    require_valid(role.kind != Role::Kind::Unset, "the method {} reads a {} that nothing gives a value", method_.name,
                  info(index).type);
    if (role.kind == Role::Kind::View) {
      return emitter_.call("aten::reshape", {operands_[role.base], info(index).type.sizes});
    }
    const std::vector<int32_t>& items = method_.entries[index].items;
    return items.empty() ? operands_[index] : emitter_.list(read_all(items));
  }

  Operands read_all(std::span<const int32_t> indices) {
    Operands operands;
    for (const int32_t index : indices) operands.push_back(index < 0 ? Operand() : read(index));
    return operands;
  }

  void assign(int32_t index, Operand value) {
    const Role& role = roles_[index];
    if (role.kind == Role::Kind::State || (role.kind == Role::Kind::Variable && role.base >= 0)) {
      const int32_t state = role.kind == Role::Kind::State ? index : role.base;
      value = emitter_.call("aten::reshape", {value, info(state).type.sizes});
      emitter_.call("aten::copy_", {operands_[state], value});
      value = emitter_.call("aten::reshape", {operands_[state], info(index).type.sizes});
    }
    if (role.kind == Role::Kind::State) return;
    require_valid(role.kind == Role::Kind::Variable, "the method {} assigns to a constant or a view", method_.name);
    if (value.unread || operands_[index].unread) {
      operands_[index] = value;
    } else {
      emitter_.move(emitter_.slot_of(operands_[index]), value);
    }
  }

  Operand as_declared(const Operand& value, int32_t index, const Dims& sizes) {
    return emitter_.call("executorch::result", {value, info(index).type.dtype, sizes, info(index).is_dynamic});
  }

  // `may_be_views` says that the results may share a storage with the inputs.
  void assign_results(const Step& step, Operands results, bool may_be_views) {
    const auto is_changed = [&](int32_t index) { return roles_[index].is_changed; };
    const bool has_changed_input = std::ranges::any_of(step.inputs, is_changed);
    for (size_t i = 0; i < results.size(); ++i) {
      const int32_t index = step.outputs[i];
      if (may_be_views && is_tensor(index) && (has_changed_input || is_changed(index))) {
        results[i] = emitter_.call("aten::clone", {results[i]});
      }
      assign(index, results[i]);
    }
  }

  void take_inputs() {
    const std::vector<LeafArgument> leaves =
        flatten_arguments(emitter_.builder, context_.registry, input_nesting(context_, method_), function_.parameters);
    for (size_t i = 0; i < leaves.size(); ++i) {
      const int32_t index = method_.inputs[i];
      const TensorInfo& tensor = info(index);
      const Operand given(leaves[i].slot, method_.entries[index].kind);
      if (is_tensor(index)) {
        emitter_.call("executorch::input.tensor",
                      {given, leaves[i].path, tensor.type.dtype, tensor.type.sizes, tensor.is_dynamic});
      } else if (!roles_[index].is_read) {
        // The steps have its value built in.
        emitter_.call("executorch::input.fixed", {given, leaves[i].path, method_.entries[index].literal});
      }
      assign(index, given);
    }
  }

  void give_outputs() {
    std::span<const int32_t> outputs = method_.outputs;
    Pytree nesting =
        method_.output_nesting.empty() ? Pytree::flat(outputs.size()) : Pytree::parse(method_.output_nesting);
    // The inputs that the method changes come first, and its caller has them already.
    while (outputs.size() > nesting.leaf_count() && roles_[outputs[0]].is_changed) outputs = outputs.subspan(1);
    // A training program adds its gradients and its weights.
    if (outputs.size() != nesting.leaf_count()) nesting = Pytree::flat(outputs.size());
    function_.result = nested_result_type(nesting, types_of(method_, outputs));
    const Slot result = nest_results(emitter_.builder, nesting, emitter_.slots_of(read_all(outputs)));
    emitter_.builder.emit_into({}, OpCode::Return, {&result, 1});
  }

  void compile(const Step& step) {
    switch (step.kind) {
      case Step::Kind::Kernel: return compile_kernel(step);
      case Step::Kind::InPlaceKernel: return compile_in_place(step);
      case Step::Kind::CopyIndex: {
        Operands arguments = read_all(step.inputs);
        arguments.emplace_back(item_at(info(step.outputs[0]).type.sizes, 0, "dimension"));
        return assign(step.outputs[0], emitter_.call("executorch::append_row", arguments));
      }
      case Step::Kind::Xnnpack:
      case Step::Kind::Vulkan: return compile_delegate(step);
      case Step::Kind::Move: return assign(step.outputs[0], read(step.inputs[0]));
      case Step::Kind::JumpIfFalse: {
        const Operand condition = emitter_.call("executorch::is_true", {read(step.inputs[0])});
        return emitter_.builder.jump_if_false(emitter_.slot_of(condition), item_at(labels_, step.target, "step"));
      }
      case Step::Kind::Nothing: return;
    }
  }

  Operands call_kernel(const Step& step) {
    KernelCall call{step.name, step.overload, read_all(step.inputs), step.outputs.size(), step.gives_list};
    if (!step.outputs.empty() && is_tensor(step.outputs[0])) call.dtype = info(step.outputs[0]).type.dtype;
    call.gives_integer = step.outputs.size() == 1 && method_.entries[step.outputs[0]].kind == Kind::Int;
    // The only operator that can tell how its input lies in memory.
    if (step.name == "aten::as_strided_copy" && !step.inputs.empty()) {
      const Operand own = emitter_.call("aten::clone", {call.arguments[0]});
      call.arguments[0] = emitter_.call("executorch::in_order", {own, info(step.inputs[0]).order});
    }
    return emit_kernel_call(emitter_, call);
  }

  void compile_kernel(const Step& step) {
    // A vendor's operator may take scratch memory, which has no value to read.
    const bool takes_scratch =
        std::ranges::any_of(step.inputs, [&](int32_t index) { return roles_[index].kind == Role::Kind::Unset; });
    if (takes_scratch && !step.name.starts_with("aten::") && context_.registry.overloads(step.name).empty()) {
      emitter_.missing(step.name);
      return;
    }
    Operands results = call_kernel(step);
    for (size_t i = 0; i < results.size(); ++i) {
      const int32_t index = step.outputs[i];
      // Runtimes disagree about the results that nothing reads, such as a batch norm's statistics.
      const bool matters = results.size() == 1 || roles_[index].is_read;
      if (is_tensor(index) && matters) results[i] = as_declared(results[i], index, info(index).type.sizes);
    }
    assign_results(step, results, gives_views(step.name));
  }

  void compile_in_place(const Step& step) {
    require_valid(step.outputs.size() == 1, "the program is damaged: {} has {} results", step.name,
                  step.outputs.size());
    const int32_t target = step.inputs[0];
    Operand result;
    if (roles_[target].is_assigned_by_copy && step.name == "aten::copy_") {
      const int32_t source = item_at(step.inputs, 1, "argument");
      result = as_declared(read(source), target, info(target).type.sizes);
      if (roles_[source].is_changed || roles_[target].is_changed) result = emitter_.call("aten::clone", {result});
      assign(target, result);
    } else {
      result = call_kernel(step)[0];
      // Reading a view copies its base if strides can't express it.
      const int32_t base = roles_[target].kind == Role::Kind::View ? roles_[target].base : -1;
      if (base >= 0) assign(base, emitter_.call("aten::reshape", {result, info(base).type.sizes}));
    }
    if (step.outputs[0] != target) assign(step.outputs[0], result);
  }

  void compile_delegate(const Step& step) {
    const Payload& payload = method_.payloads[step.target];
    const bool is_xnnpack = step.kind == Step::Kind::Xnnpack;
    Operands inputs = read_all(step.inputs);
    for (size_t i = 0; is_xnnpack && i < inputs.size(); ++i) {
      inputs[i] = emitter_.permute(inputs[i], order_for_xnnpack(info(step.inputs[i]), payload, i));
    }
    const auto add_state = [&](const Tensor& first) {
      return read_field(add_field(first.storage()->buffer(), first.dtype(), first.view(), {}));
    };
    Operands results = is_xnnpack
                           ? emit_xnnpack(emitter_, context_.file, payload, inputs)
                           : emit_vulkan(emitter_, context_.file, payload, inputs, step.outputs.size(), add_state);
    for (size_t i = 0; i < results.size(); ++i) {
      const int32_t index = step.outputs[i];
      if (!is_tensor(index)) continue;
      const Dims order =
          is_xnnpack ? order_for_xnnpack(info(index), payload, inputs.size() + i) : Dims::iota(info(index).type.rank());
      results[i] = as_declared(results[i], index, info(index).type.sizes.permuted(order));
      results[i] = emitter_.permute(results[i], inverse(order));
    }
    assign_results(step, results, true);
  }

  Context& context_;
  const Method& method_;
  Function& function_;
  Emitter emitter_;
  const std::vector<Role> roles_;
  Operands operands_;
  std::map<const std::byte*, int> occurrences_;
  std::vector<FunctionBuilder::Label> labels_;
};

}  // namespace

void compile_method(Context& context, const Method& method) {
  Program& program = context.program;
  const auto index = static_cast<int32_t>(program.functions.size());
  Function& function = program.functions.emplace_back();
  function.name = method.name;
  function.source = program.source_maps.emplace_back(std::make_unique<StepLines>(method)).get();
  function.parameters = parameters_of(context, method, types_of(method, method.inputs));
  std::vector<DeclaredValue> leaves;
  for (const int32_t input : method.inputs) leaves.push_back(declared(method.entries[input]));
  function.declared_arguments = nested_declarations(input_nesting(context, method), leaves);
  try {
    Compiler(context, method, function).run();
  } catch (const Error&) {
    program.functions.pop_back();
    throw;
  }
  publish(context, index);
}

void add_refused_method(Context& context, const MethodHead& method, const Error& error) {
  Function& function = context.program.functions.emplace_back();
  function.name = method.name;
  function.parameters = parameters_of(context, method, std::vector<Type>(method.inputs.size()));
  FunctionBuilder builder(function);
  builder.fail(error);
  builder.finish();
  publish(context, static_cast<int32_t>(context.program.functions.size()) - 1);
}

}  // namespace penlight::impl::executorch
