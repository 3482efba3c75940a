#include "formats/load.h"

#include "formats/executorch/reader.h"
#include "formats/exported/reader.h"
#include "formats/identify.h"
#include "formats/lite/reader.h"
#include "formats/torchscript/reader.h"

namespace penlight::impl {
namespace {

[[noreturn]] void refuse_format(std::string_view what) {
  fail_with_hint(ErrorCode::Unsupported,
                 "in Python, save the model as TorchScript: torch.jit.trace(model.eval(), example).save(\"model.pt\")",
                 "the file is {}, which Penlight does not read yet", what);
}

std::unique_ptr<Program> read_archive(const Buffer& file, const Registry& registry) {
  const auto archive = std::make_shared<const Archive>(file);
  switch (identify_archive(*archive)) {
    case ArchiveKind::TorchScript:
    case ArchiveKind::BytecodeOnly: break;
    case ArchiveKind::JsonTorchScript: refuse_format("TorchScript from before PyTorch 1.3 (with a model.json)");
    case ArchiveKind::Exported: return exported::read(*archive, registry);
  }
  return archive->has("bytecode.pkl") ? lite::read_zip(archive, registry) : torchscript::read(archive, registry);
}

}  // namespace

std::unique_ptr<Program> load_program(const Buffer& file, const Registry& registry,
                                      std::span<const Buffer> data_files) {
  const Container container = identify_container(file);
  try {
    if (container == Container::ExecuTorch) return executorch::read(file, data_files, registry);
    if (container == Container::LiteFlatbuffer) return lite::read_flatbuffer(file, registry);
    return read_archive(file, registry);
  } catch (const Error& error) {
    // The lower layers blame their arguments, which here all come from the file.
    if (error.code() != ErrorCode::InvalidArgument) throw;
    throw Error(ErrorCode::InvalidModel, "the model is damaged: " + error.cause(), error.place());
  }
}

}  // namespace penlight::impl
