#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {

void compile(const Lstm& lstm, Kernel& kernel) {
  const Dims& sizes = kernel.node.type.sizes;
  const int64_t steps = sizes[0] - 1;
  const int64_t state_size = sizes[1] * sizes[2];
  const auto state_at = [&](int64_t slot) { return View{{sizes[1], sizes[2]}, {sizes[2], 1}, slot * state_size}; };
  kernel.extra_elements = state_size;
  copy_operand(kernel, 3, state_at(steps));
  copy_operand(kernel, 2, state_at(steps + 1));

  DispatchBuilder<LstmArguments> dispatch(kernel, kLstmShader);
  LstmArguments& args = dispatch.args;
  const View& gates = kernel.view(0);
  dispatch.read(0, 0, args.gate_offset);
  dispatch.read(1, 1, args.weight_offset);
  args.gate_strides = ivec(stride_of(gates, 0), stride_of(gates, 1), stride_of(gates, 2));
  args.weight_strides = ivec(stride_of(kernel.view(1), 0), stride_of(kernel.view(1), 1));
  args.steps = steps;
  args.batch = sizes[1];
  args.hidden = sizes[2];
  args.reverse = lstm.reverse;
  int32_t splits = 1;
  while (splits < 32 && 8 * splits <= args.hidden && state_size * splits < kernel.abilities.busy_invocations)
    splits *= 2;
  // A step with few cells leaves most of the GPU idle, and takes as long as one with many.
  constexpr int64_t kBusyInvocations = 4096;
  dispatch.finish({static_cast<int32_t>(kernel.node.operands[1].dtype), splits}, state_size * splits,
                  4 * ceil_div(sizes[2], splits) * ceil_div(kBusyInvocations, state_size * splits), steps);
}

}  // namespace penlight::impl::vulkan
