// Prints docs/reference/operators.md from the registry. `make operators` runs it, and a test fails if that page is out
// of date.
#include <algorithm>
#include <iostream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/all_operators.h"

namespace penlight::impl {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

<!-- Written by `make operators` from the registry. Change tools/list_operators.cpp, not this page. -->

Every build has these {} operators, in {} overloads, unless it is [selective](../size.md).
This tells whether a model needs any other:

```sh
penlight check model.pt
```

An app can [add its own](../guides/custom-operators.md).
[semantics.md](semantics.md) lists where results can differ from PyTorch's.

A name without a namespace is in `aten`. Overloads follow in brackets, with `·` for the one that has no name.
)";

constexpr size_t kWidth = 120;

using Overloads = std::map<std::string, std::vector<std::string>>;

std::string title_of(std::string family) {
  family.erase(0, std::string_view("add_").size());
  std::ranges::replace(family, '_', ' ');
  family[0] = static_cast<char>(std::toupper(family[0]));
  return family;
}

std::string entry_for(std::string_view name, const std::vector<std::string>& overloads) {
  std::string entry = fmt::format("`{}`", name.starts_with("aten::") ? name.substr(6) : name);
  if (overloads == std::vector<std::string>{""}) return entry;
  std::string_view separator = " (";
  for (const std::string& overload : overloads) {
    entry += fmt::format("{}{}", std::exchange(separator, ", "), overload.empty() ? "·" : overload);
  }
  return entry + ")";
}

void print_family(const std::string& title, const Overloads& operators) {
  std::cout << "\n## " << title << "\n\n";
  std::string line;
  for (const auto& [name, overloads] : operators) {
    const std::string entry = entry_for(name, overloads);
    if (!line.empty() && line.size() + entry.size() + 3 > kWidth) std::cout << std::exchange(line, "") << ",\n";
    line += (line.empty() ? "" : ", ") + entry;
  }
  std::cout << line << '\n';
}

void print_page() {
  std::map<std::string, Overloads> families;
  std::set<std::string> names;
  for (const Operator& op : all_operators().all()) {
    families[title_of(op.origin().family)][op.schema().name].push_back(op.schema().overload);
    names.insert(op.schema().name);
  }
  std::cout << fmt::format(kIntroduction, names.size(), all_operators().all().size());
  for (const auto& [title, operators] : families) print_family(title, operators);
}

}  // namespace
}  // namespace penlight::impl

int main() {
  try {
    penlight::impl::print_page();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
