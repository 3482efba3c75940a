#include "training/weights.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "core/allowance.h"
#include "core/function_ref.h"
#include "graph/history.h"
#include "values/dict.h"

namespace penlight::impl::training {
namespace {

using Role = Class::Field::Role;

// Modules that hold each other several times have paths without number.
constexpr int64_t kMaxModules = 1 << 20;

std::string joined(std::string_view path, std::string_view name) {
  return path.empty() ? std::string(name) : fmt::format("{}.{}", path, name);
}

bool lies_in(std::string_view name, std::string_view layer) {
  return layer.empty() || (name.starts_with(layer) && (name.size() == layer.size() || name[layer.size()] == '.'));
}

size_t field_count(const Object& object) { return std::min(object.slots.size(), object.definition->fields.size()); }

// Depth first, and under each of its paths if a module has several.
void for_each_module(const Program& program, FunctionRef<void(const std::string&, Object&)> visit) {
  std::vector<std::pair<std::string, Object*>> waiting = {{"", &program.root.to_object()}};
  for (int64_t count = 0; !waiting.empty(); ++count) {
    const auto [path, module] = std::move(waiting.back());
    waiting.pop_back();
    require_valid(count < kMaxModules && std::ranges::count(path, '.') < limits().nesting,
                  "the model's modules hold each other without end");
    visit(path, *module);
    for (size_t slot = field_count(*module); slot-- > 0;) {
      const Value& child = module->slots[slot];
      if (child.kind() == Value::Kind::Object && child.to_object().definition->kind == Class::Kind::Module) {
        waiting.emplace_back(joined(path, module->definition->fields[slot].name), &child.to_object());
      }
    }
  }
}

// The names that share the most with `name`, cut after the part in which they differ.
std::string names_near(const std::vector<Weight>& weights, std::string_view name) {
  constexpr size_t kShown = 8;
  const auto shared = [&](const Weight& weight) {
    const std::string_view same = name.substr(0, std::ranges::mismatch(name, weight.name).in1 - name.begin());
    return same.rfind('.') + 1;
  };
  size_t most = 0;
  for (const Weight& weight : weights) most = std::max(most, shared(weight));
  std::set<std::string> seen;
  std::string text;
  for (const Weight& weight : weights) {
    const std::string start = weight.name.substr(0, weight.name.find('.', most));
    if (shared(weight) < most || !seen.insert(start).second || seen.size() > kShown) continue;
    text += (text.empty() ? "" : ", ") + start;
  }
  return text.empty() ? "it has no weights" : fmt::format("it has {}{}", text, seen.size() > kShown ? " and more" : "");
}

}  // namespace

std::vector<Weight> weights_of(const Program& program) {
  std::vector<Weight> weights;
  std::unordered_set<std::string> names;
  std::unordered_set<const void*> tensors;
  const auto add = [&](std::string name, const Value& value, bool is_parameter) {
    if (!value.is_tensor() || value.is_quantized() || !names.insert(name).second) return;
    weights.push_back({std::move(name), value.to_tensor(), is_parameter, !tensors.insert(value.identity()).second});
  };
  for_each_module(program, [&](const std::string& path, const Object& module) {
    for (const Role role : {Role::Parameter, Role::Buffer}) {
      for (size_t slot = 0; slot < field_count(module); ++slot) {
        const Class::Field& field = module.definition->fields[slot];
        if (field.role == role) add(joined(path, field.name), module.slots[slot], role == Role::Parameter);
      }
    }
  });
  for (const auto& [name, tensor] : program.constant_weights) add(name, tensor, true);
  return weights;
}

const Weight& find_weight(const std::vector<Weight>& weights, std::string_view name) {
  const auto found = std::ranges::find(weights, name, &Weight::name);
  require(found != weights.end(), "the model has no weight {}; {}", name,
          found == weights.end() ? names_near(weights, name) : "");
  return *found;
}

void set_trainable(const Program& program, std::string_view layer, bool trainable) {
  const std::vector<Weight> weights = weights_of(program);
  bool is_found = layer.empty();
  for (const Weight& weight : weights) {
    if (!weight.is_parameter || !lies_in(weight.name, layer)) continue;
    is_found = true;
    if (is_floating(real_dtype(weight.tensor.dtype()))) set_requires_grad(weight.tensor, trainable);
  }
  if (!is_found)
    fail(ErrorCode::InvalidArgument, "the model has no parameters in {}; {}", layer, names_near(weights, layer));
}

void set_training(const Program& program, std::string_view layer, bool training) {
  bool is_found = false;
  for_each_module(program, [&](const std::string& path, Object& module) {
    if (!lies_in(path, layer)) return;
    is_found = true;
    const int slot = module.definition->find_field("training");
    if (slot >= 0 && slot < std::ssize(module.slots)) module.slots[slot] = training;
  });
  // An exported program has no modules left, and no modes either.
  const std::vector<Weight> weights = is_found ? std::vector<Weight>() : weights_of(program);
  if (is_found || std::ranges::any_of(weights, [&](const Weight& weight) { return lies_in(weight.name, layer); }))
    return;
  fail(ErrorCode::InvalidArgument, "the model has no layer {}; {}", layer, names_near(weights, layer));
}

void detach_state(const Program& program) {
  std::vector<const Value*> waiting = {&program.root};
  std::unordered_set<const void*> seen;
  while (!waiting.empty()) {
    const Value& value = *waiting.back();
    waiting.pop_back();
    if (value.is_tensor()) {
      std::shared_ptr<Derivation>& derivation = value.to_tensor().lineage().derivation;
      if (derivation != nullptr && !derivation->is_leaf()) derivation = nullptr;
    }
    if (value.kind() <= Value::Kind::Tensor || !seen.insert(value.identity()).second) continue;
    if (value.kind() == Value::Kind::Dict) {
      for (const auto& [key, item] : value.to_dict().entries()) waiting.push_back(&item);
    } else {
      for (const Value& item : value.is_sequence() ? value.items() : value.to_object().slots) waiting.push_back(&item);
    }
  }
}

}  // namespace penlight::impl::training
