#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "penlight/module.h"
#include "penlight/tasks/tokenizer.h"

namespace penlight::tasks {

/// How one method of a decoder is called. Exporters differ in that, so it is told from what the file declares.
class Signature {
 public:
  Signature(const Module& module, std::string name);

  /// For tokens that start at `position`.
  std::vector<Value> arguments(std::span<const TokenId> tokens, int64_t position) const;

  /// Without positions a model has no cache, and takes all the tokens each time.
  bool takes_positions() const { return positions_.has_value(); }

  std::string method;
  /// The most tokens in one call, if there is a bound.
  std::optional<int64_t> most_tokens;
  /// Whether each call takes just that many.
  bool is_static = false;

 private:
  std::vector<Value> examples_;
  std::optional<size_t> tokens_;
  std::optional<size_t> positions_;
  std::optional<size_t> mask_;
  /// Otherwise it takes only the first token's.
  bool takes_every_position_ = true;
};

}  // namespace penlight::tasks
