#include "api/c/info.h"

namespace penlight::c {
namespace {

template <class Items, class Convert>
Value list_of(const Items& items, const Convert& convert) {
  std::vector<Value> values;
  values.reserve(items.size());
  for (const auto& item : items) values.push_back(convert(item));
  return Value::list(std::move(values));
}

template <class Items>
Value list_of(const Items& items) {
  return list_of(items, [](const auto& item) { return Value(item); });
}

Value parameter_value(const ParameterInfo& parameter) {
  return Value::dict({{"name", parameter.name},
                      {"type", parameter.type},
                      {"default_value", parameter.default_value},
                      {"dtype", parameter.dtype ? Value(static_cast<int>(*parameter.dtype)) : Value()},
                      {"shape", parameter.shape ? list_of(*parameter.shape) : Value()},
                      {"declared", parameter.declared}});
}

Value obstacle_value(const Obstacle& obstacle) {
  return Value::dict({{"cause", obstacle.cause},
                      {"hint", obstacle.hint},
                      {"layers", list_of(obstacle.layers)},
                      {"is_certain", obstacle.is_certain}});
}

Value method_value(const MethodInfo& method) {
  return Value::dict({{"name", method.name},
                      {"result_type", method.result_type},
                      {"is_constant", method.is_constant},
                      {"parameters", list_of(method.parameters, parameter_value)},
                      {"obstacles", list_of(method.obstacles, obstacle_value)}});
}

Value operator_value(const OperatorInfo& op) { return Value::dict({{"name", op.name}, {"supported", op.supported}}); }

}  // namespace

Value to_value(const ModelInfo& info) {
  return Value::dict({{"format", info.format},
                      {"weight_bytes", info.weight_bytes},
                      {"warnings", list_of(info.warnings)},
                      {"extra_files", Value::dict({info.extra_files.begin(), info.extra_files.end()})},
                      {"operators", list_of(info.operators, operator_value)},
                      {"methods", list_of(info.methods, method_value)}});
}

Value to_value(const std::vector<KernelTime>& kernels) {
  return list_of(kernels, [](const KernelTime& each) {
    return Value::dict({{"layer", each.layer}, {"kernel", each.kernel}, {"milliseconds", each.milliseconds}});
  });
}

Value to_value(const DeviceStatus& status) {
  return Value::dict({{"device", status.device == Device::Vulkan ? "vulkan" : "cpu"},
                      {"name", status.name},
                      {"reason", status.reason},
                      {"submits", status.submits},
                      {"waits", status.waits},
                      {"allocations", status.allocations},
                      {"cpu_fallback_nodes", status.cpu_fallback_nodes}});
}

Value to_value(const DeviceMismatch& mismatch) {
  return Value::dict(
      {{"layer", mismatch.layer}, {"op", mismatch.op}, {"primitive", mismatch.primitive}, {"error", mismatch.error}});
}

Value to_value(const TrainerStatus& status) {
  return Value::dict(
      {{"updates", status.updates}, {"learning_rate", status.learning_rate}, {"warnings", list_of(status.warnings)}});
}

Value to_value(const std::vector<WeightInfo>& weights) {
  return list_of(weights, [](const WeightInfo& weight) {
    return Value::dict({{"name", weight.name},
                        {"dtype", static_cast<int>(weight.dtype)},
                        {"shape", list_of(weight.shape)},
                        {"is_parameter", weight.is_parameter},
                        {"is_trainable", weight.is_trainable}});
  });
}

}  // namespace penlight::c
