#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "formats/executorch/method.h"
#include "ops/registry.h"
#include "program/program.h"

namespace penlight::impl::executorch {

/// What the methods of a program share. `program.root` is an object of `module`, whose fields are the state.
struct Context {
  Program& program;
  Class& module;
  ProgramFile& file;
  const Registry& registry;
  bool flat_arguments;
  /// Whether it follows the convention of language models, whose positions lie within their tables.
  bool is_decoder;
  /// The fields that several methods may use, by a key that each of them can work out.
  std::map<std::string, int32_t> shared_state = {};
};

/// Adds the method to the program, and its state to the module.
void compile_method(Context& context, const Method& method);
/// Adds a method that fails with `error`, so that the program's others can still be called.
void add_refused_method(Context& context, const MethodHead& method, const Error& error);

}  // namespace penlight::impl::executorch
