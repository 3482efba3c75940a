#include <algorithm>
#include <bit>

#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {
namespace {

constexpr int kWorkOfElement = 16;

int32_t reads_integers(const Kernel& kernel) { return kernel.node.operands[0].dtype == DType::Int64 ? 1 : 0; }

class Rows : public DispatchBuilder<RowArguments> {
 public:
  // `rows` has the strides of the input and the result.
  Rows(Kernel& kernel, const Shader& shader, const Walk& rows, int64_t size, int64_t input_step)
      : DispatchBuilder(kernel, shader), busy_(kernel.abilities.busy_invocations) {
    args.rank = rows.write(args.dims);
    args.rows = numel(rows.sizes);
    args.size = args.whole_size = size;
    args.input_step = input_step;
    args.parts = 1;
    args.number = 1;
    args.rows_are_adjacent = input_step != 1 && rows.strides[0].back() == 1;
  }

  // Along the last dimension of the first operand and of the result.
  static Rows along_last(Kernel& kernel, const Shader& shader) {
    const View& x = kernel.view(0);
    const int last = x.rank() - 1;
    const View outer{x.sizes.slice(0, last), x.strides.slice(0, last)};
    const Walk walk(outer.sizes, {outer.strides, kernel.node.strides.slice(0, last)}, outer.memory_order());
    Rows rows(kernel, shader, walk, x.sizes[last], stride_of(x, last));
    rows.read(0, 0, rows.args.input_offset);
    rows.args.result_step = stride_of(kernel.node.memory_view(), last);
    return rows;
  }

  // For the shaders in which invocations share a row.
  void finish_shared(std::vector<int32_t> constants) {
    const auto size = static_cast<uint32_t>(args.size);
    uint32_t lanes = std::clamp<uint32_t>(std::bit_floor(size / 4), 1, kGroupSize);
    // Then a group takes several rows, whose elements lie side by side.
    if (args.rows_are_adjacent != 0) lanes = std::min(lanes, std::max(16U, std::bit_ceil(size / 1024)));
    while (lanes < kGroupSize && 4 * lanes <= size && int64_t{args.rows} * lanes < busy_ / 4) lanes *= 2;
    args.lanes = lanes;
    finish(std::move(constants), int64_t{args.rows} * lanes, kWorkOfElement * ceil_div(size, lanes));
  }

 private:
  int64_t busy_;
};

const Shader& normalize_shader(const Kernel& kernel) {
  return kernel.abilities.has_subgroups ? kNormalizeInSubgroupsShader : kNormalizeShader;
}

void normalize_rows(Kernel& kernel, int32_t kind, double epsilon) {
  Rows rows = Rows::along_last(kernel, normalize_shader(kernel));
  rows.args.number = static_cast<float>(epsilon);
  rows.finish_shared({0, kind});
}

// A longer row is reduced in parts, so that more than one group works on it.
int64_t part_size(const Kernel& kernel, int64_t size) {
  const bool leaves_room = kernel.node.numel() * size / 8 <= kernel.abilities.busy_invocations * 2;
  return size > 2048 && leaves_room ? 256 : 16384;
}

}  // namespace

View reduced_part(const View& view, int64_t axes) {
  const View part{view.sizes.slice(view.rank() - axes, view.rank()),
                  view.strides.slice(view.rank() - axes, view.rank())};
  return part.numel() == 0 ? View{{0}, {0}} : coalesced(part.permuted(part.memory_order()));
}

void reduce_rows(Kernel& kernel, Reduction reduction, int64_t axes, const Dims& result, float divisor) {
  const View& x = kernel.view(0);
  const View row = reduced_part(x, axes);
  ensure(row.rank() == 1, "a reduction's operand was not copied into rows");
  const View kept{x.sizes.slice(0, result.size()), x.strides.slice(0, result.size())};
  const Dims order = kept.memory_order();
  const int64_t part = part_size(kernel, row.sizes[0]);
  const int64_t parts = ceil_div(row.sizes[0], part);
  std::vector<int32_t> constants = {reads_integers(kernel), static_cast<int32_t>(reduction), 0};
  if (parts <= 1) {
    Rows rows(kernel, kReduceShader, Walk(kept.sizes, {kept.strides, result}, order), row.sizes[0], row.strides[0]);
    rows.read(0, 0, rows.args.input_offset);
    rows.args.number = divisor;
    return rows.finish_shared(constants);
  }

  const int64_t count = kernel.node.numel();
  kernel.extra_elements = count * parts;
  Dims partials = result;
  for (int64_t& stride : partials) stride *= parts;
  Walk walk(kept.sizes, {kept.strides, partials}, order);
  walk.sizes.push_back(parts);
  walk.strides[0].push_back(part * row.strides[0]);
  walk.strides[1].push_back(1);
  walk.strides[2].push_back(0);
  Rows first(kernel, kReduceShader, walk, part, row.strides[0]);
  first.read(0, 0, first.args.input_offset);
  first.args.result_offset = count;
  first.args.parts = parts;
  first.args.whole_size = row.sizes[0];
  first.finish_shared(constants);

  Rows second(kernel, kReduceShader, Walk(kept.sizes, {partials, result}, order), parts, 1);
  second.args.input_offset = count;
  second.args.number = divisor;
  constants.back() = 1;
  second.finish_shared(constants);
}

void compile(const Reduce& reduce, Kernel& kernel) {
  reduce_rows(kernel, reduce.reduction, reduce.axes, kernel.node.strides, 1);
}

void compile(const Scan& scan, Kernel& kernel) {
  Rows rows = Rows::along_last(kernel, kScanShader);
  rows.finish({reads_integers(kernel), static_cast<int32_t>(scan.reduction)}, rows.args.rows,
              int64_t{kWorkOfElement} * rows.args.size);
}

void compile(const ArgSort& sort, Kernel& kernel) {
  const std::vector<int32_t> constants = {reads_integers(kernel), sort.descending != 0};
  Rows rows = Rows::along_last(kernel, sort.count == 1 ? kArgmaxShader : kArgsortShader);
  if (sort.count == 1) return rows.finish_shared(constants);
  rows.args.chosen = sort.count;
  rows.finish(constants, kernel.view(0).numel(), int64_t{kWorkOfElement} * rows.args.size);
}

void compile(const Softmax& softmax, Kernel& kernel) {
  normalize_rows(kernel,
                 softmax.logarithm != 0            ? kLogSoftmax
                 : softmax.zeroes_masked_rows != 0 ? kMaskedSoftmax
                                                   : kSoftmax,
                 0);
}

void compile(const Normalize& normalize, Kernel& kernel) { normalize_rows(kernel, kNormalize, normalize.epsilon); }

void compile(const RmsNorm& norm, Kernel& kernel) {
  Rows rows = Rows::along_last(kernel, normalize_shader(kernel));
  rows.read_number(1, 1, rows.args.epsilon);
  if (kernel.node.operands.size() > 2) {
    rows.read(2, 2, rows.args.weight_offset);
    rows.args.weight_step = stride_of(kernel.view(2), 0);
  } else {
    rows.args.weight_offset = -1;
  }
  rows.finish_shared({0, norm.adds_in_order && 2 * rows.args.size < kMaxLoopSteps ? kRmsNormInOrder : kRmsNorm});
}

// For blocks, the operand has one in each row.
void compile(const RoundInput& round, Kernel& kernel) {
  normalize_rows(kernel, round.rounding == Quantized::Rounding::Rows ? kRoundRows : kRoundBlocks,
                 Quantized::kLeastBlockScale);
}

void compile(const Rotary& rotary, Kernel& kernel) {
  const int last = kernel.view(1).rank() - 1;
  const Dims sizes = kernel.node.type.sizes.slice(0, last);
  DispatchBuilder<RotaryArguments> dispatch(kernel, kRotaryShader);
  RotaryArguments& args = dispatch.args;
  args.count = kernel.node.numel() / 2;
  args.pairs = args.count / numel(sizes);
  std::array<Dims, 3> strides;
  for (int i = 0; i < std::ssize(strides); ++i) {
    const View& view = kernel.view(i);
    dispatch.read(i, i, args.offsets[i]);
    strides[i] = view.strides.slice(0, last);
    args.steps[i] = stride_of(view, last);
    args.partners[i] = !rotary.pairs_neighbours ? args.pairs * args.steps[i] : i == 0 ? view.strides.back() : 0;
  }
  args.steps[3] = rotary.pairs_neighbours ? 2 : 1;
  args.partners[3] = rotary.pairs_neighbours ? 1 : args.pairs;
  args.rank = Walk(sizes, strides, Dims::iota(last)).write(args.dims);
  dispatch.finish({}, args.count, kWorkOfElement);
}

}  // namespace penlight::impl::vulkan
