#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "schema/scalars.h"

namespace penlight::tasks {

/// Follows a text through a grammar, in all the ways that it may fit so far. The grammar must outlive it.
class Recognizer {
 public:
  explicit Recognizer(const Grammar& grammar);

  /// Whether the text can go on with these bytes.
  bool accepts(std::string_view bytes) const;
  /// They must be accepted.
  void add(std::string_view bytes);

  bool may_end() const { return state_.may_end; }
  bool must_end() const { return state_.ways.empty(); }

 private:
  /// A rule to go on with, which has had so many of its parts. The way back out is shared.
  struct Frame {
    const Rule* rule;
    int64_t done;
    std::shared_ptr<const Frame> outer;
    int depth;
  };
  using Stack = std::shared_ptr<const Frame>;
  /// In a literal, a string or a number.
  struct Way {
    const Rule* rule;
    Progress progress;
    Stack then;
  };
  struct State {
    std::vector<Way> ways;
    bool may_end = false;
  };

  static State after(const State& state, char byte);
  /// Adds the ways that start with what comes next on the stack.
  static void resume(Stack stack, State& state);

  State state_;
};

}  // namespace penlight::tasks
