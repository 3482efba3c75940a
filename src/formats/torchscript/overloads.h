#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/registry.h"
#include "program/function.h"

// A printed call names no overload, so it is found again from the static types, by PyTorch's rules.

namespace penlight::impl::torchscript {

/// A compiled expression.
struct Operand {
  Slot slot;
  Type type;
  /// As an argument: the parameter's name, if the call gives it.
  std::string_view keyword = {};
  /// Whether the slot is a constant that holds a list literal. Whatever may change or keep the list needs a copy.
  bool is_list_literal = false;
};

enum class Conversion : uint8_t {
  None,
  TupleToList,
  Repeat,  // One number for an `int[N]`.
  Gather,  // All the remaining positional arguments, for a list.
  ToInt,
  ToFloat,
  ToNumber,
  ToDevice,
};

enum class Leniency : uint8_t {
  Exact,       // Subtypes, a tuple for a list, and one number for a list of fixed size.
  Converting,  // Also a tensor or a number for another number, a string for a device, and loose items for a list.
  Unchecked,  // Any type at all: for a function, which has no overloads, and whose values are checked as they are used.
};

/// How a call's arguments fill the parameters.
struct Match {
  struct Source {
    int argument = -1;  // -1 for the parameter's default.
    Conversion conversion = Conversion::None;
  };

  std::vector<Source> sources;  // One for each parameter.
  size_t positional_count = 0;
  Type result;
};

/// How a value of `type` is made into one of `target`, which has no variables. None if it needs or has no conversion.
Conversion conversion_to(const Type& type, const Type& target);

std::optional<Match> match(std::span<const Argument> parameters, const Type& result, std::span<const Operand> arguments,
                           Leniency leniency, bool is_variadic = false);

struct Overload {
  const Operator* op;
  Match match;
};

/// The first candidate that matches exactly, or else the first that matches with conversions.
std::optional<Overload> resolve_overload(std::span<const Operator* const> candidates,
                                         std::span<const Operand> arguments);

}  // namespace penlight::impl::torchscript
