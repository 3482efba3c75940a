#pragma once

#include <string>
#include <vector>

#include "formats/exported/encoding.h"
#include "formats/pytree.h"

namespace penlight::impl::exported {

/// What a graph's inputs and outputs mean to the module that it was exported from.
struct Signature {
  struct Port {
    enum class Role : uint8_t {
      User,      // A leaf of the method's arguments or results.
      Weight,    // As an input, the tensor `target`. As an output, its new contents.
      Argument,  // An output: the new contents of the graph's input `target`.
      Token,     // It only keeps side effects in order.
    };

    Role role;
    Choice argument;
    std::string target = {};
    /// What an input that is a weight is to its module.
    Class::Field::Role held_as = Class::Field::Role::Attribute;
  };

  /// From the `graph_module` of any release.
  explicit Signature(const Json& module);

  /// One for each of the graph's.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Pytree in_spec;
  Pytree out_spec;
  /// Of the method's positional parameters, as far as the file tells.
  std::vector<std::string> names;
};

}  // namespace penlight::impl::exported
