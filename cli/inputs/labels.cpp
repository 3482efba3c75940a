#include "inputs/labels.h"

#include "support/failure.h"
#include "support/text.h"

namespace penlight::cli {

std::vector<std::string> parse_labels(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  std::vector<std::string> labels;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) labels.emplace_back(trim(line));
  }
  require(!labels.empty(), "the file has no labels; it needs one on each line");
  return labels;
}

}  // namespace penlight::cli
