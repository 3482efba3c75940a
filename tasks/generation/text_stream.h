#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tokenizer/pipeline.h"

namespace penlight::tasks {

/// Turns tokens into text as they come. It holds back the start of a character, and what may be the start of a stop
/// string.
class TextStream {
 public:
  /// `context` is the token before the first, if the text goes on from it. The others must outlive the stream.
  TextStream(const Pipeline& tokenizer, TokenId context, const std::vector<std::string>& stop_strings,
             const std::function<void(std::string_view)>& on_text);

  /// Returns whether a stop string has come, which ends the text.
  bool add(TokenId id);
  /// Gives what was held back, and returns all the text.
  std::string finish();

 private:
  bool add_text(std::string_view more);
  void release(size_t end);

  const Pipeline& tokenizer_;
  const std::vector<std::string>& stop_strings_;
  const std::function<void(std::string_view)>& on_text_;
  TokenId previous_;
  std::string unfinished_;
  std::string text_;
  size_t released_ = 0;
};

}  // namespace penlight::tasks
