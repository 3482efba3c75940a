#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::fuzz {

/// An input is one line, "FIXTURE VARIATION", and then a file. The fixture's recorded calls are made to a model that
/// loads, with arguments that are changed at random unless the variation, a number, is 0.
struct Input {
  static Input parse(std::string_view bytes);
  std::string bytes() const;

  std::string fixture;
  unsigned variation = 0;
  std::string file;
};

struct Target {
  std::string_view name;
  /// Of the fixtures that are its seeds.
  std::vector<std::string> extensions;
  /// In a zip archive, it changes the entries that have one of these in their names. With none, it changes the file.
  std::vector<std::string> entries;
  /// Returns if the file gives results or a proper error. Anything else is a finding.
  void (*run)(const Input& input);

  bool changes(std::string_view entry) const;
};

std::span<const Target> all_targets();
const Target& target_named(std::string_view name);

/// Made from the fixtures.
std::vector<Input> seeds_of(const Target& target);

}  // namespace penlight::fuzz
