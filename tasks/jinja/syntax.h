#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::tasks::jinja {

/// Bounds the depth of the tree, of the calls of macros and of values, and so the stack that a template takes.
constexpr int kDeepest = 200;

struct Node {
  // clang-format off
  enum class Kind : uint8_t {
    // Expressions.
    String, Integer, Float, Name,  // Each is its `text`. True, False and None are names.
    Absent,       // A part that was left out.
    List, Tuple,
    Dict,         // Keys and values in turn.
    Attribute,    // (object), and the name.
    Item,         // (object, key)
    Slice,        // (object, start, end, step)
    Call,         // (function, arguments...)
    Filter, Test, // (value, arguments...), and the name.
    Keyword,      // (value), and the argument's name.
    Unary, Binary,
    Comparison,   // (first, and then a Binary with one child for each further operand)
    Conditional,  // (condition, if true, if false)
    // Statements.
    Block, Text,
    Output,       // (value)
    If,           // Conditions and blocks in turn.
    For,          // (target, items, filter, block, block if there are none)
    Set,          // (target, value)
    Capture,      // (block): as an expression, its text.
    Macro,        // (block, a Keyword for each parameter), and the name.
    Break, Continue,
  };
  // clang-format on

  Kind kind = Kind::Absent;
  std::string text = {};
  std::vector<Node> children = {};
  int line = 0;
  int height = 0;
};

/// With the settings that transformers uses.
Node parse_template(std::string_view source);

}  // namespace penlight::tasks::jinja
