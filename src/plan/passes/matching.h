#pragma once

#include <optional>
#include <vector>

#include "plan/backend.h"

// What the passes that look for a pattern share.

namespace penlight::impl {

/// Whether the operand is one number that equals `wanted`. If that is a parameter, the plan would need the new guard.
bool is_number(const Graph& graph, const Tape& tape, const Operand& operand, double wanted, std::vector<Guard>& guards);

inline bool is_byte(DType dtype) { return dtype == DType::UInt8 || dtype == DType::Int8; }

/// Of an operand whose elements are all one.
Operand as_number(Operand operand);

/// Whether the back end would compute the node, which is a fused primitive.
bool has_kernel_for(const Backend& backend, const Node& node);

/// (cast - zero_point) * scale, where either of the last two may be missing.
struct Dequantization {
  Dequantization(const Graph& graph, const Operand& operand);

  /// The operand, as a view of the cast.
  Operand cast;
  std::optional<Operand> zero_point;
  std::optional<Operand> scale;
  /// What the cast reads. None if it is no cast of 8-bit integers, and so no dequantization.
  std::optional<Operand> integers;
};

/// If a product's input [M, K] is dequantized int8, the operands of a RoundInput that is given those. Otherwise none.
std::vector<Operand> int8_rows(const Graph& graph, const Operand& input);

}  // namespace penlight::impl
