#pragma once

#include <map>

#include "backends/vulkan/memory/channel.h"
#include "core/charge.h"

namespace penlight::impl::vulkan {

/// A constant or a piece of state in the device's memory. It keeps the device open.
class Resident final : public DeviceMemory {
 public:
  Resident(std::shared_ptr<Channel> channel, std::shared_ptr<Range> range, size_t bytes)
      : channel_(std::move(channel)), range_(std::move(range)), bytes_(bytes) {}

  static const Resident& of(const Buffer& buffer) { return static_cast<const Resident&>(*buffer.device_memory()); }

  const Buffer& on_host() const override;
  /// Throws if its contents have been lost.
  const std::shared_ptr<Range>& range() const;

  // The channel's mutex must be held for these.
  void note_write() const { copy_ = {}; }
  void note_loss() const { is_lost_ = true; }

  /// Whether it is float16 and has an infinity.
  bool has_infinite_half = false;
  /// State counts against its module's memory as it would on the host.
  Charge charge;

 private:
  std::shared_ptr<Channel> channel_;
  std::shared_ptr<Range> range_;
  size_t bytes_;
  mutable Buffer copy_;
  mutable bool is_lost_ = false;
};

/// Room for state. It hands out the same ranges in the same order once they are free again, so that a step which
/// replaces its state goes back and forth between two sets of them, and two recordings serve every step.
class StatePool {
 public:
  explicit StatePool(Heap& heap) : heap_(heap) {}

  std::shared_ptr<Range> take(size_t bytes);
  /// After each run. It frees what has long gone unused.
  void age();
  void clear() { by_size_.clear(); }

 private:
  struct Entry {
    std::shared_ptr<Range> range;
    uint64_t last_use;
  };

  Heap& heap_;
  std::map<size_t, std::vector<Entry>> by_size_;
  uint64_t runs_ = 0;
};

}  // namespace penlight::impl::vulkan
