#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace penlight::tasks {

/// A hash table in one array. A tokenizer's hundreds of thousands of entries load several times as fast as into nodes.
template <class Value>
class IntegerMap {
 public:
  const Value* find(uint64_t key) const {
    const Slot& slot = slots_[place_of(key)];
    return slot.key == key ? &slot.value : nullptr;
  }

  Value& operator[](uint64_t key) {
    if (++count_ * 4 > slots_.size() * 3) {
      for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (slot.key != kFree) slots_[place_of(slot.key)] = slot;
      }
    }
    Slot& slot = slots_[place_of(key)];
    if (std::exchange(slot.key, key) == key) --count_;
    return slot.value;
  }

 private:
  static constexpr uint64_t kFree = UINT64_MAX;

  struct Slot {
    uint64_t key = kFree;
    Value value = {};
  };

  size_t place_of(uint64_t key) const {
    const uint64_t mixed = (key ^ key >> 29) * 0x9e3779b97f4a7c15;
    auto place = static_cast<size_t>(mixed >> 32) & (slots_.size() - 1);
    while (slots_[place].key != key && slots_[place].key != kFree) place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  size_t count_ = 0;
};

}  // namespace penlight::tasks
