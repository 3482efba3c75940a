// How a recorder computes its tape, and what it leaves of the state if that fails.

#include <algorithm>

#include "graph/observer.h"
#include "graph/recorder.h"

namespace penlight::impl {
namespace {

// Counters and positions steer the program, so fetching them later would cost a wait of their own.
bool is_likely_read(const Storage& storage) { return storage.numel() <= (is_floating(storage.dtype()) ? 1 : 32); }

}  // namespace

void Recorder::flush(int32_t checked_end, Reader reader) {
  try {
    std::vector<int32_t>& outputs = scratch_nodes_;
    outputs.clear();
    for (int32_t node = 0; node < std::ssize(owners_); ++node) {
      if (owners_[node] != nullptr) outputs.push_back(node);
    }
    if (!fallibles_.empty() && fallibles_.front() < checked_end) add_unread_fallibles(outputs, checked_end);
    compute(outputs, has_changes() ? &journal_ : nullptr, reader);
  } catch (const Error& error) {
    journal_.roll_back();
    try {
      if (has_changes() && !is_all_or_nothing && error.code() == ErrorCode::InvalidArgument)
        keep_changes_before_failure();
    } catch (...) {
      discard();
      throw;
    }
    discard();
    throw;
  } catch (...) {
    journal_.roll_back();
    discard();
    throw;
  }
  journal_.clear();
  clear_tape();
}

void Recorder::add_unread_fallibles(std::vector<int32_t>& outputs, int32_t checked_end) const {
  std::vector<bool> is_needed(tape_.size());
  for (const int32_t node : outputs) is_needed[node] = true;
  for (int32_t node = tape_.size() - 1; node >= fallibles_.front(); --node) {
    if (!is_needed[node] && node < checked_end && std::ranges::binary_search(fallibles_, node)) {
      outputs.insert(std::ranges::lower_bound(outputs, node), node);
      is_needed[node] = true;
    }
    if (is_needed[node]) tape_.for_each_source(node, [&](int32_t source) { is_needed[source] = true; });
  }
}

void Recorder::compute(std::span<const int32_t> outputs, Journal* journal, Reader reader) {
  if (outputs.empty()) return;
  tape_.finish(outputs);
  for (const int32_t node : outputs) {
    const Storage* owner = owners_[node];
    if (owner != nullptr && (owner->is_state() || reader == Reader::Tape) && !is_likely_read(*owner))
      tape_.keep_on_device(node);
  }
  std::vector<Buffer> results = evaluator_.evaluate(tape_, journal);
  if (observer != nullptr) {
    std::vector<Storage*> storages(outputs.size());
    std::ranges::transform(outputs, storages.begin(), [&](int32_t node) { return owners_[node]; });
    observer->evaluated(tape_, storages);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (Storage* owner = owners_[outputs[i]]) owner->buffer_ = std::move(results[i]);
  }
}

// A plan fuses and reorders, so it can't stop where PyTorch would. With the inputs as they were, this searches for the
// first node that fails, computes the state as it was when that was recorded, and throws that node's error.
void Recorder::keep_changes_before_failure() {
  note_untraceable();
  tape_.keep_inputs();
  std::optional<Error> first_error;
  size_t passing = 0;
  for (size_t failing = fallibles_.size() + 1; failing - passing > 1;) {
    const size_t count = (passing + failing) / 2;
    tape_.finish(std::span(fallibles_).first(count));
    try {
      evaluator_.evaluate(tape_, nullptr);
      passing = count;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidArgument) throw;
      first_error = error;
      failing = count;
    }
  }
  if (!first_error) return;

  const int32_t failed = fallibles_[passing];
  undo_changes_after(failed);
  std::vector<int32_t> outputs;
  for (int32_t node = 0; node < failed; ++node) {
    if (owners_[node] != nullptr) outputs.push_back(node);
  }
  compute(outputs, nullptr, Reader::Host);
  clear_tape();
  throw Error(*first_error);
}

void Recorder::undo_changes_after(int32_t position) noexcept {
  for (; !changes_.empty() && changes_.back().position > position; changes_.pop_back()) {
    const Change& change = changes_.back();
    if (change.storage == nullptr) {
      change.undo();
    } else if (change.previous_node >= 0) {
      assign(*change.storage, change.previous_node);
    } else {
      forget(*change.storage);
    }
  }
}

}  // namespace penlight::impl
