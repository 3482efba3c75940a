#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "commands/commands.h"

namespace penlight::cli {

/// The command line itself is wrong. The exit status will be 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct CommandLine {
  /// Null if all that is wanted is `text`, as for `--help`.
  void (*command)(const Request&) = nullptr;
  Request request;
  std::string text;
};

/// `words` are those after the program's name.
CommandLine parse_command_line(std::vector<std::string> words);

}  // namespace penlight::cli
