#include <algorithm>
#include <csignal>
#include <new>
#include <string>

#include "flags/command_line.h"
#include "support/console.h"
#include "support/file.h"

namespace penlight::cli {
namespace {

constexpr int kBadModelOrInput = 1;
constexpr int kBadUsage = 2;
constexpr int kSignalled = 128;

void complain(std::string_view message) { print_notice(std::string("penlight: ").append(message)); }

int exit_status(int count, char** words) {
  try {
    const CommandLine line = parse_command_line({words + std::min(count, 1), words + count});
    if (line.command == nullptr) {
      print(line.text);
    } else {
      line.command(line.request);
    }
    return 0;
  } catch (const UsageError& error) {
    complain(std::string(error.what()) + "\nSee penlight --help, or penlight COMMAND --help.");
    return kBadUsage;
  } catch (const Interrupted& stop) {
    return kSignalled + stop.signal;
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  return kBadModelOrInput;
}

}  // namespace
}  // namespace penlight::cli

int main(int count, char** words) {
  // A closed pipe and a limit on file size then fail the write, which is handled, and do not end the process.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  return penlight::cli::exit_status(count, words);
}
