#include "program/interpreter.h"

#include <gmock/gmock.h>

#include <array>

#include "ops/registry.h"
#include "program/builtins/builtins.h"
#include "program/function_builder.h"
#include "support/model_fixture.h"
#include "support/runtime.h"

namespace penlight::impl {
namespace {

using test::error_from;
using testing::HasSubstr;

class NumberedLines : public SourceMap {
  std::string describe(uint32_t position) const override { return "model.py:" + std::to_string(position); }
};

// Expires when the last tensor that views it is released.
std::weak_ptr<Storage> watched;

class InterpreterTest : public testing::Test {
 protected:
  InterpreterTest() {
    add_builtins(ops);
    ops.add("test::make() -> Tensor", [] {
      Tensor tensor = Tensor::from_buffer(Buffer::allocate(4), DType::Float32, {1});
      watched = tensor.storage();
      return tensor;
    });
    ops.add("test::use(Tensor x) -> ()", [](const Tensor& /*x*/) {});
    ops.add("test::is_alive() -> bool", [] { return !watched.expired(); });
  }

  Function& add_function(size_t parameter_count) {
    Function& function = program.functions.emplace_back();
    function.parameters.resize(parameter_count);
    function.source = &lines;
    return function;
  }

  Slot call(FunctionBuilder& code, std::string_view name, std::vector<Slot> inputs = {},
            std::string_view overload = "") {
    return code.call(*ops.find(name, overload), inputs);
  }

  static void finish(FunctionBuilder& code, std::vector<Slot> results) {
    code.emit_into({}, OpCode::Return, std::array{code.emit(OpCode::MakeTuple, results)});
    code.finish();
  }

  std::string run(const Function& function, std::vector<Value> arguments = {}) {
    return to_string(interpreter.run(program, function, std::move(arguments)));
  }

  TestRuntime runtime;
  Registry ops;
  NumberedLines lines;
  Program program;
  Interpreter interpreter;
};

TEST_F(InterpreterTest, ReleasesARegisterAtItsLastUse) {
  Function& function = add_function(0);
  FunctionBuilder code(function);
  const Slot tensor = call(code, "test::make");
  const Slot before = call(code, "test::is_alive");
  call(code, "test::use", {tensor});
  const Slot after = call(code, "test::is_alive");
  call(code, "test::make");
  finish(code, {before, after, call(code, "test::is_alive")});
  EXPECT_EQ(run(function), "(True, False, False)");
}

TEST_F(InterpreterTest, ReleasesWhatOnlyTheOtherBranchReads) {
  Function& function = add_function(1);
  FunctionBuilder code(function);
  const Slot tensor = call(code, "test::make");
  const FunctionBuilder::Label otherwise = code.new_label();
  code.jump_if_false(FunctionBuilder::parameter(0), otherwise);
  const Slot alive = call(code, "test::is_alive");
  call(code, "test::use", {tensor});
  code.emit_into({}, OpCode::Return, {&alive, 1});
  code.place(otherwise);
  finish(code, {call(code, "test::is_alive")});
  EXPECT_EQ(run(function, {true}), "True");
  EXPECT_EQ(run(function, {false}), "(False,)");
}

TEST_F(InterpreterTest, ALoopKeepsWhatItReadsAgainAndMovesInParallel) {
  Function& function = add_function(3);
  FunctionBuilder code(function);
  const Slot a = FunctionBuilder::parameter(0);
  const Slot b = FunctionBuilder::parameter(1);
  const Slot limit = FunctionBuilder::parameter(2);
  const Slot tensor = call(code, "test::make");
  const FunctionBuilder::Label start = code.new_label();
  const FunctionBuilder::Label end = code.new_label();
  code.place(start);
  code.jump_if_false(call(code, "aten::lt", {b, limit}, "int"), end);
  call(code, "test::use", {tensor});
  code.emit_into(std::array{b, a}, OpCode::Move, std::array{call(code, "aten::add", {a, b}, "int"), b});
  code.jump(start);
  code.place(end);
  finish(code, {a, b, call(code, "test::is_alive")});
  EXPECT_EQ(run(function, {0, 1, 50}), "(34, 55, False)");
  EXPECT_EQ(run(function, {0, 1, 0}), "(0, 1, False)");
}

TEST_F(InterpreterTest, AnErrorHasTheLayerAndTheAuthorsLine) {
  const Class& layer = program.classes.emplace_back(Class{"Layer", Class::Kind::Module, {{"inner", {}}}, {}});
  program.root = Value::object(layer);
  program.root.to_object().slots[0] = Value::object(layer);
  program.finish_loading();

  Function& inner = add_function(2);
  FunctionBuilder inner_code(inner);
  inner_code.set_position(7);
  finish(inner_code,
         {call(inner_code, "aten::floordiv", {inner_code.constant(6), FunctionBuilder::parameter(1)}, "int")});

  Function& outer = add_function(2);
  FunctionBuilder code(outer);
  code.set_position(30);
  const Slot child = code.emit(OpCode::GetField, std::array{FunctionBuilder::parameter(0)}, 0);
  finish(code, {code.emit(OpCode::CallFunction, std::array{child, FunctionBuilder::parameter(1)}, 0)});

  const Error own = error_from([&] { run(outer, {program.root, 0}); });
  EXPECT_THAT(own.cause(), testing::StartsWith("aten::floordiv: "));
  EXPECT_THAT(own.place(), testing::AllOf(HasSubstr("inner"), HasSubstr("model.py:7")));

  inner.is_library = true;
  const Error library = error_from([&] { run(outer, {program.root, 0}); });
  EXPECT_THAT(library.place(), testing::AllOf(HasSubstr("inner"), HasSubstr("model.py:30")));
  EXPECT_EQ(run(outer, {program.root, 2}), "((3,),)");
}

TEST_F(InterpreterTest, AnErrorReleasesEveryRegister) {
  Function& function = add_function(0);
  FunctionBuilder code(function);
  const Slot tensor = call(code, "test::make");
  call(code, "aten::floordiv", {code.constant(1), code.constant(0)}, "int");
  finish(code, {tensor});
  EXPECT_EQ(error_from([&] { run(function); }).code(), ErrorCode::InvalidArgument);
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace penlight::impl
