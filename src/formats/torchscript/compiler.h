#pragma once

#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/torchscript/definitions.h"
#include "formats/torchscript/overloads.h"
#include "program/function_builder.h"

namespace penlight::impl::torchscript {

/// What all the functions of one archive are compiled with.
struct Context {
  Program& program;
  Definitions& definitions;
  const Registry& registry;
  /// The archive's version of the operators' meanings.
  int version;
};

/// Compiles every function that has been named so far, and all that those name. What can't be compiled becomes code
/// that fails when it is reached.
void compile_declared_functions(const Context& context);

/// Compiles one function. Its parts are in statements.cpp, expressions.cpp and calls.cpp.
class Compiler {
 public:
  Compiler(const Context& context, const DeclaredFunction& declared);
  void run();

 private:
  using Operands = std::vector<Operand>;

  /// What a name stands for: a value, a function of the program, or a nested def that waits for its `fork`.
  struct Variable {
    Operand value;
    int32_t function = -1;
    const Statement* nested = nullptr;
  };
  using Scope = std::unordered_map<std::string_view, Variable>;

  // Statements.
  void count_assignments(const std::vector<Statement>& body);
  void count_assignments(const Expression& target);
  void block(std::span<const Statement> body);
  Scope scoped_block(const std::vector<Statement>& body);
  void statement(const Statement& syntax);
  void assignment(const Statement& syntax);
  void assign(const Expression& target, const Operand& value);
  void assign_names(std::span<const Expression> targets, const Operands& values);
  Operands unpack(const Operand& sequence, size_t count);
  void set_field(const Operand& object, std::string_view name, const Operand& value);
  void branch(const Statement& syntax);
  void merge(const Scope& first, const Scope& second);
  void counted_loop(const Statement& syntax);
  void conditional_loop(const Statement& syntax);
  void with_block(const Statement& syntax);
  Variable* find_variable(std::string_view name);

  // Expressions.
  Operand expression_or_failure(const Expression& syntax);
  Operand expression(const Expression& syntax);
  Operand expression_or_list_literal(const Expression& syntax);
  Operand variable(std::string_view name);
  Operand container(const Expression& syntax);
  Operand attribute(const Operand& object, std::string_view name);
  Operand subscript(const Expression& syntax);
  Operand tuple_item(const Operand& tuple, const Operand& index);
  Operand tuple_slice(const Operand& tuple, const Expression& slice);
  Operand constant(Value value);
  Operand make(OpCode op, std::span<const Operand> items, Type type);
  Operand unshared(Operand operand);
  Operand retyped(const Operand& operand, Type type);
  Slot converted(const Operand& operand, Conversion conversion);
  Operand failure(const Error& error);
  Operand unreachable();

  // Calls.
  Operand call(const Expression& syntax);
  Operands arguments(const Expression& call, Operands given = {});
  Operand call_builtin(const Expression& syntax);
  Operand call_qualified(const Expression& syntax);
  Operand call_method(std::string_view name, const Operands& given);
  Operand call_function(int32_t index, const Operands& given, OpCode op = OpCode::CallFunction, int32_t immediate = -1);
  Operand call_operator(const std::string& name, const Operands& given);
  Operand missing_operator(const std::string& name, const Operands& given);
  std::vector<Slot> bind(std::span<const Argument> parameters, const Match& match, const Operands& given,
                         bool may_keep_lists);
  Slot call_internal(std::string_view name, std::string_view overload, std::initializer_list<Slot> inputs);
  Operand annotate(const Expression& syntax);
  Operand to_list(const Operand& tensor, Type type);
  Operand is_instance(const Expression& syntax);
  Operand fork(const Expression& syntax);

  const Context& context_;
  Definitions& definitions_;
  const Statement& syntax_;
  const SourceFile& file_;
  Function& function_;
  FunctionBuilder builder_;
  std::vector<Scope> scopes_;
  // A name that is assigned once simply stands for its value's slot. Any other has one register for all its values.
  std::unordered_map<std::string_view, int> assignment_counts_;
  std::unordered_map<std::string_view, Slot> registers_;
  std::vector<bool> is_reassigned_;  // For each register.
  bool is_in_fork_ = false;
};

}  // namespace penlight::impl::torchscript
