#include "penlight/tasks/tokenizer.h"

#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/loading.h"
#include "tokenizer/pipeline.h"

namespace penlight {

const tasks::Pipeline& tasks::pipeline_of(const Tokenizer& tokenizer) { return *tokenizer.pipeline_; }

Tokenizer tasks::tokenizer_with(std::shared_ptr<const Pipeline> pipeline) { return Tokenizer(std::move(pipeline)); }

Tokenizer Tokenizer::load(const std::string& path) {
  return tasks::load_tokenizer(tasks::Folder(std::vector<std::filesystem::path>{path}), path);
}

Tokenizer Tokenizer::load_bytes(std::string_view contents) { return tasks::parse_tokenizer(contents); }

std::vector<TokenId> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  return tasks::guarded({}, [&] {
    std::vector<TokenId> ids = options.parse_special_tokens
                                   ? pipeline_->encode(text)
                                   : pipeline_->encode_guarded(tasks::MarkedText(std::string(text), true), {});
    pipeline_->finish(ids, options);
    return ids;
  });
}

std::string Tokenizer::decode(std::span<const TokenId> ids, bool skip_special_tokens) const {
  return tasks::guarded({}, [&] { return tasks::repaired_utf8(pipeline_->decode(ids, skip_special_tokens)); });
}

std::optional<TokenId> Tokenizer::token_id(std::string_view token) const {
  const TokenId id = pipeline_->find(token);
  return id == tasks::kNoToken ? std::nullopt : std::optional(id);
}

std::size_t Tokenizer::size() const { return pipeline_->size(); }

}  // namespace penlight
