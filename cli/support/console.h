#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "penlight/cancellation.h"

namespace penlight::cli {

/// Writes a model's text to standard output. On a terminal, control characters are shown and not obeyed.
void print_text(std::string_view text);

/// Writes to standard error. A message may quote a file, so only its line breaks reach the terminal as control
/// characters.
void print_notice(std::string_view text);

bool is_interactive();

/// One line of standard input, or none at its end. On a terminal it can be edited, and earlier ones recalled.
std::optional<std::string> read_line(const char* prompt);

/// While it lives, Ctrl-C cancels and does not end the process.
class CancelOnInterrupt {
 public:
  CancelOnInterrupt();
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;
  CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;
  ~CancelOnInterrupt();

  const Cancellation cancellation;

 private:
  void (*previous_)(int);
};

}  // namespace penlight::cli
