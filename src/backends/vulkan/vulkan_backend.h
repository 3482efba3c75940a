#pragma once

#include <string_view>

#include "backends/vulkan/kernels/kernel.h"
#include "backends/vulkan/memory/channel.h"
#include "backends/vulkan/vulkan_accelerator.h"
#include "plan/backend.h"

namespace penlight::impl::vulkan {

/// What the shaders can compute, and in which layouts. Its plans are `RecordedPlan`s. Only one thread may plan at a
/// time.
class VulkanBackend final : public Backend {
 public:
  VulkanBackend(std::shared_ptr<Channel> channel, Precision precision);

  /// As `Accelerator::refusal`.
  std::string_view refusal(const Graph& graph, const Node& node) const;

  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const override;
  bool reads_stored_weights(const Node& node) const override;
  bool has_decoder_kernels() const override { return true; }
  void arrange_weights(Graph& graph, WeightAdvice& advice) const override;
  std::unique_ptr<Upload> begin_upload() const override;
  std::shared_ptr<const CachedPlan> compile(Graph& graph, const Tape& tape) const override;

  bool takes_epilogue(const Node& node) const override;
  bool takes_activation(const Node& node, ElementOp op) const override;
  bool takes_bound(const Node& bound) const override { return bound.is_scalar(); }
  int max_chain_tensors(const Node& last) const override;
  std::optional<Dims> operand_order(const Node& node, int operand) const override;
  std::optional<Dims> result_order(const Node& node) const override;

 private:
  bool is_too_large(const Graph& graph, const Node& node) const;

  std::shared_ptr<Channel> channel_;
  Abilities abilities_;
  bool float16_weights_;
};

}  // namespace penlight::impl::vulkan
