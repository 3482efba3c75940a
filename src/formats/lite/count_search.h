#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace penlight::impl::lite {

/// Before version 6 a file does not say how many values a call pushes: it is all that the operator took in the release
/// that wrote it. So a count is guessed for each operator, and when the stack then stops making sense, the function is
/// translated again with the latest guess changed.
class CountSearch {
 public:
  /// The count for `op`. `options`, best first and not empty, matter only at its first call.
  size_t choose(const std::string& op, std::vector<size_t> options) {
    for (const Guess& guess : guesses_) {
      if (guess.op == op) return guess.options[guess.chosen];
    }
    guesses_.push_back({op, std::move(options)});
    return guesses_.back().options[0];
  }

  /// Moves on to the next guesses. False if there are none.
  bool advance() {
    while (!guesses_.empty() && ++guesses_.back().chosen == guesses_.back().options.size()) guesses_.pop_back();
    return !guesses_.empty();
  }

 private:
  struct Guess {
    std::string op;
    std::vector<size_t> options;
    size_t chosen = 0;
  };

  std::vector<Guess> guesses_;
};

}  // namespace penlight::impl::lite
