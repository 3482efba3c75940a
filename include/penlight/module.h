#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "penlight/cancellation.h"
#include "penlight/export.h"
#include "penlight/limits.h"
#include "penlight/quantize.h"
#include "penlight/value.h"

namespace penlight {

enum class Device {
  Cpu,
  Vulkan,  ///< It is an error if there is none, or if it fails.
  Auto,    ///< A GPU once it has proved right and faster, and the CPU until then or once it fails.
};

// Later releases may add members at the end of the structs below, so set and read them by name.

struct LoadOptions {
  /// The threads that one call may use, the caller's included. 0 means the cores that the process may run on,
  /// without the slow ones of a processor that mixes kinds.
  int threads = 0;
  Device device = Device::Cpu;
  /// The most memory to spend on larger, faster forms of the weights, beyond the weights' own size.
  std::size_t extra_weight_bytes = std::size_t{40} << 20;
  /// The paths of the `.ptd` files that hold an ExecuTorch program's weights, if it keeps them outside.
  std::vector<std::string> data_files = {};
  /// Loads a model even if none of its methods can run, so that `info()` can tell why.
  bool allow_unrunnable = false;
  /// Hands over a result that is channels-last in PyTorch in that order, with its strides, instead of contiguous.
  bool keep_channels_last = false;
  /// On a GPU, keeps the weights of convolutions, products and LSTMs as float16. That halves their memory, and rounds
  /// them to three digits. Arithmetic stays in float32.
  bool float16_weights = false;
  /// From `Module::pipeline_cache` in an earlier run. One that is damaged or out of date is ignored.
  std::vector<std::byte> pipeline_cache = {};
  Limits limits = {};
  /// Compares the weights with their checksums, in the formats that have them. That reads the whole file once.
  bool verify_checksums = true;
  /// Puts the model in eval mode as it loads. Otherwise it is in the mode that it was saved in, as in PyTorch.
  bool eval = false;
  /// The methods of a `.pte` take the leaves of their tuples, lists and dicts one by one, as in ExecuTorch.
  bool flat_arguments = false;
  /// Maps the model's own files, and not private copies of them. That spares a large model the time and the storage,
  /// but the files must not change while the module lives.
  bool map_files = false;
  /// Makes the model smaller and faster, and changes its results a little.
  Quantize quantize = Quantize::None;
  /// Multiplies 16-bit floats in convolutions and products, where the hardware can. That is faster. A GPU or an Arm CPU
  /// uses float16, which keeps about three digits and overflows above 65,504, and an x86 CPU bfloat16, which keeps two.
  /// On a GPU it implies `float16_weights`.
  bool float16_arithmetic = false;
};

struct CallOptions {
  std::optional<Cancellation> cancellation = {};
  /// Once it has passed, the call stops as if it had been cancelled.
  std::optional<std::chrono::steady_clock::time_point> deadline = {};
  /// Gives only the last row of each tensor in the result, as `[..., -1:, :]` does, and skips the work that only the
  /// other rows need. That is all that the next token takes of a language model's logits.
  bool last_row_only = false;
  /// The index of a tensor argument that is likely the same as in the call before, as an encoder's result is for its
  /// decoder. If its contents are, the work that depends on it alone is not done again.
  std::optional<std::size_t> steady_argument = {};
};

struct ParameterInfo {
  std::string name;
  std::string type;           ///< As Python spells it, such as "Optional[Tensor]".
  std::string default_value;  ///< As Python spells it. Empty if the argument must be given.
  /// Of a tensor, where the file says: .pt2 and .pte files do. A size that the file leaves open is -1.
  std::optional<DType> dtype = {};
  std::optional<Shape> shape = {};
  /// All that such a file says, for people, such as "{'image': float32[?,3,224,224], 'steps': 4}". Otherwise empty.
  std::string declared = {};
  /// The most that `shape` may be. A size without a bound is -1.
  std::optional<Shape> largest_shape = {};
};

/// Something that a method's code needs and this build lacks, such as an operator.
struct Obstacle {
  std::string cause;
  std::string hint;
  std::vector<std::string> layers;  ///< Those that need it. An empty name is the root module.
  /// Whether every call meets it. Otherwise it lies on a branch that depends on the arguments.
  bool is_certain = false;
};

struct MethodInfo {
  std::string name;
  std::vector<ParameterInfo> parameters;
  std::string result_type;
  std::vector<Obstacle> obstacles;
  /// Whether it takes nothing and only returns a stored value, as ExecuTorch's constant methods do.
  bool is_constant = false;

  /// Whether no call can finish, because every call meets one of the obstacles.
  PENLIGHT_API bool is_blocked() const noexcept;
};

struct OperatorInfo {
  std::string name;  ///< Such as "aten::conv2d".
  bool supported = false;
};

/// A tensor of the root module's that is no parameter, such as a decoder's cache.
struct BufferInfo {
  std::string name;
  DType dtype = DType::Float32;
  Shape shape;
};

struct ModelInfo {
  std::string format;  ///< For people, such as "TorchScript, version 3".
  std::vector<MethodInfo> methods;
  /// Every operator in the methods' code, in branches that never run too, sorted by name.
  std::vector<OperatorInfo> operators;
  std::uint64_t weight_bytes = 0;
  /// What the author saved with `_extra_files`, by name.
  std::map<std::string, std::string> extra_files;
  /// What is likely a mistake of the author's, such as saving in training mode.
  std::vector<std::string> warnings;
  std::vector<BufferInfo> buffers = {};
};

/// One kernel of a profiled call.
struct KernelTime {
  std::string layer;   ///< Such as "features.0.0". Empty for the root module's own code.
  std::string kernel;  ///< What ran, with what was fused into it, such as "conv+bias+clamp".
  double milliseconds = 0;
  Device device = Device::Cpu;
  /// Why it ran on the CPU although the module has a GPU.
  std::string fallback_reason = {};
  /// Why it took a path without SIMD, if it did.
  std::string slow_path = {};
};

/// How calls have been served so far.
struct RunStatistics {
  /// This session's calls that a trace made, without running the model's code.
  std::uint64_t traced_calls = 0;
  /// On the CPU, for all sessions. A number that keeps growing means that the shapes keep changing.
  std::uint64_t plans_made = 0;
};

/// Which device a module is on now, and what it has done there since it was loaded.
struct DeviceStatus {
  Device device = Device::Cpu;  ///< Never `Auto`.
  std::string name;             ///< Of the GPU.
  std::string reason;           ///< Why `Device::Auto` is on the CPU.
  std::uint64_t submits = 0;
  std::uint64_t waits = 0;
  std::uint64_t allocations = 0;  ///< Of Vulkan objects and memory.
  /// Primitives that ran on the CPU between the GPU's.
  std::uint64_t cpu_fallback_nodes = 0;
  std::uint64_t dispatches = 0;
  std::uint64_t barriers = 0;
  std::uint64_t transferred_bytes = 0;  ///< To the GPU and from it.
};

/// The first primitive whose result on the GPU is not the CPU's.
struct DeviceMismatch {
  std::string layer;
  std::string op;         ///< Such as "aten::conv2d".
  std::string primitive;  ///< Such as "conv".
  /// The largest difference, over the largest magnitude of the CPU's result. It is infinite if only one has a NaN.
  double error = 0;
};

/// A loaded model, with one session of its state. Copies of a Module are handles to the same session.
///
/// Any number of threads may call it at once; calls that change the session's state take turns. Every failure is a
/// `penlight::Error`, after which the module is still usable.
class PENLIGHT_API Module {
 public:
  /// The file may be changed or deleted on return. The format is told from the content.
  static Module load(const std::string& path, const LoadOptions& options = {});
  /// Copies `bytes`, which may have any alignment and may be freed on return.
  static Module load_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {});
  /// Maps `size` bytes at `offset` of an open file, such as an Android asset. The descriptor may be closed on return.
  static Module load_descriptor(int descriptor, std::uint64_t offset, std::uint64_t size,
                                const LoadOptions& options = {});

  /// A further session, with the state that the file has. It shares the weights, the plans, the threads and the limits,
  /// and runs at the same time as the others. The model is freed with the last of its sessions.
  Module new_session() const;
  /// The same with a copy of this session's state, modes, trained weights and random numbers, as they are now.
  Module fork() const;
  /// Gives this session the file's state and modes again. Its random numbers go on.
  void reset() const;

  /// Trailing arguments that have defaults may be left out.
  Value forward(const std::vector<Value>& arguments, const CallOptions& options = {}) const;
  Value call(std::string_view method, const std::vector<Value>& arguments, const CallOptions& options = {}) const;

  /// Makes the call, and returns the kernels that it ran, in order, in place of its result.
  std::vector<KernelTime> profile(std::string_view method, const std::vector<Value>& arguments) const;

  RunStatistics statistics() const;

  const ModelInfo& info() const noexcept;
  /// Arguments that fit what a .pt2 or .pte file declares for a method, with tensors of zeros. None for other files.
  std::optional<std::vector<Value>> example_arguments(std::string_view method) const;
  /// The threads that one call may use.
  int threads() const noexcept;

  DeviceStatus device_status() const;
  /// Makes the call on the CPU, and computes everything on the GPU as well. It is an error if there is no GPU.
  std::optional<DeviceMismatch> check_device(std::string_view method, const std::vector<Value>& arguments,
                                             double tolerance = 1e-3) const;
  /// The shaders that the driver has compiled so far, for the app to store. It is empty on the CPU.
  std::vector<std::byte> pipeline_cache() const;

  /// PyTorch's switch for dropout and running statistics. A traced, frozen or exported model has its mode built in, and
  /// stays as it is.
  void train(bool mode = true) const;
  void eval() const { train(false); }
  bool is_training() const;

  /// Restarts the module's random numbers, as `torch.manual_seed` does. Until then they start from a random seed.
  void seed(std::uint64_t value) const;

  /// Frees the CPU's plans, packed weights and working memory, for when the system runs short. The next call makes them
  /// again, and gives the same results. Calls in progress keep what they use.
  void release_memory() const;

 private:
  friend class Trainer;
  class State;

  explicit Module(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace penlight
