#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/registry.h"
#include "program/function_builder.h"
#include "program/program.h"

namespace penlight::impl::executorch {

/// A value in the code being written: a constant, or what a register holds.
struct Operand {
  Operand() = default;
  // NOLINTBEGIN(google-explicit-constructor): calls are written with plain values.
  Operand(Slot where, Value::Kind held = Value::Kind::Tensor) : kind(held), slot(where) {}
  template <std::convertible_to<Value> T>
  Operand(T value) : constant(std::move(value)) {
    kind = constant.kind();
  }
  Operand(const Dims& dims) : Operand(box(dims)) {}
  Operand(DType dtype) : Operand(box(dtype)) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_none() const { return kind == Value::Kind::None; }
  bool is_constant() const { return !slot && !unread; }

  /// An integer that is a tensor's only element, plus perhaps another integer. It is read only if a call needs it.
  struct Unread {
    Slot tensor;
    std::optional<Slot> addend = std::nullopt;
  };

  Value::Kind kind = Value::Kind::None;
  std::optional<Slot> slot;
  std::optional<Unread> unread;
  Value constant;
};

using Operands = std::vector<Operand>;

/// Writes calls into a function, and notes their operators in the program.
class Emitter {
 public:
  Emitter(Program& program, Function& function, const Registry& registry)
      : builder(function), program_(program), registry_(registry) {}

  const Registry& registry() const { return registry_; }

  /// `name` is such as "aten::add.Tensor", or one of those in support_operators.h. Defaults may be left out.
  Operand call(std::string_view name, Operands arguments);
  Operand call(const Operator& op, Operands arguments);
  /// Code that fails for lack of the operator `name`. `detail` follows the words that say so.
  Operand missing(std::string_view name, std::string_view detail = {});

  /// `x` itself if `order` changes nothing.
  Operand permute(const Operand& x, const Dims& order);
  Operand list(const Operands& items);
  Operands unpack(const Operand& sequence, size_t count);
  void move(Slot target, const Operand& source);
  Slot slot_of(const Operand& operand);
  std::vector<Slot> slots_of(const Operands& operands);

  FunctionBuilder builder;
  /// Whether an integer in a tensor may stay unread: see positions.h.
  bool defers_reads = false;

 private:
  Program& program_;
  const Registry& registry_;
};

}  // namespace penlight::impl::executorch
