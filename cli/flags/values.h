#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "flags/command_line.h"
#include "support/text.h"

// The kinds of value that flags take, and the flags that several commands have.

namespace penlight::cli {

constexpr int64_t kMaxCount = 100'000'000;

std::optional<int64_t> whole_number(std::string_view text, int64_t lowest, int64_t highest);
int64_t parse_count(std::string_view flag, const std::string& text, int64_t lowest, int64_t highest);
std::vector<double> parse_numbers(std::string_view flag, const std::string& text);
double parse_amount(std::string_view flag, const std::string& text);

/// `names` are in the order of the enum.
template <class Enum>
Enum parse_choice(std::string_view flag, const std::string& text, const std::vector<std::string>& names) {
  const auto found = std::ranges::find(names, text);
  if (found == names.end())
    throw UsageError(fmt::format("{} takes one of {}, got {}", flag, join(names), excerpt(text)));
  return static_cast<Enum>(found - names.begin());
}

CLI::Option* add_text(CLI::App& command, const char* flag, const char* value_name, const char* help,
                      const std::function<void(const std::string&)>& take);
CLI::Option* add_path(CLI::App& command, const char* flag, const char* help, std::string& path);

void add_load_options(CLI::App& command, Request& request);
void add_device_options(CLI::App& command, Request& request);

}  // namespace penlight::cli
