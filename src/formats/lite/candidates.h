#pragma once

#include <optional>
#include <span>
#include <vector>

#include "formats/lite/bytecode.h"
#include "formats/torchscript/compiler.h"

// Bytecode names an overload as PyTorch does, but the registry serves many of those with one function under a name
// of its own: `aten::len.Dict` for `len.Dict_str` and `len.Dict_int`. So a name only narrows the choice, and the kinds
// of the arguments make it.

namespace penlight::impl::lite {

/// An operator, or the script function for its old meaning.
struct Candidate {
  std::span<const Argument> parameters;
  const Type* result = nullptr;
  const Operator* op = nullptr;
  int32_t function = -1;
  /// Whether it is surely the overload that was named, and takes the call whatever the arguments are.
  bool is_certain = false;

  bool is_variadic() const { return op != nullptr && op->schema().is_variadic; }
  /// For each parameter, which of `count` pushed values it takes, or -1 for its default. Values for `out` parameters
  /// are always the last. Absent if the count does not fit.
  std::optional<std::vector<int>> sources(size_t count) const;
};

/// What may stand for the operator, best first.
std::vector<Candidate> candidates_for(const OperatorName& name, const torchscript::Context& context);

enum class Fit : uint8_t { Never, Maybe, Always };

/// Whether a value of `kind`, which is Any if it is not known, suits a parameter. It does not look inside containers.
Fit fit_of(Type::Kind kind, const Type& parameter);

/// The type to test a value against at run time, where `fit_of` can't tell.
Type outer_type(const Type& parameter);

/// What is known before it runs about a value of this type: Any for an optional, a union or a variable.
Type::Kind known_kind(const Type& type);

}  // namespace penlight::impl::lite
