#include "formats/executorch/reader.h"

#include <algorithm>

#include "formats/containers/byte_reader.h"
#include "formats/executorch/compiler.h"

namespace penlight::impl::executorch {
namespace {

// A bundled program is a program beside some test cases.
Buffer without_bundle(const Buffer& file) {
  if (!as_text(file).substr(4).starts_with("BP08")) return file;
  Buffer program = FlatTable::root_of(file).bytes(2);
  require_valid(program.size() > 8 && as_text(program).substr(4).starts_with("ET12"),
                "the bundled program is damaged: it holds no ExecuTorch program");
  return program;
}

}  // namespace

std::unique_ptr<Program> read(const Buffer& file, std::span<const Buffer> data_files, const Registry& registry,
                              bool flat_arguments) {
  const Buffer bytes = without_bundle(file);
  ProgramFile contents(bytes, data_files);
  auto program = std::make_unique<Program>();
  Class& module = program->classes.emplace_back();
  module.name = "Program";
  module.kind = Class::Kind::Module;
  program->root = Value::object(module);

  const bool is_decoder = std::ranges::any_of(
      contents.methods(), [](const FlatTable& method) { return method.text(0) == "get_max_seq_len"; });
  Context context{*program, module, contents, registry, flat_arguments, is_decoder};
  bool has_xnnpack = false;
  bool has_vulkan = false;
  for (const FlatTable& table : contents.methods()) {
    try {
      const Method method(table, contents);
      compile_method(context, method);
      for (const Step& step : method.steps) {
        has_xnnpack |= step.kind == Step::Kind::Xnnpack;
        has_vulkan |= step.kind == Step::Kind::Vulkan;
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) throw;
      add_refused_method(context, MethodHead(table), error);
    }
  }
  require_valid(!program->methods.empty(), "the ExecuTorch program has no methods");
  program->format =
      fmt::format("ExecuTorch{}{}", has_xnnpack ? ", XNNPACK delegate" : "", has_vulkan ? ", Vulkan delegate" : "");
  program->weight_bytes = contents.weight_bytes();
  program->constant_weights = contents.float_weights();
  program->finish_loading();
  return program;
}

}  // namespace penlight::impl::executorch
