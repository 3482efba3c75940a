#pragma once

#include <string_view>

#include "tokenizer/pipeline.h"

namespace penlight::tasks {

// Each fills an empty pipeline from one kind of file.
void read_tokenizer_json(std::string_view contents, Pipeline& pipeline);
void read_sentencepiece(std::string_view contents, Pipeline& pipeline);
/// `has_added_tokens` says that its special tokens will come from another file.
void read_tiktoken(std::string_view contents, bool has_added_tokens, Pipeline& pipeline);

/// From its description in tokenizer.json or tokenizer_config.json.
void add_token(const Json& description, TokenId id, Pipeline& pipeline);

}  // namespace penlight::tasks
