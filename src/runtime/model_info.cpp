#include "runtime/model_info.h"

#include <algorithm>

#include "program/methods.h"
#include "program/survey.h"

bool penlight::MethodInfo::is_blocked() const noexcept { return std::ranges::any_of(obstacles, &Obstacle::is_certain); }

namespace penlight::impl {
namespace {

constexpr size_t kLayersNamed = 3;

std::string in_layers(const std::vector<std::string>& layers) {
  std::string text = layers.size() == 1 ? (layers[0].empty() ? "in " : "in layer ") : "in layers ";
  for (size_t i = 0; i < std::min(layers.size(), kLayersNamed); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : ", ", layers[i].empty() ? "the root module" : layers[i]);
  }
  return layers.size() > kLayersNamed ? fmt::format("{} and {} more", text, layers.size() - kLayersNamed) : text;
}

void add_once(std::vector<std::string>& list, std::string_view item) {
  if (std::ranges::find(list, item) == list.end()) list.emplace_back(item);
}

std::vector<Obstacle> grouped(const Survey& survey) {
  std::vector<Obstacle> obstacles;
  for (const auto& [error, site, is_certain] : survey.obstacles) {
    auto found = std::ranges::find(obstacles, error->cause(), &Obstacle::cause);
    if (found == obstacles.end()) found = obstacles.insert(found, {error->cause(), error->hint(), {}, false});
    add_once(found->layers, site.layer);
    found->is_certain = found->is_certain || is_certain;
  }
  return obstacles;
}

std::string line_for(const Obstacle& obstacle) {
  return fmt::format("{}, {}{}", obstacle.cause, in_layers(obstacle.layers),
                     obstacle.is_certain ? "" : ", on a branch that may not be taken");
}

std::string text_of(const DeclaredValue& declared) {
  using Kind = DeclaredValue::Kind;
  if (declared.kind == Kind::Plain) return to_string(declared.example);
  std::string inner;
  for (const int64_t size : declared.type.sizes)
    inner += (inner.empty() ? "" : ",") + (size < 0 ? "?" : std::to_string(size));
  if (declared.kind == Kind::Tensor) return fmt::format("{}[{}]", declared.type.dtype, inner);
  for (size_t i = 0; i < declared.items.size(); ++i) {
    inner +=
        fmt::format("{}{}{}", i == 0 ? "" : ", ", i < declared.keys.size() ? to_string(declared.keys[i]) + ": " : "",
                    text_of(declared.items[i]));
  }
  return declared.kind == Kind::Dict ? "{" + inner + "}" : "(" + inner + ")";
}

bool is_constant(const Function& method) {
  return method.parameters.size() == 1 && std::ranges::all_of(method.code, [](const Instruction& at) {
           return at.op == OpCode::Move || at.op == OpCode::MakeList || at.op == OpCode::MakeTuple ||
                  at.op == OpCode::MakeDict || at.op == OpCode::Return;
         });
}

ParameterInfo describe_parameter(const Argument& parameter, const DeclaredValue* declared) {
  ParameterInfo info{parameter.name, to_string(parameter.type),
                     parameter.default_value ? to_string(*parameter.default_value) : ""};
  if (declared != nullptr) info.declared = text_of(*declared);
  if (declared != nullptr && declared->kind == DeclaredValue::Kind::Tensor) {
    info.dtype = declared->type.dtype;
    info.shape.emplace(declared->type.sizes.begin(), declared->type.sizes.end());
    info.largest_shape.emplace(declared->largest_sizes.begin(), declared->largest_sizes.end());
  }
  return info;
}

std::vector<BufferInfo> buffers_of(const Object& module) {
  std::vector<BufferInfo> buffers;
  for (size_t i = 0; i < module.slots.size(); ++i) {
    const Class::Field& field = module.definition->fields[i];
    if (!module.slots[i].is_tensor() || field.role == Class::Field::Role::Parameter) continue;
    const Tensor& tensor = module.slots[i].to_tensor();
    buffers.push_back({field.name, tensor.dtype(), {tensor.sizes().begin(), tensor.sizes().end()}});
  }
  return buffers;
}

}  // namespace

ModelInfo describe_model(const Program& program) {
  ModelInfo info{
      program.format, {}, {}, program.weight_bytes, program.extra_files, {}, buffers_of(program.root.to_object())};
  std::vector<std::string> training_layers;
  std::string_view training_op;
  for (size_t i = 0; i < program.methods.size(); ++i) {
    const Function& function = program.functions[program.methods[i].second];
    const Survey survey = survey_method(program, function);
    MethodInfo method{program.methods[i].first, {}, to_string(function.result), grouped(survey), is_constant(function)};
    for (const Argument& parameter : parameters_of(program, i)) {
      const auto& declared = function.declared_arguments;
      method.parameters.push_back(
          describe_parameter(parameter, declared ? &(*declared)[method.parameters.size()] : nullptr));
    }
    info.methods.push_back(std::move(method));
    for (const Survey::Training& use : survey.training) {
      if (training_layers.empty()) training_op = use.op;
      add_once(training_layers, use.layer);
    }
  }
  for (const auto& [name, supported] : program.operators) info.operators.push_back({name, supported});
  if (!training_layers.empty()) {
    info.warnings.push_back(
        fmt::format("the model was saved in training mode, which changes the results of operators such as {}, {}; call "
                    "model.eval() before saving it",
                    training_op, in_layers(training_layers)));
  }
  return info;
}

void require_runnable(const Program& program, const ModelInfo& info) {
  if (info.methods.empty() || !std::ranges::all_of(info.methods, &MethodInfo::is_blocked)) return;
  const Survey survey = survey_method(program, program.functions[program.methods[0].second]);
  const Survey::Obstacle& first = *std::ranges::find_if(survey.obstacles, &Survey::Obstacle::is_certain);
  throw with_other_obstacles(located(*first.error, first.site), info.methods);
}

Error with_other_obstacles(const Error& error, std::span<const MethodInfo> methods) {
  std::vector<std::string> lines;
  bool is_obstacle = false;
  for (const MethodInfo& method : methods) {
    for (const Obstacle& obstacle : method.obstacles) {
      const bool is_this = obstacle.cause == error.cause();
      is_obstacle = is_obstacle || is_this;
      if (!is_this) add_once(lines, "also, " + line_for(obstacle));
      if (is_this && obstacle.layers.size() > 1) add_once(lines, "it is needed " + in_layers(obstacle.layers));
    }
  }
  if (!is_obstacle) return error;
  std::string place = error.place();
  for (const std::string& line : lines) place += "\n" + line;
  return {error.code(), error.cause(), place, error.hint()};
}

}  // namespace penlight::impl
