#pragma once

#include "flags/values.h"

namespace penlight::cli {

/// chat, generate and tokenize.
void add_text_commands(CLI::App& app, CommandLine& line);
void check_text_request(const CommandLine& line);

}  // namespace penlight::cli
