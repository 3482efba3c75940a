#include "schema/recognizer.h"

#include <algorithm>

#include "support/failure.h"

namespace penlight::tasks {

Recognizer::Recognizer(const Grammar& grammar) {
  resume(std::make_shared<Frame>(Frame{&grammar.root(), 0, nullptr, 0}), state_);
}

void Recognizer::resume(Stack stack, State& state) {
  constexpr int kDeepest = 2000;
  constexpr size_t kMostWays = 200'000;
  const auto pushed = [](const Rule* rule, int64_t done, Stack outer) {
    const int depth = outer ? outer->depth + 1 : 0;
    require(depth < kDeepest, "the JSON is nested too deep, or its schema starts with itself");
    return std::make_shared<const Frame>(Frame{rule, done, std::move(outer), depth});
  };
  std::vector<Stack> waiting = {std::move(stack)};
  for (size_t steps = 0; !waiting.empty(); ++steps) {
    require(steps + state.ways.size() < kMostWays, "the JSON fits its schema in too many ways at once");
    const Stack top = std::move(waiting.back());
    waiting.pop_back();
    state.may_end |= !top;
    if (!top) continue;
    const auto& [rule, done, outer, depth] = *top;
    if (rule->kind == Rule::Kind::Choice) {
      for (const Rule* part : rule->parts) waiting.push_back(pushed(part, 0, outer));
    } else if (rule->kind == Rule::Kind::Repeat) {
      if (done >= rule->least) waiting.push_back(outer);
      if (done < rule->most) waiting.push_back(pushed(rule->parts[0], 0, pushed(rule, done + 1, outer)));
    } else if (rule->kind != Rule::Kind::Sequence) {
      state.ways.push_back({rule, {}, outer});
    } else if (rule->parts.empty()) {
      waiting.push_back(outer);
    } else {
      waiting.push_back(
          pushed(rule->parts[done], 0, done + 1 == std::ssize(rule->parts) ? outer : pushed(rule, done + 1, outer)));
    }
  }
}

Recognizer::State Recognizer::after(const State& state, char byte) {
  State next;
  for (const Way& way : state.ways) {
    Progress progress = way.progress;
    const Outcome outcome = advance(*way.rule, progress, byte);
    if (outcome == Outcome::GoesOn || outcome == Outcome::MayEnd)
      next.ways.push_back({way.rule, std::move(progress), way.then});
    if (outcome == Outcome::MayEnd || outcome == Outcome::Ends) resume(way.then, next);
  }
  return next;
}

bool Recognizer::accepts(std::string_view bytes) const {
  if (bytes.empty()) return false;
  State state = after(state_, bytes[0]);
  for (size_t i = 1; i < bytes.size() && (state.may_end || !state.ways.empty()); ++i) state = after(state, bytes[i]);
  return state.may_end || !state.ways.empty();
}

void Recognizer::add(std::string_view bytes) {
  for (const char byte : bytes) state_ = after(state_, byte);
}

}  // namespace penlight::tasks
