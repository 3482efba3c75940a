#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "backends/vulkan/kernels/kernel.h"
#include "backends/vulkan/kernels/tiling.h"

namespace penlight::impl::vulkan {
namespace {

constexpr int kAbsent = Epilogue::kAbsent;
// In terms, which a shader adds four at a time.
constexpr int64_t kLongestRunningSum = 8192;

static_assert(static_cast<int>(Quantized::Shift::Offsets) == kOffsets);

int32_t weight_dtype(const Kernel& kernel) { return static_cast<int32_t>(kernel.node.operands[1].dtype); }

bool has_codes(const Kernel& kernel) { return kernel.node.quantized().kind == Quantized::Kind::Weights; }

// See weights.h.
bool is_interleaved(const Kernel& kernel) { return has_codes(kernel) && kernel.view(1).rank() == 3; }

// For quantized.glsl, once the depth is known.
void read_codes(DispatchBuilder<ProductArguments>& dispatch, const Kernel& kernel, std::vector<int32_t>& constants) {
  constexpr size_t kFirstConstant = 8;
  const Quantized how = kernel.node.quantized();
  dispatch.bind(4, kScalesOperand);
  if (how.shift != Quantized::Shift::None) dispatch.bind(5, kShiftsOperand);
  dispatch.args.group_length = dispatch.args.depth / kernel.view(kScalesOperand).sizes[0];
  dispatch.args.center = how.center;
  constants.resize(kFirstConstant);
  constants.insert(constants.end(),
                   {static_cast<int32_t>(how.bits), static_cast<int32_t>(how.shift),
                    static_cast<int32_t>(kernel.node.operands[kScalesOperand].dtype), is_interleaved(kernel)});
}

bool steps_in_vectors(const Walk& walk, int tensor) {
  return std::ranges::all_of(walk.strides[tensor], [](int64_t stride) { return stride % 4 == 0; });
}

// For the shaders that have epilogue.glsl.
class Product : public DispatchBuilder<ProductArguments> {
 public:
  Product(Kernel& kernel, const Shader& shader) : DispatchBuilder(kernel, shader), kernel_(kernel) {
    read(0, 0, args.input_offset);
    read(1, 1, args.weight_offset);
    const Epilogue& epilogue = kernel.node.fusion().epilogue;
    if (epilogue.residual != kAbsent) read(2, epilogue.residual, args.epilogue.residual_offset);
    if (epilogue.bias != kAbsent) add_bias(epilogue);

    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    args.epilogue.has_bounds = epilogue.lower != kAbsent || epilogue.upper != kAbsent;
    args.epilogue.lower = std::bit_cast<int32_t>(-kInfinity);
    args.epilogue.upper = std::bit_cast<int32_t>(kInfinity);
    if (epilogue.lower != kAbsent) set_scalar(epilogue.lower, args.epilogue.lower);
    if (epilogue.upper != kAbsent) set_scalar(epilogue.upper, args.epilogue.upper);
  }

  // The constants of weights.glsl and epilogue.glsl.
  std::vector<int32_t> shared_constants() const {
    const Epilogue& epilogue = kernel_.node.fusion().epilogue;
    const int32_t bias = epilogue.bias == kAbsent ? 0 : kernel_.extra_elements > 0 ? kWithBiasBehindResult : kWithBias;
    return {weight_dtype(kernel_), bias | (epilogue.residual != kAbsent ? kWithResidual : 0),
            static_cast<int32_t>(epilogue.activation.value_or(ElementOp::Cast))};
  }

  int64_t taps() const { return int64_t{args.window.kernel[0]} * args.window.kernel[1]; }

  bool has_input_in_vectors() {
    const ivec4& strides = args.window.strides;
    return strides[3] == 1 && kernel_.is_in_vectors(0, {strides[0], strides[1], strides[2]});
  }

  bool has_columns_in_vectors() {
    if (has_codes(kernel_)) return is_interleaved(kernel_) && args.columns % 4 == 0;
    const ivec4& strides = args.weight_strides;
    return strides[3] == 1 && kernel_.is_in_vectors(1, {strides[0], strides[1], strides[2], args.columns});
  }

  // `batch` has the strides of the input, the weights and the result.
  void finish_tiles(const Walk& batch, bool has_padding) {
    args.batch_rank = batch.write(args.batch);
    if (kernel_.view(0).numel() == 0) args.depth = 0;
    const bool columns_in_vectors = steps_in_vectors(batch, 1) && has_columns_in_vectors();
    const bool in_halves = kernel_.abilities.multiplies_halves && !has_codes(kernel_);
    const bool input_in_vectors = args.depth % 4 == 0 && steps_in_vectors(batch, 0) && has_input_in_vectors();
    if (in_halves && input_in_vectors && columns_in_vectors && finish_matrices(numel(batch.sizes))) return;
    const bool is_long = taps() * args.depth > kLongestRunningSum;
    const int64_t step = !has_codes(kernel_) ? 4 : is_interleaved(kernel_) ? 8 : 1;
    const Tiling tiling =
        choose_tiling({.batches = numel(batch.sizes),
                       .rows = args.rows,
                       .columns = args.columns,
                       .taps = taps(),
                       .steps = args.depth / step,
                       .may_be_wide = columns_in_vectors && !has_codes(kernel_) && !is_long && !in_halves},
                      kernel_.abilities.busy_invocations);
    args.row_tiles = ceil_div(args.rows, tiling.rows);
    args.block_width = tiling.block_width;
    args.blocks = ceil_div(args.columns, 4 * tiling.vectors * tiling.block_width);
    args.tiles = numel(batch.sizes) * args.row_tiles * args.blocks * args.block_width;

    std::vector<int32_t> constants = shared_constants();
    constants.insert(constants.end(),
                     {tiling.rows, tiling.vectors, tiling.splits, input_in_vectors, columns_in_vectors});
    if (has_codes(kernel_)) {
      read_codes(*this, kernel_, constants);
    } else {
      constants.insert(constants.end(), {has_padding, in_halves ? 8 : is_long ? 512 : 0});
    }
    finish(constants, int64_t{args.tiles} * tiling.splits,
           int64_t{4} * tiling.rows * tiling.vectors * taps() * ceil_div(args.depth, tiling.splits));
  }

  void finish_depthwise(const Conv& conv) {
    const int32_t height = args.window.kernel[0];
    const int32_t width = args.window.kernel[1];
    const int64_t stride = conv.window[1].stride;
    const bool is_built_in = std::max(height, width) <= kLargestBuiltInFilter && conv.window[0].dilation == 1 &&
                             conv.window[1].dilation == 1 && stride <= 2;
    const int32_t result_width = args.window.sizes[3];
    int32_t pixels = is_built_in ? 4 : 1;
    while (pixels > 1 &&
           (pixels > result_width || kernel_.node.numel() / 4 / pixels < kernel_.abilities.busy_invocations))
      pixels /= 2;
    args.row_tiles = ceil_div(result_width, pixels);
    args.tiles = args.rows / result_width * args.row_tiles * (args.columns / 4);
    std::vector<int32_t> constants = shared_constants();
    if (is_built_in) constants.insert(constants.end(), {pixels, height, width, static_cast<int32_t>(stride)});
    finish(constants, args.tiles, 8 * pixels * taps());
  }

 private:
  // If the device has them, and the product is large enough to fill their tiles and the device.
  bool finish_matrices(int64_t batches) {
    const Abilities& device = kernel_.abilities;
    args.row_tiles = ceil_div(args.rows, kMatrixTile);
    args.blocks = ceil_div(args.columns, kMatrixTile);
    const int64_t invocations = batches * args.row_tiles * args.blocks * kGroupSize;
    if (device.matrix_side == 0 || std::min({args.rows, args.columns, args.depth}) < kMatrixTile / 2 ||
        invocations < device.busy_invocations / 4 || 4 * taps() * args.depth > kMaxLoopSteps)
      return false;
    use_shader(kProductInMatricesShader);
    std::vector<int32_t> constants = shared_constants();
    constants.insert(constants.end(), {device.matrix_side, device.subgroups_in_group});
    finish(constants, invocations, kMatrixTile * kMatrixTile / kGroupSize * taps() * args.depth);
    return true;
  }

  void add_bias(const Epilogue& epilogue) {
    const View& bias = kernel_.view(epilogue.bias);
    if (epilogue.residual == kAbsent || kernel_.abilities.has_many_buffers) {
      read(3, epilogue.bias, args.epilogue.bias_offset);
      args.epilogue.bias_stride = stride_of(bias, 0);
      return;
    }
    kernel_.extra_elements = bias.numel();
    copy_operand(kernel_, epilogue.bias, {bias.sizes, {1}, kernel_.node.numel()});
    args.epilogue.bias_offset = kernel_.node.numel();
    args.epilogue.bias_stride = 1;
  }

  Kernel& kernel_;
};

const Shader& tile_shader(const Kernel& kernel) {
  if (has_codes(kernel)) return kQuantizedProductShader;
  return kernel.abilities.multiplies_halves ? kProductInHalvesShader : kProductShader;
}

bool is_depthwise_in_vectors(const Conv& conv, Kernel& kernel) {
  const View& x = kernel.view(0);
  const View& weights = kernel.view(1);
  return conv.groups == x.sizes[1] && conv.groups == weights.sizes[0] && x.numel() > 0 && x.strides[1] == 1 &&
         weights.strides[0] == 1 &&
         kernel.is_in_vectors(0, {conv.groups, stride_of(x, 0), stride_of(x, 2), stride_of(x, 3)}) &&
         kernel.is_in_vectors(1, {stride_of(weights, 2), stride_of(weights, 3)});
}

}  // namespace

WindowArguments window_arguments(const View& input, const Dims& result, std::array<int64_t, 2> taps,
                                 const std::array<Window, 2>& window) {
  return {ivec(input.sizes[2], input.sizes[3], result[2], result[3]),
          ivec(taps[0], taps[1], window[0].dilation, window[1].dilation),
          ivec(window[0].stride, window[1].stride, window[0].pad_before, window[1].pad_before),
          ivec(stride_of(input, 0), stride_of(input, 2), stride_of(input, 3), stride_of(input, 1))};
}

void compile(const MatMul& /*product*/, Kernel& kernel) {
  const View& a = kernel.view(0);
  const View& b = kernel.view(1);
  const int last = a.rank() - 1;
  // Matrices that share their weights merge into one with more rows.
  Dims weight_strides = b.strides.slice(0, last);
  weight_strides.back() = 0;
  Walk batch(a.sizes.slice(0, last), {a.strides.slice(0, last), weight_strides, kernel.node.strides.slice(0, last)},
             Dims::iota(last));

  Product product(kernel, tile_shader(kernel));
  ProductArguments& args = product.args;
  args.rows = 1;
  args.window = {ivec(1, 1, 1, 1), ivec(1, 1, 1, 1), ivec(1, 1), ivec(0, 0, 0, stride_of(a, last))};
  if (batch.strides[1].back() == 0) {
    args.rows = std::exchange(batch.sizes.back(), 1);
    args.window.strides[0] = batch.strides[0].back();
    args.result_row_stride = batch.strides[2].back();
  }
  args.columns = b.sizes[last];
  args.depth = a.sizes[last];
  args.weight_strides = ivec(0, 0, stride_of(b, last - 1), stride_of(b, last));
  product.finish_tiles(batch, false);
}

void compile(const Conv& conv, Kernel& kernel) {
  const View& x = kernel.view(0);
  const View& weights = kernel.view(1);
  const Dims& result = kernel.node.type.sizes;
  const bool is_depthwise = is_depthwise_in_vectors(conv, kernel);
  Product product(kernel, is_depthwise ? kDepthwiseShader : tile_shader(kernel));
  ProductArguments& args = product.args;
  args.window = window_arguments(x, result, {weights.sizes[2], weights.sizes[3]}, conv.window);
  args.weight_strides =
      ivec(stride_of(weights, 2), stride_of(weights, 3), stride_of(weights, 1), stride_of(weights, 0));
  args.rows = result[0] * result[2] * result[3];
  if (is_depthwise) {
    args.columns = result[1];
    return product.finish_depthwise(conv);
  }
  args.columns = args.bias_batch_stride = result[1] / conv.groups;
  args.depth = weights.sizes[1];
  args.result_row_stride = result[1];
  const Walk groups(
      {conv.groups},
      {Dims{args.depth * stride_of(x, 1)}, Dims{args.columns * stride_of(weights, 0)}, Dims{args.columns}}, {0});
  const auto is_padded = [](const Window& window) { return window.pad_before > 0 || window.pad_after > 0; };
  product.finish_tiles(groups, std::ranges::any_of(conv.window, is_padded));
}

void compile(const Lookup& /*lookup*/, Kernel& kernel) {
  DispatchBuilder<ProductArguments> dispatch(kernel, kLookupShader);
  ProductArguments& args = dispatch.args;
  dispatch.read(0, 0, args.input_offset);
  dispatch.read(1, 1, args.weight_offset);
  if (kernel.abilities.has_many_buffers) dispatch.bind(2, Dispatch::kFailureFlag);
  args.window.strides[0] = stride_of(kernel.view(0), 0);
  args.rows = kernel.node.type.sizes[0];
  args.depth = kernel.node.type.sizes[1];
  args.columns = kernel.view(1).sizes[1];
  args.weight_strides = ivec(0, 0, stride_of(kernel.view(1), 0), stride_of(kernel.view(1), 1));
  std::vector<int32_t> constants = {weight_dtype(kernel), has_codes(kernel), kernel.abilities.has_many_buffers};
  if (has_codes(kernel)) read_codes(dispatch, kernel, constants);
  dispatch.finish(constants, kernel.node.numel(), 32);
}

}  // namespace penlight::impl::vulkan
