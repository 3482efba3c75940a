#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "values/value.h"

// The lite interpreter's code, as both its zip and its flatbuffer form hold it. Nothing here has been checked.

namespace penlight::impl::lite {

/// The numbers are a flatbuffer's. Those left out are never in a file for the lite interpreter.
enum class Step : uint8_t {
  Operator = 0,
  VariadicOperator,
  Load,
  Move,
  StoreMany,
  Store,
  Drop,
  DropRegister,
  LoadConstant,
  JumpIfFalse,
  Jump,
  Loop,
  Return,
  InterfaceCall = 20,
  GetAttribute,
  SetAttribute,
  ListUnpack,
  MakeTuple,
  MakeNamedTuple,
  MakeList,
  MakeDict,
  MakeObject,
  IsInstance,
  TupleSlice,
  TupleIndex,
  Raise,
  DictIndex,
  UncheckedCast,
  Is,
  Uninitialized,
  IsNot,
  Format,
  Device,
  DType,
  Dim,
  Not,
  ToList,
  NumberToTensor,
  IsCuda,
  Warn = 47,
  Unknown = 255,
};

/// Laid out as in a flatbuffer.
struct StackInstruction {
  Step step = Step::Unknown;
  uint16_t n = 0;
  int32_t x = 0;
};
static_assert(sizeof(StackInstruction) == 8);

struct OperatorName {
  std::string name;
  std::string overload;
  /// How many values its calls push, or -1 if the file does not say.
  int64_t argument_count = -1;
};

struct Parameter {
  std::string name;
  std::string type;
  /// None also stands for no default.
  Value default_value;
};

struct Bytecode {
  /// Such as "__torch__.Net.forward".
  std::string name;
  std::vector<StackInstruction> instructions;
  std::vector<OperatorName> operators;
  std::vector<Value> constants;
  std::vector<std::string> types;
  /// With the object first. Both are empty if the file has no signatures.
  std::vector<Parameter> parameters;
  std::string result_type;
};

}  // namespace penlight::impl::lite
