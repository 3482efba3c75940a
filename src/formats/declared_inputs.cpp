#include "formats/declared_inputs.h"

#include <algorithm>

#include "ops/registry.h"

namespace penlight::impl {

std::optional<TensorType> declared_input(const Function& method, int32_t parameter) {
  // Both checks start with (given, name, dtype, sizes). ExecuTorch's adds whether the sizes are only upper bounds.
  enum Position : uint8_t { kGiven = 0, kDType = 2, kSizes = 3, kIsDynamic = 4 };
  for (const Instruction& at : method.code) {
    if (at.op != OpCode::CallOperator) continue;
    const Schema& schema = method.operators[at.immediate]->schema();
    if (schema.overload != "tensor" || (schema.name != "executorch::input" && !schema.name.empty())) continue;
    const std::span<const Slot> inputs = method.inputs(at);
    if (inputs[kGiven].is_constant || inputs[kGiven].index != parameter) continue;
    const auto constant = [&](Position position) -> const Value& { return method.constants[inputs[position].index]; };
    TensorType type{Boxing<DType>::unbox(constant(kDType)), Boxing<Dims>::unbox(constant(kSizes))};
    if (inputs.size() > kIsDynamic && constant(kIsDynamic).to_bool()) std::ranges::fill(type.sizes, -1);
    return type;
  }
  return std::nullopt;
}

}  // namespace penlight::impl
