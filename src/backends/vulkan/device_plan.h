#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/vulkan/kernels/kernel.h"
#include "plan/plan_cache.h"

namespace penlight::impl::vulkan {

/// How a GPU computes every tape that has one key, meets the guards, and has the same state on the device.
///
/// The arena starts with what a call sends: flags for failures, and the inputs. The nodes' values come after that.
struct DevicePlan {
  struct Place {
    enum class Area : uint8_t { None, Sent, Computed, Constant, State, Log };
    Area area = Area::None;
    VkDeviceSize index = 0;  // Of the byte in its area, or of the constant or the state.
    VkDeviceSize bytes = 0;
  };
  struct Launch {
    Dispatch dispatch;
    VkDeviceSize arguments;  // Their offset among all the plan's.
    std::array<Place, kStorageBindings> buffers;
  };
  /// Steps of one level may run at once.
  struct Step {
    std::vector<Launch> launches;
    int32_t level;
    int32_t origin;
    std::string description;
  };
  /// An Input, a Parameter or a Literal that is sent.
  struct Leaf {
    Primitive primitive;
    Place place;
  };
  /// An input or an output that has memory of its own on the device.
  struct State {
    static constexpr int32_t kNew = -1;
    int32_t input;
    VkDeviceSize bytes;
    VkDeviceSize extra_bytes = 0;  // That its kernel needs behind it.
  };
  struct Output {
    Place place;
    bool is_kept;
  };
  /// A write to an input's own memory.
  struct Write {
    size_t state;
    size_t element_bytes;
    Place log;
  };

  /// Takes a graph that has been laid out, and whose constants are all Folded nodes on the device.
  DevicePlan(Graph& graph, const Tape& tape, const Abilities& abilities);

  bool suits(const Tape& tape) const;
  VkDeviceSize offset_in_arena(const Place& place) const {
    return place.index + (place.area == Place::Area::Computed ? sent_bytes : 0);
  }
  VkDeviceSize arena_bytes() const { return sent_bytes + computed_bytes; }
  /// The flags, and then the outputs that are not kept.
  std::vector<Place> downloads() const;
  /// Where each of those goes on the host, behind what was sent, and then their end.
  std::vector<VkDeviceSize> download_offsets() const;
  /// Writes what a call sends, and returns its size.
  size_t write_sent(const Tape& tape, std::byte* to) const;

  std::vector<Step> steps;
  std::vector<Leaf> leaves;
  std::vector<Place> flags;
  std::vector<Output> outputs;
  std::vector<std::shared_ptr<const Buffer>> constants;
  std::vector<State> states;
  std::vector<Write> writes;
  std::vector<Guard> guards;
  VkDeviceSize argument_bytes = 0;
  VkDeviceSize sent_bytes = 0;
  VkDeviceSize computed_bytes = 0;
  VkDeviceSize log_bytes = 0;
  std::vector<int32_t> kept_outputs;
};

}  // namespace penlight::impl::vulkan
