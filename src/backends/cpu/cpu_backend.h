#pragma once

#include "backends/cpu/context.h"
#include "plan/backend.h"

namespace penlight::impl::cpu {

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const Simd& simd) : context_(threads, simd) {}

  bool takes_epilogue(const Node& node) const override;
  bool takes_activation(const Node& node, ElementOp op) const override;
  std::optional<Pack> packing(const Node& node, const View& weights) const override;
  std::optional<Pack> larger_packing(const Node& node, const View& weights) const override;
  std::optional<Dims> operand_order(const Node& node, int operand) const override;
  std::optional<Dims> result_order(const Node& node) const override;
  Kernel compile(const Node& node) const override;

 private:
  Context context_;
};

}  // namespace penlight::impl::cpu
