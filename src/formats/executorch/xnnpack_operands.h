#pragma once

#include <cstdint>
#include <limits>
#include <map>

#include "core/function_ref.h"
#include "formats/executorch/emitter.h"
#include "formats/executorch/xnnpack_graph.h"

namespace penlight::impl::executorch {

/// The activation that is fused into a node.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

/// The values of an XNNPACK graph as operands, which keeps quantization out of the translation of its nodes.
/// All are float32. A quantized value is held centered: as its integers less their zero point.
class XnnpackOperands {
 public:
  XnnpackOperands(Emitter& emitter, const XnnpackGraph& graph, const Operands& inputs);

  /// In the order of the delegate's arguments.
  Operands outputs();

  Operand real(uint32_t id);
  void set_real(uint32_t id, const Operand& value, Bounds bounds);

  /// For a node that only picks and moves elements, and so can leave them quantized.
  void set_rearranged(uint32_t id, uint32_t source, Bounds bounds, FunctionRef<Operand(const Operand&)> rearrange);

  /// The ids of a convolution or a fully connected node.
  struct Product {
    uint32_t input;
    uint32_t weights;
    uint32_t bias;
    uint32_t output;
    /// The dimension of the weights that the result's channels follow.
    int64_t channel_dim;
    /// Whether it is `aten::linear`.
    bool is_linear = false;
  };
  /// `multiply(input, weights)` gives a result with its channels last. Quantized weights reach it as their integers,
  /// which lets the planner keep them narrow.
  void set_product(const Product& product, Bounds bounds,
                   FunctionRef<Operand(const Operand&, const Operand&)> multiply);

 private:
  struct Held {
    Operand centered;
    /// Of a dynamically quantized value; otherwise None.
    Operand row_scales = {};
  };

  const Held& held(uint32_t id);
  Operand centered_of(const Operand& stored, const XnnpackValue& value);
  Operand clamped(const Operand& x, Bounds bounds);
  /// Centered, and held between `levels` too.
  Operand quantized(const Operand& x, double scale, const XnnpackValue& target, Bounds levels);
  Operand times(const Operand& x, double factor);

  Emitter& emitter_;
  const XnnpackGraph& graph_;
  size_t input_count_;
  std::map<uint32_t, Held> held_;
  /// What the dynamically quantized values are made from. A linear layer rounds that itself.
  std::map<uint32_t, Operand> unrounded_;
};

}  // namespace penlight::impl::executorch
