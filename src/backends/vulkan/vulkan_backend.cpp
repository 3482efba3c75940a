#include "backends/vulkan/vulkan_backend.h"

#include <algorithm>
#include <utility>

#include "backends/vulkan/recorded_plan.h"
#include "backends/vulkan/weights.h"
#include "plan/passes/matching.h"

namespace penlight::impl::vulkan {
namespace {

constexpr int64_t kLargestInt = int64_t{1} << 30;
// What an invocation may do in order, with the rest of the GPU idle.
constexpr int64_t kMaxSerialSteps = 16384;
constexpr int64_t kMaxSortedRow = 4096;
constexpr int64_t kMaxWindowNumber = int64_t{1} << 20;

bool is_global(const AdaptivePool& pool) { return pool.output[0] == 1 && pool.output[1] == 1; }

bool uses_float64(const Node& node) {
  const auto* elementwise = node.as<Elementwise>();
  if (elementwise != nullptr && elementwise->op == ElementOp::Cast && node.type.dtype == DType::Float32) return false;
  return node.type.dtype == DType::Float64 ||
         std::ranges::any_of(node.operands, [](const Operand& operand) { return operand.dtype == DType::Float64; });
}

bool adds_narrow_numbers(const Node& node) {
  return node.is<Scatter>() && node.as<Scatter>()->combine == Scatter::Combine::Add &&
         node.type.dtype != compute_dtype(node.type.dtype);
}

bool is_extreme(const std::array<Window, 2>& windows) {
  return std::ranges::any_of(windows, [](const Window& window) {
    return std::max({window.stride, window.dilation, window.pad_before, window.pad_after}) > kMaxWindowNumber;
  });
}

bool loops_too_long(const Node& node) {
  if (node.operands.empty()) return false;
  const Dims& x = node.operands[0].view.sizes;
  if (node.is<MatMul>()) return x.back() / 4 > kMaxLoopSteps;
  if (node.is<Lstm>()) return node.type.sizes[2] > kMaxLoopSteps;
  if (const auto* conv = node.as<Conv>()) {
    const Dims& weights = node.operands[1].view.sizes;
    return is_extreme(conv->window) ||
           weights[2] * (1 + weights[3] * (3 + weights[1] / 4 + weights[1] % 4)) > kMaxLoopSteps;
  }
  if (const auto* correlate = node.as<Correlate>()) {
    const Dims& y = node.operands[1].view.sizes;
    return is_extreme(correlate->conv.window) || correlate->parts > kMaxSerialSteps ||
           ceil_div(y[0] * y[2], correlate->parts) * (2 + y[3]) > kMaxLoopSteps;
  }
  if (const auto* pool = node.as<Pool>()) {
    return is_extreme(pool->window) || pool->kernel[0] * (2 + pool->kernel[1]) > kMaxLoopSteps;
  }
  if (const auto* pool = node.as<AdaptivePool>(); pool != nullptr && !is_global(*pool)) {
    return std::max(x[2] * pool->output[0], x[3] * pool->output[1]) > kLargestInt ||
           (x[2] / pool->output[0] + 2) * (x[3] / pool->output[1] + 4) > kMaxLoopSteps;
  }
  const bool passes_thrice = node.is<Softmax>() || node.is<Normalize>() || node.is<ArgSort>();
  return passes_thrice && 3 * (x.back() / kGroupSize) > kMaxLoopSteps;
}

bool is_too_serial(const Node& node) {
  if (const auto* scatter = node.as<Scatter>()) return node.operands[1].view.sizes[scatter->axis] > kMaxSerialSteps;
  if (const auto* sort = node.as<ArgSort>())
    return sort->count > 1 && node.operands[0].view.sizes.back() > kMaxSortedRow;
  return node.is<Scan>() && node.type.sizes.back() > kMaxSerialSteps;
}

// The order that a kernel needs, or that is worth a copy.
std::optional<Dims> wanted_order(const Node& node, int operand) {
  const View& view = node.operands[operand].view;
  if (node.has_weights() && operand == node.fusion().epilogue.residual)
    return node.is<Conv>() ? channels_last_order(4) : Dims::iota(view.rank());
  if (node.is<Conv>() && operand == 0 && view.sizes[1] % 4 == 0) return channels_last_order(4);
  if (node.is<Conv>() && operand == 1) return weight_order(node, 4);
  if (node.is<MatMul>() && operand == 1 && node.quantized().kind == Quantized::Kind::No) {
    const bool is_read_often = node.type.sizes[view.rank() - 2] >= 16;
    if (is_read_often && view.sizes.back() % 4 == 0 && view.strides.back() != 1 && !view.is_broadcast()) {
      return Dims::iota(view.rank());
    }
  }
  if (node.is<Resample>() && operand > 0) return Dims::iota(2);
  if (node.is<Resample>() && !view.is_dense()) return view.memory_order();
  const auto* reduce = node.as<Reduce>();
  const auto* pool = node.as<AdaptivePool>();
  const int64_t axes = reduce != nullptr ? reduce->axes : pool != nullptr && is_global(*pool) ? 2 : 0;
  return axes > 0 && reduced_part(view, axes).rank() > 1 ? std::optional(Dims::iota(view.rank())) : std::nullopt;
}

bool has_infinite_half(const Buffer& halves) {
  const std::span bits(reinterpret_cast<const uint16_t*>(halves.data()), halves.size() / 2);
  return std::ranges::any_of(bits, [](uint16_t half) { return (half & 0x7fff) == 0x7c00; });
}

class ConstantUpload final : public Upload {
 public:
  explicit ConstantUpload(std::shared_ptr<Channel> channel) : channel_(std::move(channel)), uploads_(*channel_) {}

  Buffer send(const Buffer& constant, DType dtype) override {
    auto resident = std::make_shared<Resident>(channel_, channel_->on_device.take(constant.size()), constant.size());
    resident->has_infinite_half = dtype == DType::Float16 && has_infinite_half(constant);
    uploads_.add(constant.bytes(), *resident->range());
    return Buffer::on_device(std::move(resident), constant.size());
  }
  void finish() override { uploads_.finish(); }

 private:
  std::shared_ptr<Channel> channel_;
  Uploads uploads_;
};

}  // namespace

VulkanBackend::VulkanBackend(std::shared_ptr<Channel> channel, Precision precision)
    : channel_(std::move(channel)),
      abilities_{channel_->device().features},
      float16_weights_(precision != Precision::Full) {
  abilities_.multiplies_halves = precision == Precision::HalfArithmetic && abilities_.has_half_arithmetic;
}

bool VulkanBackend::has_kernel(PrimitiveBytes fused, OperandTypes operands) const {
  if (fused.as<Softmax>() != nullptr) return true;
  if (fused.as<Resample>() != nullptr)
    return operands[0].dtype == DType::Float32 && numel(operands[0].sizes) > 0 && operands[1].sizes[0] <= kMaxLoopSteps;
  if (fused.as<Attention>() != nullptr)
    return abilities_.has_many_buffers && has_attention_kernel(operands, abilities_.is_software);
  const auto* product = fused.as<MatMul>();
  if (product == nullptr || product->quantized.kind != Quantized::Kind::Weights) return false;
  if (!abilities_.has_many_buffers && product->quantized.shift != Quantized::Shift::None) return false;
  const TensorType& x = operands[0];
  const bool has_whole_blocks =
      product->quantized.rounding != Quantized::Rounding::Blocks || x.sizes.back() % Quantized::kBlock == 0;
  return x.dtype == DType::Float32 && x.rank() == 2 && numel(x.sizes) > 0 && numel(operands[1].sizes) > 0 &&
         x.sizes.back() <= kMaxLoopSteps && has_whole_blocks;
}

bool VulkanBackend::reads_stored_weights(const Node& node) const {
  return abilities_.has_many_buffers && node.is<MatMul>() && node.operands[0].view.sizes.back() <= kMaxLoopSteps;
}

std::string_view VulkanBackend::refusal(const Graph& graph, const Node& node) const {
  if (uses_float64(node)) return "it computes in float64";
  const bool is_fused = node.is<Attention>() || node.is<Gru>() || node.is<Resample>() || node.is<Sample>() ||
                        node.is<Bags>() || node.quantized().kind != Quantized::Kind::No;
  if ((is_fused && !has_kernel_for(*this, node)) || adds_narrow_numbers(node))
    return "there is no shader for its fused form";
  if (node.is<Fft>()) return "there is no shader for Fourier transforms";
  if (node.is<Special>()) return "there is no shader for special functions";
  if (node.is<Factorize>() || node.is<SolveTriangular>()) return "there is no shader for matrix factorizations";
  if (node.is<MatMul>() && node.type.dtype == DType::Int64) return "there is no shader for products of integers";
  if (is_too_large(graph, node)) return "a tensor is larger than the GPU can bind";
  if (loops_too_long(node)) return "one element of its result takes too long for a shader";
  if (is_too_serial(node)) return "its rows are long and must be taken in order, which the CPU does faster";
  return {};
}

bool VulkanBackend::is_too_large(const Graph& graph, const Node& node) const {
  const bool needs_room_behind = node.is<Lstm>() || node.is<Reduce>() || node.is<AdaptivePool>();
  if (node.byte_size() * (needs_room_behind ? 2 : 1) > abilities_.max_window) return true;
  // A broadcast view can be larger than its node, and these neither copy it nor count its elements.
  const bool ignores_views = node.is<Elementwise>() || node.is<Gather>() || node.is<MatMul>() || node.is<Attention>();
  return std::ranges::any_of(node.operands, [&](const Operand& operand) {
    const bool counts = !ignores_views || (node.is<MatMul>() && !operand.view.is_broadcast());
    return graph[operand.node].byte_size() > abilities_.max_window ||
           (counts && operand.view.numel() * size_of(operand.dtype) > abilities_.max_window);
  });
}

// With few buffers, scales take the last, and a bias may need room behind the result.
bool VulkanBackend::takes_epilogue(const Node& node) const {
  return abilities_.has_many_buffers ||
         (node.quantized().kind == Quantized::Kind::No && 2 * node.byte_size() <= abilities_.max_window);
}

bool VulkanBackend::takes_activation(const Node& /*node*/, ElementOp op) const {
  return op == ElementOp::Tanh || (op >= ElementOp::Sigmoid && op <= ElementOp::Hardswish);
}

// The flag for a failure takes a buffer too.
int VulkanBackend::max_chain_tensors(const Node& last) const {
  return kMaxChainTensors - (last.can_fail() && !abilities_.has_many_buffers ? 1 : 0);
}

std::optional<Dims> VulkanBackend::operand_order(const Node& node, int operand) const {
  const View& view = node.operands[operand].view;
  const std::optional<Dims> order = view.numel() > 0 ? wanted_order(node, operand) : std::nullopt;
  return order && !view.is_dense_in(*order) ? order : std::nullopt;
}

std::optional<Dims> VulkanBackend::result_order(const Node& node) const {
  if (node.is<Conv>() || node.is<Pool>() || node.is<AdaptivePool>()) return channels_last_order(4);
  if (node.is<Resample>()) return node.operands[0].view.memory_order();
  const bool writes_any = node.is<Chain>() || node.is<Concat>() || node.is<Gather>() || node.is<Softmax>() ||
                          node.is<Normalize>() || node.is<Scan>() || node.is<RmsNorm>();
  return writes_any ? std::nullopt : std::optional(Dims::iota(node.type.rank()));
}

void VulkanBackend::arrange_weights(Graph& graph, WeightAdvice& /*advice*/) const {
  arrange_for_shaders(graph, float16_weights_, abilities_.has_many_buffers);
}

std::unique_ptr<Upload> VulkanBackend::begin_upload() const { return std::make_unique<ConstantUpload>(channel_); }

std::shared_ptr<const CachedPlan> VulkanBackend::compile(Graph& graph, const Tape& tape) const {
  for (const int32_t id : graph.schedule) {
    const Node& node = graph[id];
    const auto* weights = float16_weights_ && node.has_weights() ? graph[node.operands[1].node].as<Folded>() : nullptr;
    if (weights == nullptr || !Resident::of(*weights->buffer).has_infinite_half) continue;
    throw located(
        {ErrorCode::Device, "a weight is too large for float16", {}, "load the model without float16_weights"},
        tape.site(node.origin));
  }
  return std::make_shared<RecordedPlan>(graph, tape, abilities_, *channel_);
}

}  // namespace penlight::impl::vulkan
