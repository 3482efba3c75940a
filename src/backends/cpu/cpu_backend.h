#pragma once

#include "backends/cpu/context.h"
#include "plan/host_backend.h"

namespace penlight::impl::cpu {

class CpuBackend final : public HostBackend {
 public:
  /// 0 threads is one for each of the fast cores.
  CpuBackend(int threads, const Simd& simd, const Cores& cores = find_cores(), bool multiplies_halves = false);

  int threads() const { return context_.threads(); }

  bool takes_epilogue(const Node& node) const override;
  bool takes_activation(const Node& node, ElementOp op) const override;
  std::optional<Pack> packing(const Node& node, const View& weights, WeightAdvice::Range codes) const override;
  std::optional<Pack> larger_packing(const Node& node, const View& weights) const override;
  std::optional<Dims> operand_order(const Node& node, int operand) const override;
  std::optional<Dims> result_order(const Node& node) const override;
  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const override;
  bool reads_stored_weights(const Node& node) const override;
  bool has_byte_kernels() const override;
  bool has_decoder_kernels() const override;
  std::optional<DType> half_dtype() const override;
  HalfKernel half_kernel(const Node& node) const override;
  int64_t rounded_row_bytes(int64_t depth) const override { return input_row_bytes(ceil_div(depth, kBlockLength)); }
  bool runs_in_strips(std::span<const StripStage> stages) const override;
  size_t least_streamed_bytes() const override { return context_.caches.second / 8; }
  Kernel kernel_for(const Node& node) const override;

 private:
  Context context_;
  bool multiplies_halves_;
};

}  // namespace penlight::impl::cpu
