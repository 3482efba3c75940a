#include "program/liveness.h"

#include <algorithm>
#include <iterator>

namespace penlight::impl {
namespace {

// Sorted. Few registers are alive at once, however many a function has.
using Registers = std::vector<int32_t>;

bool insert(Registers& set, int32_t index) {
  const auto place = std::ranges::lower_bound(set, index);
  if (place != set.end() && *place == index) return false;
  set.insert(place, index);
  return true;
}

bool erase(Registers& set, int32_t index) {
  const auto place = std::ranges::lower_bound(set, index);
  if (place == set.end() || *place != index) return false;
  set.erase(place);
  return true;
}

bool is_jump(const Instruction& at) { return at.op == OpCode::Jump || at.op == OpCode::JumpIfFalse; }

class Liveness {
 public:
  explicit Liveness(Function& function)
      : function_(function),
        starts_block_(function.code.size() + 1),
        live_in_(function.code.size() + 1),
        releases_(function.code.size() + 1) {
    starts_block_[0] = true;
    for (size_t i = 0; i < function.code.size(); ++i) {
      if (is_jump(function.code[i])) starts_block_[function.code[i].immediate] = starts_block_[i + 1] = true;
    }
  }

  void run() {
    while (sweep()) {
    }
    for (size_t i = 0; i < function_.code.size(); ++i) {
      if (function_.code[i].op != OpCode::JumpIfFalse) continue;
      const size_t target = function_.code[i].immediate;
      release_on_arrival(target, live_in_[i + 1]);
      release_on_arrival(i + 1, live_in_[target]);
    }
    Registers parameters;
    for (int32_t i = 0; i < std::ssize(function_.parameters); ++i) parameters.push_back(i);
    release_on_arrival(0, parameters);
    store_releases();
  }

 private:
  // One pass from the end. Returns whether a loop needs another.
  bool sweep() {
    bool changed = false;
    bool has_loop = false;
    Registers live;
    for (size_t i = function_.code.size(); i-- > 0;) {
      const Instruction& at = function_.code[i];
      if (at.op == OpCode::Jump || at.op == OpCode::Return || at.op == OpCode::Fail) live.clear();
      if (is_jump(at)) {
        has_loop |= static_cast<size_t>(at.immediate) <= i;
        for (const int32_t index : live_in_[at.immediate]) insert(live, index);
      }
      Slot* inputs = function_.slots.data() + at.first_slot;
      // Backwards, so that of two uses in one instruction it is the second that moves.
      for (Slot* slot = inputs + at.input_count + at.output_count; slot != inputs;) {
        --slot;
        const bool is_output = slot >= inputs + at.input_count;
        if (!slot->is_constant) slot->dies = is_output ? !erase(live, slot->index) : insert(live, slot->index);
      }
      if (starts_block_[i] && live_in_[i] != live) {
        live_in_[i] = live;
        changed = true;
      }
    }
    return changed && has_loop;
  }

  void release_on_arrival(size_t target, const Registers& held) {
    Registers unread;
    std::ranges::set_difference(held, live_in_[target], std::back_inserter(unread));
    for (const int32_t index : unread) insert(releases_[target], index);
  }

  void store_releases() {
    std::vector<Slot> slots;
    slots.reserve(function_.slots.size());
    for (size_t i = 0; i < function_.code.size(); ++i) {
      Instruction& at = function_.code[i];
      const auto first = function_.slots.begin() + at.first_slot;
      at.first_slot = static_cast<uint32_t>(slots.size());
      at.release_count = static_cast<uint32_t>(releases_[i].size());
      slots.insert(slots.end(), first, first + at.input_count + at.output_count);
      for (const int32_t index : releases_[i]) slots.push_back({index});
    }
    function_.slots = std::move(slots);
  }

  Function& function_;
  std::vector<bool> starts_block_;
  std::vector<Registers> live_in_;  // Kept only where a block starts.
  std::vector<Registers> releases_;
};

}  // namespace

void mark_last_uses(Function& function) { Liveness(function).run(); }

}  // namespace penlight::impl
