#include "models/model_source.h"

#include "support/failure.h"
#include "support/files.h"
#include "tokenizer/loading.h"
#include "tokenizer/pipeline.h"

namespace penlight::tasks {
namespace {

std::filesystem::path model_file(const std::filesystem::path& path) {
  if (folder_of(path) != path) return path;
  std::vector<std::filesystem::path> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    const std::filesystem::path& file = entry->path();
    const bool is_model = file.extension() == ".pt2" || file.extension() == ".pte" || file.extension() == ".pt" ||
                          file.extension() == ".ptl";
    if (is_model && !file.filename().native().starts_with('.')) found.push_back(file);
  }
  if (found.size() == 1) return found[0];
  if (error) fail(ErrorCode::Io, path.native(), ": ", error.message());
  throw Error(
      ErrorCode::Io,
      joined(path.native(), " has ", found.empty() ? "no" : "more than one", " model file (.pt2, .pte, .pt or .ptl)"),
      {},
      found.empty() ? "a Hugging Face model must be exported first, with penlight.export_language_model in Python"
                    : "name the file itself");
}

std::vector<std::filesystem::path> places_of(const std::string& model, const std::string& tokenizer) {
  if (tokenizer.empty()) return {model};
  return {tokenizer, model};
}

// A model that was saved in training mode would otherwise drop values at random.
LoadOptions for_inference(LoadOptions options) {
  options.eval = true;
  options.flat_arguments = options.keep_channels_last = false;
  return options;
}

std::launch when_to_read([[maybe_unused]] const TaskOptions& options) {
  // Emscripten's first thread reads all files, and would never do so for another while it waits for that one.
#ifndef __EMSCRIPTEN__
  if (options.load.threads != 1) return std::launch::async | std::launch::deferred;
#endif
  return std::launch::deferred;
}

}  // namespace

ModelSource::ModelSource(const std::string& path, const TaskOptions& options)
    : name(model_file(path)),
      folder(places_of(name, options.tokenizer)),
      reading_(std::async(when_to_read(options),
                          [this, given = options.tokenizer] { return load_tokenizer(folder, given); })),
      module(Module::load(name, for_inference(options.load))) {}

ModelSource::ModelSource(Module loaded, ModelFiles files)
    : folder(std::move(files)),
      reading_(std::async(std::launch::deferred, [this] { return load_tokenizer(folder); })),
      module(std::move(loaded)) {}

// Models round their vocabulary up, and tokenizers may have added tokens that are never fed to the model.
void require_fitting_tokenizer(const Tokenizer& tokenizer, int64_t vocabulary) {
  constexpr int64_t kMostPadding = 1024;
  const Pipeline& pipeline = pipeline_of(tokenizer);
  if (pipeline.model->vocabulary.size() <= vocabulary && pipeline.size() + kMostPadding >= vocabulary * 7 / 8) return;
  throw Error(
      ErrorCode::InvalidArgument,
      joined("the tokenizer is another model's: it has ", pipeline.size(), " tokens, and this model has ", vocabulary),
      {}, "use the tokenizer that came with the model");
}

TokenId token_named(const Folder& folder, const char* name, const Tokenizer& tokenizer) {
  for (const char* file : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const Json settings = folder.settings(file);
    const Json& token = member(settings, name);
    const std::string text = token.is_object() ? text_of(token, "content") : text_of(settings, name);
    if (!text.empty()) return pipeline_of(tokenizer).find(text);
  }
  return kNoToken;
}

}  // namespace penlight::tasks
