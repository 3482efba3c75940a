#include <algorithm>
#include <array>
#include <utility>

#include "formats/lite/bytecode_module.h"
#include "formats/lite/reader.h"
#include "formats/torchscript/reader.h"

namespace penlight::impl::lite {
namespace {

constexpr int64_t kUnnumberedVersion = 3;
constexpr int64_t kNewestVersion = 9;

constexpr auto kStepNames = std::to_array<std::pair<std::string_view, Step>>({
    {"OP", Step::Operator},
    {"OPN", Step::VariadicOperator},
    {"LOAD", Step::Load},
    {"MOVE", Step::Move},
    {"STOREN", Step::StoreMany},
    {"STORE", Step::Store},
    {"DROP", Step::Drop},
    {"DROPR", Step::DropRegister},
    {"LOADC", Step::LoadConstant},
    {"JF", Step::JumpIfFalse},
    {"JMP", Step::Jump},
    {"LOOP", Step::Loop},
    {"RET", Step::Return},
    {"INTERFACE_CALL", Step::InterfaceCall},
    {"GET_ATTR", Step::GetAttribute},
    {"SET_ATTR", Step::SetAttribute},
    {"LIST_UNPACK", Step::ListUnpack},
    {"TUPLE_CONSTRUCT", Step::MakeTuple},
    {"NAMED_TUPLE_CONSTRUCT", Step::MakeNamedTuple},
    {"LIST_CONSTRUCT", Step::MakeList},
    {"DICT_CONSTRUCT", Step::MakeDict},
    {"CREATE_OBJECT", Step::MakeObject},
    {"ISINSTANCE", Step::IsInstance},
    {"TUPLE_SLICE", Step::TupleSlice},
    {"TUPLE_INDEX", Step::TupleIndex},
    {"RAISE_EXCEPTION", Step::Raise},
    {"DICT_INDEX", Step::DictIndex},
    {"UNCHECKED_CAST", Step::UncheckedCast},
    {"__IS__", Step::Is},
    {"UN_INITIALIZED", Step::Uninitialized},
    {"__ISNOT__", Step::IsNot},
    {"FORMAT", Step::Format},
    {"DEVICE", Step::Device},
    {"DTYPE", Step::DType},
    {"DIM", Step::Dim},
    {"__NOT__", Step::Not},
    {"TO_LIST", Step::ToList},
    {"NUM_TO_TENSOR", Step::NumberToTensor},
    {"IS_CUDA", Step::IsCuda},
    {"WARN", Step::Warn},
});

const Value& item(const Value& tuple, size_t index) {
  require_valid(index < tuple.items().size(), "bytecode.pkl is damaged: a tuple has only {} items",
                tuple.items().size());
  return tuple.items()[index];
}

// A table is a tuple of (key, value) pairs.
const Value& field(const Value& table, std::string_view key) {
  for (const Value& pair : table.items()) {
    if (item(pair, 0).to_text() == key) return item(pair, 1);
  }
  fail(ErrorCode::InvalidModel, "bytecode.pkl is damaged: a table has no {}", key);
}

StackInstruction to_instruction(const Value& tuple) {
  const int64_t x = item(tuple, 1).to_int();
  const int64_t n = item(tuple, 2).to_int();
  require_valid(std::in_range<int32_t>(x) && std::in_range<uint16_t>(n),
                "bytecode.pkl is damaged: an instruction has the operands {} and {}", x, n);
  StackInstruction instruction{Step::Unknown, static_cast<uint16_t>(n), static_cast<int32_t>(x)};
  for (const auto& [name, step] : kStepNames) {
    if (name == item(tuple, 0).to_text()) instruction.step = step;
  }
  return instruction;
}

Bytecode to_bytecode(const Value& function) {
  Bytecode bytecode;
  bytecode.name = item(function, 0).to_text();
  const Value& code = item(function, 1);
  for (const Value& tuple : field(code, "instructions").items()) bytecode.instructions.push_back(to_instruction(tuple));
  for (const Value& op : field(code, "operators").items()) {
    const int64_t count = op.items().size() > 2 ? item(op, 2).to_int() : -1;
    bytecode.operators.push_back({item(op, 0).to_text(), item(op, 1).to_text(), count});
  }
  bytecode.constants = field(code, "constants").items();
  for (const Value& type : field(code, "types").items()) bytecode.types.push_back(type.to_text());
  if (function.items().size() < 3) return bytecode;

  const Value& signature = item(function, 2);
  for (const Value& parameter : field(signature, "arguments").items()) {
    bytecode.parameters.push_back(
        {field(parameter, "name").to_text(), field(parameter, "type").to_text(), field(parameter, "default_value")});
  }
  for (const Value& result : field(signature, "returns").items())
    bytecode.result_type = field(result, "type").to_text();
  return bytecode;
}

}  // namespace

bool has_whole_script(const Archive& archive) {
  if (!archive.has("constants.pkl") || !archive.has_folder("code/")) return false;
  // A number is always printed in the code. PyTorch 1.9's backport overwrote this table with the bytecode.
  const Pickle constants(archive.read("constants.pkl"), "constants.pkl");
  return constants.root().items.empty() || constants.root()[0].kind != PickleNode::Kind::Int;
}

std::unique_ptr<Program> read_zip(const std::shared_ptr<const Archive>& archive, const Registry& registry) {
  torchscript::check_byte_order(*archive);
  BytecodeModule module(registry, torchscript::read_version(*archive));
  PickledValues values(*archive, module);

  const Value table = values.read("bytecode.pkl", archive->has_folder("bytecode/") ? "bytecode/" : "constants/");
  const bool is_numbered = item(table, 0).is_number();
  const int64_t version = is_numbered ? item(table, 0).to_int() : kUnnumberedVersion;
  if (version > kNewestVersion) {
    fail_with_hint(ErrorCode::Unsupported, "update Penlight, or save the model with an older PyTorch",
                   "the file has bytecode of version {}, and Penlight reads versions up to {}", version,
                   kNewestVersion);
  }
  std::vector<Bytecode> functions;
  for (const Value& function : std::span(table.items()).subspan(is_numbered ? 1 : 0)) {
    functions.push_back(to_bytecode(function));
  }
  module.add_functions(functions);

  Value root = values.read("data.pkl", "data/");
  Program& program = module.program();
  program.format = fmt::format("Lite interpreter bytecode, version {}", version);
  program.weight_bytes = values.weight_bytes();
  torchscript::read_extra_files(*archive, program);
  return module.finish(std::move(root));
}

}  // namespace penlight::impl::lite
