#pragma once

#include <span>
#include <vector>

#include "penlight/limits.h"
#include "program/program_state.h"

namespace penlight::impl {

class Recorder;
class Watcher;

/// Runs a program's functions on the current recorder. Script calls take no native stack. One interpreter serves one
/// call at a time, and keeps its memory for the next.
class Interpreter {
 public:
  /// Takes a value for every parameter. Tensors in the result may still be pending. An error has its place.
  /// While the program loads there is no `state` yet. A `watcher` needs one.
  Value run(const Program& program, const Function& function, std::vector<Value> arguments,
            ProgramState* state = nullptr, Watcher* watcher = nullptr);

 private:
  struct Frame {
    const Function* function;
    const Value* constants;
    const Instruction* next;
    size_t first_register;
    Site entry;
    size_t recorded_before;
  };

  Value execute(const Program& program, Recorder& recorder);
  void enter(const Function& function);
  /// Returns true if that was the outermost function, whose result is then the only operand.
  bool leave();
  void load(const Instruction& at);
  void store(const Slot& slot, Value value);
  Value compute(const Instruction& at, Recorder& recorder);
  Value read_field(const Value& field) const;
  void write_field(const Value& object, Value& field, Value value, Recorder& recorder) const;
  void depend_on_operands();
  void unpack(const Instruction& at);
  Site site_of(const Instruction& at) const;
  void reset();

  const Limits* limits_ = nullptr;
  ProgramState* state_ = nullptr;
  Watcher* watcher_ = nullptr;
  std::vector<Frame> frames_;
  std::vector<Value> registers_;
  std::vector<Value> operands_;
};

}  // namespace penlight::impl
