#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/lite/bytecode.h"
#include "formats/lite/classes.h"
#include "formats/pickled_values.h"
#include "formats/torchscript/compiler.h"

namespace penlight::impl::lite {

/// Builds a program from bytecode: first its functions, then the root object, whose parts may need them.
class BytecodeModule : public ObjectMaker {
 public:
  /// `operator_version` says which meanings the operators have, as a TorchScript archive's version does.
  BytecodeModule(const Registry& registry, int operator_version);

  void add_functions(const std::vector<Bytecode>& functions);

  Value make_object(const std::string& class_name, const Value& state) override;
  /// Bytecode does not describe enums, so a member is its bare value.
  Value make_enum(const std::string& /*class_name*/, const Value& value) override { return value; }

  Program& program() { return *program_; }
  std::unique_ptr<Program> finish(Value root);

 private:
  void declare(const Bytecode& bytecode);

  std::unique_ptr<Program> program_ = std::make_unique<Program>();
  Classes classes_{*program_};
  // An archive without code still has the functions for old meanings.
  torchscript::Definitions upgraders_;
  torchscript::Context context_;
};

}  // namespace penlight::impl::lite
