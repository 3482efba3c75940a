#include "support/console.h"

#include <editline/readline.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <iostream>

#include "support/file.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

std::atomic<const Cancellation*> to_cancel = nullptr;

extern "C" void cancel_on_signal(int /*signal*/) {
  if (const Cancellation* cancellation = to_cancel) cancellation->cancel();
}

}  // namespace

void print_text(std::string_view text) {
  if (isatty(STDOUT_FILENO) == 0) return print(text);
  std::string shown;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\n\t"), text.size());
    shown.append(printable(text.substr(0, end))).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  print(shown);
}

void print_notice(std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(text, '\n')) lines += printable(line) + "\n";
  static_cast<void>(std::fputs(lines.c_str(), stderr));
}

bool is_interactive() { return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0; }

std::optional<std::string> read_line(const char* prompt) {
  if (!is_interactive()) {
    std::string line;
    if (!std::getline(std::cin, line)) return std::nullopt;
    if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    return line;
  }
  // Or libedit would drop all but ASCII.
  // NOLINTBEGIN(concurrency-mt-unsafe): no call runs while a line is read.
  static_cast<void>(std::setlocale(LC_CTYPE, ""));
  if (MB_CUR_MAX == 1) static_cast<void>(std::setlocale(LC_CTYPE, "C.UTF-8"));
  // NOLINTEND(concurrency-mt-unsafe)
  const std::unique_ptr<char, void (*)(void*)> line(readline(prompt), std::free);
  if (!line) return std::nullopt;
  if (*line != '\0') add_history(line.get());
  return line.get();
}

CancelOnInterrupt::CancelOnInterrupt() {
  to_cancel = &cancellation;
  previous_ = std::signal(SIGINT, cancel_on_signal);
}

CancelOnInterrupt::~CancelOnInterrupt() {
  static_cast<void>(std::signal(SIGINT, previous_));
  to_cancel = nullptr;
}

}  // namespace penlight::cli
