#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "values/value.h"

// The tree of the language that torch.jit.save prints. It has no infix operators, `break` or comprehensions: PyTorch
// has lowered those to calls, flags and loops. Names point into the source, and positions are byte offsets in it.

namespace penlight::impl::torchscript {

struct Expression {
  enum class Kind : uint8_t {
    Literal,    // value
    Name,       // name
    Path,       // name, with its dots: __torch__.a.B, torch.add, ops.prim.min or CONSTANTS.c0
    Attribute,  // operands[0].name
    Call,       // operands[0](operands[1], ...)
    Keyword,    // name=operands[0], among a call's arguments
    Subscript,  // operands[0][operands[1], ...]
    Slice,      // operands[0]:operands[1], in a subscript
    Tuple,
    List,
    Dict,  // key, value, key, value, ...
  };

  Kind kind = Kind::Literal;
  uint32_t position = 0;
  std::string_view name = {};
  Value value = {};
  std::vector<Expression> operands = {};

  bool is_name(std::string_view text) const { return kind == Kind::Name && name == text; }
  /// Whether it is `function(...)` with `count` arguments.
  bool is_call_of(std::string_view function, size_t count) const {
    return kind == Kind::Call && operands[0].name == function && operands[0].kind != Kind::Attribute &&
           operands.size() == count + 1;
  }
};

struct Statement {
  enum class Kind : uint8_t {
    Evaluate,    // value
    Assign,      // target [: type] [= value], which is also the form of a parameter and of a class's field
    If,          // if value: body else: otherwise
    For,         // for target in value: body
    While,       // while value: body
    With,        // with value [as target]: body
    Return,      // return value
    Def,         // def name(parameters) [-> type]: body
    Class,       // class name[(type)]: body
    Unreadable,  // The body of a def that could not be parsed. The value is the reason, as a string.
  };

  Kind kind = Kind::Evaluate;
  uint32_t position = 0;
  std::string_view name;
  std::optional<Expression> target;
  std::optional<Expression> type;
  Expression value;
  bool has_value = false;
  std::vector<Statement> parameters;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

/// Parses one file of an archive's code. The tree is no deeper than `Limits::nesting`.
std::vector<Statement> parse(std::string_view source, std::string_view file_name);

}  // namespace penlight::impl::torchscript
