#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/registry.h"
#include "program/function_builder.h"

namespace penlight::impl::exported {

/// A FunctionBuilder that also calls built-in operators by name, and does Python's arithmetic with them.
class Emitter : public FunctionBuilder {
 public:
  Emitter(Function& function, const Registry& registry) : FunctionBuilder(function), registry_(registry) {}

  const Registry& registry() const { return registry_; }

  /// Calls an operator that every build has, such as "aten::size.int". Arguments left out take their defaults.
  Slot builtin(std::string_view full_name, std::vector<Slot> arguments);

  /// Python's operation on numbers, by a name such as "floordiv" or "sym_max". `result` is the kind of number that it
  /// gives. Nothing is emitted or returned if there is no such operation on that many operands.
  std::optional<Slot> arithmetic(std::string_view name, std::span<const Slot> operands, Type::Kind result);

  /// New registers.
  std::vector<Slot> registers(size_t count);
  void move(std::span<const Slot> targets, std::span<const Slot> sources);

 private:
  Slot choose(Slot condition, Slot if_true, Slot if_false);

  const Registry& registry_;
};

}  // namespace penlight::impl::exported
