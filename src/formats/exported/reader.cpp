#include "formats/exported/reader.h"

#include <algorithm>

#include "formats/containers/byte_reader.h"
#include "formats/exported/graph_compiler.h"
#include "formats/exported/input_checks.h"
#include "formats/exported/signature.h"
#include "formats/exported/weights.h"

namespace penlight::impl::exported {
namespace {

using Port = Signature::Port;
using Role = Port::Role;

constexpr std::string_view kFlatProgram = "serialized_exported_program.json";
constexpr int64_t kNewestSchema = 8;

// Minor versions only add to the format, and what is new is refused where it is met.
std::string schema_version(const Json& program) {
  const Json& version = program["schema_version"];
  const bool has_minor = version.kind() == Json::Kind::Object;
  const int64_t major = (has_minor ? version["major"] : version).to_int();
  if (major > kNewestSchema) {
    fail_with_hint(ErrorCode::Unsupported, "use a newer Penlight, or export with PyTorch 2.16 or earlier",
                   "the exported program has schema version {}, but the newest known is {}", major, kNewestSchema);
  }
  return has_minor ? fmt::format("{}.{}", major, version["minor"].to_int()) : std::to_string(major);
}

std::vector<Choice> users_of(const std::vector<Port>& ports) {
  std::vector<Choice> users;
  for (const Port& port : ports) {
    if (port.role == Role::User) users.push_back(port.argument);
  }
  return users;
}

std::vector<Type> types_of(const std::vector<Choice>& arguments) {
  std::vector<Type> types(arguments.size());
  std::ranges::transform(arguments, types.begin(), type_of);
  return types;
}

// The root module holds every weight as a field, and has a method for each model.
class ModuleBuilder {
 public:
  ModuleBuilder(Program& program, const Registry& registry)
      : program_(program), registry_(registry), class_(program.classes.emplace_back()) {
    class_.name = "ExportedProgram";
    class_.kind = Class::Kind::Module;
    program.root = Value::object(class_);
  }

  void add_method(const std::string& name, const Json& exported, const NamedTensors& weights) {
    const Signature signature(exported["graph_module"]);
    const auto index = static_cast<int32_t>(program_.functions.size());
    class_.methods[name] = index;
    program_.methods.emplace_back(name, index);
    Function& function = program_.functions.emplace_back();
    function.name = name;
    function.parameters = nested_parameters(signature.in_spec, types_of(users_of(signature.inputs)), signature.names);
    function.parameters.insert(function.parameters.begin(), {"self", {Type::Kind::Class, {}, &class_}});
    function.result = nested_result_type(signature.out_spec, types_of(users_of(signature.outputs)));

    std::vector<DeclaredValue> leaves;
    for (const Choice& input : users_of(signature.inputs)) leaves.push_back(declaration_of(exported, input));
    function.declared_arguments = nested_declarations(signature.in_spec, leaves);

    auto places = std::make_unique<Places>();
    Emitter code(function, registry_);
    const std::vector<LeafArgument> arguments =
        flatten_arguments(code, registry_, signature.in_spec, function.parameters);
    check_inputs(code, exported, users_of(signature.inputs), arguments);
    Subclasses subclasses;
    emit_body({code, *places, program_, subclasses}, exported["graph_module"]["graph"], signature, arguments, weights);
    code.finish();
    function.layers = places->layers();
    function.source = program_.source_maps.emplace_back(std::move(places)).get();
  }

 private:
  void emit_body(const GraphCompiler::Context& context, const Json& graph, const Signature& signature,
                 const std::vector<LeafArgument>& arguments, const NamedTensors& weights) {
    Emitter& code = context.code;
    std::vector<Slot> inputs;
    std::map<std::string_view, Slot> weight_slots;
    auto argument = arguments.begin();
    for (const Port& input : signature.inputs) {
      if (input.role == Role::Weight) {
        inputs.push_back(weight_slots[input.target] = add_weight(context, input, weights));
      } else {
        inputs.push_back(input.role == Role::User ? argument++->slot : code.constant({}));
      }
    }

    GraphCompiler compiler(context, graph);
    const std::vector<Slot> outputs = compiler.compile(inputs);
    require_valid(outputs.size() == signature.outputs.size(), "the model is damaged: its graph gives lists");
    code.set_position(Places::kNowhere);
    std::vector<Slot> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Port& output = signature.outputs[i];
      if (output.role == Role::User) results.push_back(outputs[i]);
      if (output.role == Role::Argument) code.builtin("aten::copy_", {compiler.value_named(output.target), outputs[i]});
      if (output.role != Role::Weight) continue;
      const auto weight = weight_slots.find(output.target);
      require_valid(weight != weight_slots.end(), "the model is damaged: it changes {}, which it lacks", output.target);
      code.builtin("aten::copy_", {weight->second, outputs[i]});
    }
    const Slot result = nest_results(code, signature.out_spec, results);
    code.emit_into({}, OpCode::Return, {&result, 1});
  }

  // Returns the slot into which the code reads it.
  Slot add_weight(const GraphCompiler::Context& context, const Port& input, const NamedTensors& weights) {
    const auto found = weights.find(input.target);
    require_valid(found != weights.end(), "the archive is incomplete: it has no weight {}", input.target);
    if (found->second.is_tensor()) return add_field(context.code, input, found->second.to_tensor());
    return context.subclasses.add(context.code, input.target, found->second);
  }

  Slot add_field(Emitter& code, const Port& input, const Tensor& weight) {
    class_.fields.push_back({input.target, {Type::Kind::Tensor}, input.held_as});
    // Tied weights are one tensor, with one gradient.
    const Tensor& first = by_storage_.try_emplace(weight.storage().get(), weight).first->second;
    const bool is_tied = first.view() == weight.view() && first.dtype() == weight.dtype();
    program_.root.to_object().slots.emplace_back(is_tied ? first : weight);
    const Slot self = Emitter::parameter(0);
    return code.emit(OpCode::GetField, {&self, 1}, static_cast<int32_t>(class_.fields.size()) - 1);
  }

  Program& program_;
  const Registry& registry_;
  Class& class_;
  std::map<const Storage*, Tensor> by_storage_;
};

// The names, below `folder`, of the entries there.
std::vector<std::string> entries_in(const Archive& archive, std::string_view folder) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : archive.entries()) {
    if (name.starts_with(folder)) names.push_back(name.substr(folder.size()));
  }
  return names;
}

}  // namespace

std::unique_ptr<Program> read(const Archive& archive, const Registry& registry) {
  auto program = std::make_unique<Program>();
  ModuleBuilder module(*program, registry);
  WeightReader weights(archive);
  const auto read_json = [&](std::string_view entry) {
    Json json = Json::parse(as_text(archive.read(entry)), entry);
    program->format = "torch.export, schema version " + schema_version(json);
    return json;
  };

  const bool is_flat = archive.has(kFlatProgram);
  if (is_flat) {
    const Json json = read_json(kFlatProgram);
    module.add_method("forward", json, weights.read_flat());
  }
  for (const std::string& file : entries_in(archive, "models/")) {
    constexpr std::string_view kSuffix = ".json";
    if (!file.ends_with(kSuffix)) continue;
    const std::string name = file.substr(0, file.size() - kSuffix.size());
    const Json json = read_json("models/" + file);
    const bool is_default = name == "model" && !archive.has("models/forward.json");
    module.add_method(is_default ? "forward" : name, json, weights.read(name));
  }
  require_valid(!program->methods.empty(), "the archive is incomplete: it has no model");
  if (program->methods.size() == 1 && program->methods[0].first != "forward")
    program->methods.emplace_back("forward", 0);

  const std::string extra_folder = is_flat ? "extra_files/" : "extra/";
  for (const std::string& name : entries_in(archive, extra_folder)) {
    program->extra_files[name] = as_text(archive.read(extra_folder + name));
  }
  program->weight_bytes = weights.bytes();
  program->finish_loading();
  return program;
}

}  // namespace penlight::impl::exported
