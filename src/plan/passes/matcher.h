#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "plan/graph.h"

namespace penlight::impl {

/// Follows a formula back through the nodes that spell it out. Whatever their own shapes and orders, it gives each
/// one's operands in the sizes of the operand that it started from. Each step takes and gives "no match" too, so that a
/// pattern needs one test at its end.
class Matcher {
 public:
  using Found = std::optional<Operand>;
  using Pair = std::pair<Found, Found>;

  Matcher(Graph& graph, const Tape& tape) : graph_(graph), tape_(tape) {}

  /// The elements of the node `id`, in its own sizes.
  Operand whole(int32_t id) const;
  /// What `x` reads, if that is `op`. Copies on the way are looked through.
  Found unary(const Found& x, ElementOp op);
  Pair binary(const Found& x, ElementOp op);
  /// The other operand, if one of them is the number `value`.
  Found with_number(const Found& x, ElementOp op, double value);
  /// The rows that are reduced, if each row of `x` repeats the one result of its own.
  Found reduced(const Found& x, Reduction reduction);
  /// The parts, if `x` reads whole rows of a Concat of two equal ones.
  Pair halves(const Found& x);
  /// From a view of a node whose elements are those of `inner`, the same view of what that reads.
  Found through(Operand outer, Operand inner);
  Found behind_copies(Found x);

  bool is(const Found& x, double value);
  bool same(const Found& a, const Found& b);
  /// For an operand that is about to get another offset.
  void fix_offset(Operand& operand);

  /// The match is going to be used, so the plan needs the guards that it rests on.
  void accept();

 private:
  const Node* elementwise(Found& x, ElementOp op);

  Graph& graph_;
  const Tape& tape_;
  std::vector<Guard> guards_;
};

/// Part of the last dimension.
Operand columns_of(Operand x, int64_t first, int64_t count);

}  // namespace penlight::impl
