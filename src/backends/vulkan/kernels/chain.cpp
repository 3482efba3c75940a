#include <algorithm>

#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {
namespace {

using Op = ElementOp;

static_assert(Chain::kMaxOps <= kMaxChainSteps && 2 * Chain::kMaxOps < kMaxChainScalars);
static_assert(static_cast<int>(Op::Add) == 30 && static_cast<int>(Op::Select) == 52, "update shaders/codes.glsl");

constexpr int kNoTensor = 8;

// As in shaders/codes.glsl. It has 4 bits, so the wide unsigned dtypes take numbers that no other has.
int code_of(DType dtype) { return dtype == DType::UInt16 ? 12 : dtype == DType::UInt32 ? 13 : static_cast<int>(dtype); }
constexpr int kWorkOfStep = 16;

int family_of(Op op, DType dtype) {
  if ((op >= Op::Sin && op <= Op::Atan) || op == Op::Atan2 || op == Op::Hypot) return kWithAngles;
  if ((op >= Op::Exp && op <= Op::Hardswish) || (op == Op::Pow && is_floating(dtype))) return kWithExponentials;
  return op >= (is_floating(dtype) ? Op::FloorDiv : Op::Div) && op <= Op::Pow ? kWithLongDivision : 0;
}

}  // namespace

void compile(const Chain& chain, Kernel& kernel) {
  const Node& node = kernel.node;
  const size_t element_size = size_of(node.type.dtype);
  const bool only_copies =
      chain.ops.size() == 1 && chain.ops[0].op == Op::Cast && node.operands[0].dtype == node.type.dtype;
  if (only_copies && element_size >= 4) return copy_operand(kernel, 0, node.memory_view());

  DispatchBuilder<ChainArguments> dispatch(kernel, kChainShader);
  ChainArguments& args = dispatch.args;
  // For each operand and then each step.
  std::vector<uint32_t> sources;
  std::vector<DType> dtypes;
  std::vector<Dims> strides;
  int scalars = 0;
  for (int i = 0; i < std::ssize(node.operands); ++i) {
    const Operand& operand = node.operands[i];
    const auto tensor = static_cast<int>(strides.size());
    dtypes.push_back(operand.dtype);
    if (kernel.graph[operand.node].is_scalar()) {
      dispatch.set_scalar(i, args.scalars[scalars / 2][scalars % 2 * 2]);
      dispatch.set_scalar(i, args.scalars[scalars / 2][scalars % 2 * 2 + 1], 32);
      args.scalar_dtypes[scalars / 4][scalars % 4] = code_of(operand.dtype);
      sources.push_back(kFirstScalarSource + scalars++);
    } else {
      ensure(tensor < kMaxChainTensors, "a chain has more tensors than the GPU has buffers");
      dispatch.read(tensor, i, args.offsets[tensor]);
      args.tensor_dtypes |= code_of(operand.dtype) << 4 * tensor;
      strides.push_back(operand.view.strides);
      sources.push_back(tensor);
    }
  }
  for (size_t tensor = strides.size(); tensor < kMaxChainTensors; ++tensor)
    args.tensor_dtypes |= kNoTensor << 4 * tensor;
  args.rank = Walk(node.type.sizes, strides, node.memory_view().memory_order()).write(args.dims);
  args.count = node.numel();

  int families = 0;
  std::vector<int32_t> codes;
  for (const Chain::Op& step : chain.ops) {
    const DType read = dtypes[step.sources[arity_of(step.op) - 1]];
    uint32_t code = static_cast<uint32_t>(step.op) | code_of(step.dtype) << 6 | code_of(read) << 10;
    for (int i = 0; i < arity_of(step.op); ++i) code |= sources[step.sources[i]] << (14 + 6 * i);
    if (can_fail(step.op, read)) dispatch.bind(kMaxChainTensors, Dispatch::kFailureFlag);
    families |= family_of(step.op, read);
    sources.push_back(kFirstStepSource + args.step_count);
    dtypes.push_back(step.dtype);
    args.steps[args.step_count / 4][args.step_count % 4] = codes.emplace_back(code);
    ++args.step_count;
  }

  std::vector<int32_t> constants = {families};
  // Below this, a pipeline of its own would take longer to compile than it could ever save.
  if (node.numel() >= (kernel.abilities.is_software ? 8192 : 512)) {
    constants.insert(constants.end(), {args.step_count, args.rank, args.tensor_dtypes});
    constants.insert(constants.end(), codes.begin(), codes.end());
  }
  const int64_t per_word = std::max<int64_t>(4 / element_size, 1);
  dispatch.finish(constants, ceil_div(node.numel(), per_word), per_word * args.step_count * kWorkOfStep);
}

}  // namespace penlight::impl::vulkan
