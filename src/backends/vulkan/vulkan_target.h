#pragma once

#include <string_view>

#include "plan/target.h"

namespace penlight::impl::vulkan {

/// What the shaders can compute, and in which layouts.
class VulkanTarget final : public Target {
 public:
  /// `max_window` is the most bytes that one binding can span.
  explicit VulkanTarget(size_t max_window);

  /// As `Accelerator::refusal`.
  std::string_view refusal(const Graph& graph, const Node& node) const;

  bool takes_epilogue(const Node& node) const override;
  bool takes_activation(const Node& node, ElementOp op) const override;
  bool takes_bound(const Node& bound) const override { return bound.is_scalar(); }
  int max_chain_tensors(const Node& last) const override;
  std::optional<Dims> operand_order(const Node& node, int operand) const override;
  std::optional<Dims> result_order(const Node& node) const override;

 private:
  bool is_too_large(const Graph& graph, const Node& node) const;

  size_t max_bytes_;
};

/// Puts a copy before constant weights, to be folded, that has them in the order in which the shaders read them and,
/// if asked, as float16.
void arrange_weights(Graph& graph, bool as_float16);

}  // namespace penlight::impl::vulkan
