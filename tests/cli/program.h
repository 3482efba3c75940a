#pragma once

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>

#include "helpers.h"

namespace penlight::cli {

using Words = std::vector<std::string>;

struct Outcome {
  int status;  // Negative for a signal.
  std::string out;
  std::string err;
};

/// Runs the real program.
class ProgramTest : public testing::Test {
 protected:
  /// `prepare` runs in the new process, before the program does.
  Outcome start(
      Words words, const std::function<void()>& prepare = [] {}) const {
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    const Scratch logs;
    const std::string out = logs.write("out", "");
    const std::string err = logs.write("err", "");
    const pid_t child = fork();
    if (child == 0) {
      dup2(open(out.c_str(), O_WRONLY), STDOUT_FILENO);
      dup2(open(err.c_str(), O_WRONLY), STDERR_FILENO);
      prepare();
      execv(argv[0], argv.data());
      _exit(127);
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(out), read_file(err)};
  }

  Outcome penlight(
      Words words, const std::function<void()>& prepare = [] {}) const {
    words.insert(words.begin(), PENLIGHT_PROGRAM);
    return start(words, prepare);
  }

  /// Expects success, and returns standard output.
  std::string output(const Words& words) const {
    const Outcome outcome = penlight(words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.err, "");
    return outcome.out;
  }

  /// Expects `status`, and returns standard error.
  std::string complaint(const Words& words, int status = 1) const {
    const Outcome outcome = penlight(words);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, testing::Not(testing::HasSubstr("Sanitizer")));  // Their findings also end in status 1.
    return outcome.err;
  }

  NpzReader saved(Words words) const {
    words.insert(words.end(), {"--save", scratch.path("out.npz")});
    output(words);
    return NpzReader(read_file(scratch.path("out.npz")));
  }

  Scratch scratch;
};

}  // namespace penlight::cli
