#include "tokenizer/loading.h"

#include <cstdlib>

#include "support/failure.h"
#include "support/files.h"
#include "tokenizer/readers.h"

namespace penlight::tasks {
namespace {

// `read_added` gives the tokens that tokenizer_config.json adds to a file that is not JSON.
std::shared_ptr<const Pipeline> parse_pipeline(std::string_view contents, const std::function<Json()>& read_added) {
  if (contents.starts_with("\xef\xbb\xbf")) contents.remove_prefix(3);
  if (contents.starts_with("version https://git-lfs"))
    throw Error(ErrorCode::InvalidModel, "it is a Git LFS pointer, not the tokenizer itself", {}, "run git lfs pull");
  const size_t start = contents.find_first_not_of(" \t\r\n");
  require_valid(start != std::string_view::npos, "it is empty");
  auto pipeline = std::make_shared<Pipeline>();
  // A SentencePiece model starts with a piece's tag and size, and the tag and size of that piece's text.
  const bool is_protobuf = contents.size() > 3 && contents[0] == '\n' && contents[2] == '\n' &&
                           contents[1] > contents[3] && contents[1] < contents[3] + 10;
  if (!is_protobuf &&
      (contents[start] == '{' || contents.starts_with("\xff\xfe") || contents.starts_with("\xfe\xff"))) {
    read_tokenizer_json(contents, *pipeline);
    return pipeline;
  }
  const Json added = read_added();
  if (is_protobuf) {
    read_sentencepiece(contents, *pipeline);
  } else {
    read_tiktoken(contents, added.is_object(), *pipeline);
  }
  for (const auto& [id, token] : added.items()) {
    Json as_given = token.is_object() ? token : Json::object();
    as_given["normalized"] = false;
    const TokenId number = checked_id(std::strtod(id.c_str(), nullptr));
    const AddedToken* known = pipeline->added.find(number);
    if (known == nullptr || (!known->is_special && flag_of(token, "special", false)))
      add_token(as_given, number, *pipeline);
  }
  return pipeline;
}

Tokenizer tokenizer_from(std::string_view contents, const std::string& name, const Folder& folder) {
  return tokenizer_with(guarded(name, [&] {
    return parse_pipeline(
        contents, [&] { return Json(member(folder.settings("tokenizer_config.json"), "added_tokens_decoder")); });
  }));
}

}  // namespace

Tokenizer load_tokenizer(const Folder& folder, const std::filesystem::path& path) {
  if (!path.empty() && folder_of(path) != path)
    return tokenizer_from(guarded(path.native(), [&] { return read_file(path); }), path, folder);
  const Folder only_given(std::vector{path});
  const Folder& searched = path.empty() ? folder : only_given;
  for (const char* name : {"tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"}) {
    if (const std::optional<std::string> contents = searched.read(name))
      return tokenizer_from(*contents, searched.path_of(name), folder);
  }
  throw Error(ErrorCode::Io, "there is no tokenizer.json or tokenizer.model in " + searched.describe(), {},
              "put the model's tokenizer files there, or say where they are");
}

Tokenizer parse_tokenizer(std::string_view contents) {
  return tokenizer_from(contents, "the tokenizer", Folder(ModelFiles()));
}

}  // namespace penlight::tasks
