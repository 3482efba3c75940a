#pragma once

#include "plan/passes/matcher.h"
#include "plan/passes/matching.h"

namespace penlight::impl {

/// Whether it reads a cast to float32 of a constant.
bool is_widened_constant(const Graph& graph, const Operand& operand);

/// Constant integers that are dequantized by groups, and read whole, with each row's groups side by side. They may be
/// unpacked first, from bytes that each hold two of them plus 8.
class GroupedWeights {
 public:
  GroupedWeights(Graph& graph, const Tape& tape, const Operand& weights, int row_dim);

  bool is_found() const { return is_found_ && group_ > 1; }
  int64_t groups() const { return groups_; }
  bool are_nibbles() const { return nibbles_.has_value(); }
  bool has_zero_points() const { return spelled_.zero_point.has_value(); }
  Quantized form() const;

  // These may schedule nodes. The last two are [rows, groups].
  Operand codes();
  Operand scales() { return numbers(spelled_.scale, 1); }
  Operand zero_points() { return numbers(spelled_.zero_point, 0); }

 private:
  void find_nibbles(int row_dim);
  std::optional<View> by_group(const Operand& operand) const;
  Operand numbers(const std::optional<Operand>& given, double otherwise);

  Graph& graph_;
  Matcher match_;
  Dequantization spelled_;
  std::optional<Operand> nibbles_;
  int64_t rows_ = 0;
  int64_t group_ = 0;
  int64_t groups_ = 0;
  bool is_found_ = false;
};

}  // namespace penlight::impl
