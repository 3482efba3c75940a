#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "formats/lite/bytecode.h"
#include "formats/lite/candidates.h"
#include "formats/lite/classes.h"
#include "formats/lite/count_search.h"
#include "program/function_builder.h"

namespace penlight::impl::lite {

/// Writes the code of `function`, which has its parameters. What can't be translated becomes code that fails when it
/// is reached.
void translate(const Bytecode& bytecode, Function& function, Classes& classes, const torchscript::Context& context);

/// Whether bytecode names as an operator what is syntax in printed code, and so is not in the registry.
bool is_intrinsic(std::string_view op);

/// One attempt at a function. It runs the stack machine on slots in place of values, relying on the form in which
/// PyTorch writes it: branches and loops nest, each register is stored in one place, and a statement leaves the stack
/// as it found it. It throws for anything else. Its parts are in translator.cpp and calls.cpp.
class Translator {
 public:
  Translator(const Bytecode& bytecode, Function& function, Classes& classes, const torchscript::Context& context,
             CountSearch& counts)
      : bytecode_(bytecode),
        function_(function),
        classes_(classes),
        context_(context),
        counts_(counts),
        builder_(function) {}

  void run();

 private:
  struct Operand {
    Slot slot;
    Type::Kind kind = Type::Kind::Any;  // Any if it is not known.
  };
  using Operands = std::vector<Operand>;

  /// A run of instructions, with the values that it has pushed.
  struct Block {
    size_t next;
    size_t end;
    int depth;
    Operands stack = {};
    /// False after code that always fails. The stack is then unknown, and the rest of the block is left out.
    bool is_reached = true;

    Operands pop(int64_t count);
    Operand pop() { return pop(1)[0]; }
  };

  // Control flow, and the instructions that call nothing.
  void translate_block(Block& block);
  size_t jump_target(const Block& block, size_t from) const;
  void branch(Block& block);
  void loop(Block& block);
  void simple_step(Block& block, const StackInstruction& at);
  void store(Block& block, int32_t first_register, int64_t count);
  void make(Block& block, OpCode op, int64_t count, Type::Kind kind);
  Operands unpack(const Operand& sequence, int64_t count);
  void tuple_slice(Block& block, const StackInstruction& at);
  void is_instance(Block& block, const StackInstruction& at);
  Operands new_registers(size_t count);
  void move(const Operands& to, const Operands& from);
  static std::vector<Slot> slots_of(std::span<const Operand> operands);

  // Calls.
  void call_step(Block& block, const StackInstruction& at);
  void interface_call(Block& block, const StackInstruction& at);
  void call_intrinsic(Block& block, std::string_view op);
  void call_operator(Block& block, const OperatorName& name, bool has_one_result = false);
  std::optional<size_t> guess_count(const Block& block, const OperatorName& name,
                                    std::span<const Candidate> candidates);
  static Fit fit_of_call(const Candidate& candidate, std::span<const Operand> given);
  Operand dispatch(const OperatorName& name, std::span<const Candidate> candidates, const Operands& given);
  Operand call(const Candidate& candidate, const Operands& given);
  void missing(Block& block, const OperatorName& name);
  int64_t stored_results(const Block& block) const;
  Slot call_internal(std::string_view name, std::string_view overload, std::initializer_list<Slot> inputs);

  template <class T>
  static const T& entry(const std::vector<T>& table, int64_t index) {
    require_valid(index >= 0 && index < std::ssize(table), "an instruction names entry {} of a table of {}", index,
                  table.size());
    return table[index];
  }

  const Bytecode& bytecode_;
  Function& function_;
  Classes& classes_;
  const torchscript::Context& context_;
  CountSearch& counts_;
  FunctionBuilder builder_;
  std::unordered_map<int64_t, Operand> registers_;
};

}  // namespace penlight::impl::lite
