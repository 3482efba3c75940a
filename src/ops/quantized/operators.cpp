#include "ops/quantized/operators.h"

#include <memory>

#include "ops/families.h"
#include "ops/family.h"
#include "ops/quantized/families.h"

namespace penlight::impl {

void add_quantized_operators(Registry& ops) {
  ops.declare(Trait::ReadsPackedWeights, {"quantized::", "quantized_decomposed::"});
  PENLIGHT_FAMILY(ops, add_quantized_conversion);
  PENLIGHT_FAMILY(ops, add_quantized_arithmetic);
  PENLIGHT_FAMILY(ops, add_quantized_layers);
  PENLIGHT_FAMILY(ops, add_quantized_linear);
  PENLIGHT_FAMILY(ops, add_quantized_convolution);
  PENLIGHT_FAMILY(ops, add_quantized_embedding);
  PENLIGHT_FAMILY(ops, add_quantized_recurrent);  // Its class holds the linear one.
  PENLIGHT_FAMILY(ops, add_quantized_decomposed);
}

Tensor call_float_layer(std::string_view name, std::vector<Value> arguments) {
  // Never destroyed: another thread may still be in a call while the process exits.
  static const Registry* const kLayers = [] {
    auto ops = std::make_unique<Registry>();
    ops->defers = true;
    add_activations(*ops);
    add_convolution(*ops);
    add_pooling(*ops);
    add_normalization(*ops);
    return ops.release();
  }();
  const Operator* layer = kLayers->find(name, "");
  if (layer == nullptr) fail(ErrorCode::Internal, "internal error: {} is no layer", name);
  const std::vector<Argument>& parameters = layer->schema().arguments;
  while (arguments.size() < parameters.size()) {
    arguments.push_back(parameters[arguments.size()].default_value.value_or(Value()));
  }
  return layer->call(arguments).to_tensor();
}

}  // namespace penlight::impl
