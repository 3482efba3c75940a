#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {
namespace {

constexpr int kWorkOfMove = 16;

// For move.comp and scatter.comp.
class Move : public DispatchBuilder<MoveArguments> {
 public:
  explicit Move(Kernel& kernel, const Shader& shader = kMoveShader)
      : DispatchBuilder(kernel, shader), element_size_(static_cast<int32_t>(size_of(kernel.node.type.dtype))) {}

  // The strides are those of the source, the result and the index.
  void over(const Dims& sizes, std::initializer_list<Dims> strides, int32_t mode) {
    args.rank = Walk(sizes, strides, View{sizes, strides.begin()[1]}.memory_order()).write(args.dims);
    args.count = numel(sizes);
    finish({element_size_, mode, logs_}, args.count, kWorkOfMove * (args.size + 1));
  }

  // Returns the strides along the other dimensions.
  Dims index_into(const View& indexed, int64_t axis) {
    args.axis_size = indexed.sizes[axis];
    args.axis_stride = stride_of(indexed, axis);
    read(1, 1, args.index_offset);
    bind(2, Dispatch::kFailureFlag);
    Dims others = indexed.strides;
    others[axis] = 0;
    return others;
  }

  void log_writes(const Kernel& kernel) {
    logs_ = kernel.logs_writes;
    if (logs_) bind(3, Dispatch::kUndoLog);
  }

 private:
  int32_t element_size_;
  bool logs_ = false;
};

void keep_old_version(Kernel& kernel) {
  if (kernel.is_in_place) return;
  Move whole(kernel);
  whole.bind(0, 0);
  whole.over({kernel.node.numel()}, {Dims{1}, Dims{1}}, kCopy);
}

void concat_at_once(const Concat& concat, Kernel& kernel) {
  const Node& node = kernel.node;
  DispatchBuilder<ConcatArguments> dispatch(kernel, kConcatShader);
  ConcatArguments& args = dispatch.args;
  for (const int64_t dim : node.memory_view().memory_order()) {
    if (dim == concat.axis) args.axis = args.rank;
    if (dim != concat.axis && node.type.sizes[dim] == 1) continue;
    ivec4& sizes = args.dims[args.rank++];
    sizes[0] = node.type.sizes[dim];
    for (int i = 0; i < std::ssize(node.operands); ++i) sizes[1 + i] = stride_of(kernel.view(i), dim);
  }
  for (int i = 0; i < std::ssize(node.operands); ++i) {
    dispatch.read(i, i, args.offsets[i]);
    args.starts[i + 1] = args.starts[i] + kernel.view(i).sizes[concat.axis];
  }
  args.count = node.numel();
  dispatch.finish({}, args.count, kWorkOfMove);
}

int32_t reduction_of(Scatter::Combine combine) {
  switch (combine) {
    case Scatter::Combine::Add: return static_cast<int32_t>(Reduction::Sum);
    case Scatter::Combine::Multiply: return static_cast<int32_t>(Reduction::Product);
    case Scatter::Combine::Max: return static_cast<int32_t>(Reduction::Max);
    case Scatter::Combine::Min: return static_cast<int32_t>(Reduction::Min);
    default: return -1;
  }
}

}  // namespace

void copy_operand(Kernel& kernel, int operand, const View& to) {
  Move move(kernel);
  move.read(0, operand, move.args.source_offset);
  move.args.result_offset = to.offset;
  move.over(to.sizes, {kernel.view(operand).strides, to.strides}, kCopy);
}

void compile(const Iota& iota, Kernel& kernel) { Move(kernel).over({iota.count}, {Dims{0}, Dims{1}}, kCount); }

void compile(const Update& /*update*/, Kernel& kernel) {
  keep_old_version(kernel);
  Move region(kernel);
  region.log_writes(kernel);
  region.read(0, 1, region.args.source_offset);
  region.set_offset(0, region.args.result_offset);
  region.over(kernel.view(0).sizes, {kernel.view(1).strides, kernel.view(0).strides}, kCopy);
}

void compile(const Concat& concat, Kernel& kernel) {
  const Node& node = kernel.node;
  if (size_of(node.type.dtype) == 4 && node.operands.size() <= kMaxConcatParts) return concat_at_once(concat, kernel);
  int64_t position = 0;
  for (int i = 0; i < std::ssize(node.operands); ++i) {
    copy_operand(kernel, i, {kernel.view(i).sizes, node.strides, position * node.strides[concat.axis]});
    position += kernel.view(i).sizes[concat.axis];
  }
}

void compile(const Gather& gather, Kernel& kernel) {
  Move move(kernel);
  move.read(0, 0, move.args.source_offset);
  const Dims others = move.index_into(kernel.view(0), gather.axis);
  move.over(kernel.node.type.sizes, {others, kernel.node.strides, kernel.view(1).strides}, kGather);
}

void compile(const Resample& resample, Kernel& kernel) {
  DispatchBuilder<ResampleArguments> dispatch(kernel, kResampleShader);
  ResampleArguments& args = dispatch.args;
  const bool has_weights = kernel.node.operands.size() > 2;
  dispatch.read(0, 0, args.input_offset);
  dispatch.read(1, 1, args.position_offset);
  if (has_weights) dispatch.read(2, 2, args.weight_offset);
  args.elements = kernel.node.numel();
  args.size = kernel.view(0).sizes[resample.axis];
  args.taps = kernel.view(1).sizes[0];
  args.count = kernel.view(1).sizes[1];
  args.inner = sizes_around_axis(kernel.node).second;
  const bool is_in_vectors = kernel.is_in_vectors(0, {args.inner});
  dispatch.finish({has_weights, is_in_vectors}, args.elements / (is_in_vectors ? 4 : 1),
                  int64_t{kWorkOfMove} * args.taps);
}

void compile(const Scatter& scatter, Kernel& kernel) {
  const bool updates = scatter.updates_storage != 0;
  const View result = updates ? kernel.view(0) : kernel.node.memory_view();
  if (updates) {
    keep_old_version(kernel);
  } else {
    copy_operand(kernel, 0, result);
  }
  const View& index = kernel.view(1);
  if (index.numel() == 0) return;
  Move move(kernel, kScatterShader);
  move.log_writes(kernel);
  move.read(0, 2, move.args.source_offset);
  if (updates) move.set_offset(0, move.args.result_offset);
  const Dims others = move.index_into(result, scatter.axis);
  move.args.size = index.sizes[scatter.axis];
  move.args.source_step = stride_of(kernel.view(2), scatter.axis);
  move.args.index_step = stride_of(index, scatter.axis);
  Dims lines = index.sizes;
  lines[scatter.axis] = 1;
  move.over(lines, {kernel.view(2).strides, others, index.strides}, reduction_of(scatter.combine));
}

}  // namespace penlight::impl::vulkan
