#include "formats/exported/places.h"

#include <algorithm>

namespace penlight::impl::exported {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Early releases give Python code, such as "getattr(L['self'].stem, '0')", for "stem.0".
std::string path_from_code(std::string_view code) {
  constexpr std::string_view kPunctuation = "()[]'., ";
  std::string path;
  bool is_past_self = false;
  while (!code.empty()) {
    const std::string_view word = code.substr(0, code.find_first_of(kPunctuation));
    code.remove_prefix(std::min(word.size() + 1, code.size()));
    if (is_past_self && !word.empty() && word != "_modules") path.append(path.empty() ? "" : ".").append(word);
    is_past_self = is_past_self || word == "self";
  }
  return path;
}

// The stack is "key,path,class" for each module, from the outermost, with semicolons between them.
std::string innermost_layer(std::string_view stack) {
  const std::string_view entry = stack.substr(stack.rfind(';') + 1);
  const size_t first = entry.find_first_of(",(");
  const size_t last = entry.rfind(',');
  if (last == kNone || first >= last) return {};
  const std::string_view path = entry.substr(first + 1, last - first - 1);
  return path.find("L['self']") != kNone ? path_from_code(path) : std::string(path);
}

bool is_pytorchs(std::string_view file) {
  return file.starts_with("torch/") || file.starts_with("<eval_with_key>") || file.find("-packages/torch/") != kNone ||
         file.find("-packages\\torch\\") != kNone;
}

// Of a Python traceback: the innermost frame outside PyTorch, or else the innermost.
std::string authors_line(std::string_view trace) {
  constexpr std::string_view kFile = "File \"";
  constexpr std::string_view kLine = "\", line ";
  std::string innermost;
  for (size_t start = trace.rfind(kFile); start != kNone; start = trace.rfind(kFile)) {
    const std::string_view frame = trace.substr(start + kFile.size());
    trace = trace.substr(0, start);
    const size_t file_end = frame.find(kLine);
    if (file_end == kNone) continue;
    const std::string_view file = frame.substr(0, file_end);
    const std::string_view rest = frame.substr(file_end + kLine.size());
    std::string_view code = rest.substr(std::min(rest.find('\n'), rest.size()));
    code.remove_prefix(std::min(code.find_first_not_of("\n "), code.size()));
    std::string line = fmt::format("{}:{}{}{}", file, rest.substr(0, rest.find_first_of(",\n")),
                                   code.empty() ? "" : ": ", code.substr(0, code.find('\n')));
    if (!is_pytorchs(file)) return line;
    if (innermost.empty()) innermost = std::move(line);
  }
  return innermost;
}

}  // namespace

uint32_t Places::add(const Json& metadata) {
  Place place;
  if (const Json* stack = metadata.find("nn_module_stack")) place.first = innermost_layer(stack->to_text());
  if (const Json* trace = metadata.find("stack_trace")) place.second = authors_line(trace->to_text());
  return positions_.try_emplace(std::move(place), static_cast<uint32_t>(positions_.size())).first->second;
}

std::vector<std::string> Places::layers() const {
  std::vector<std::string> layers(positions_.size());
  for (const auto& [place, position] : positions_) layers[position] = place.first;
  return layers;
}

std::string Places::describe(uint32_t position) const {
  for (const auto& [place, its_position] : positions_) {
    if (its_position == position) return place.second;
  }
  return {};
}

}  // namespace penlight::impl::exported
