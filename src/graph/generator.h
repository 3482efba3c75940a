#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace penlight::impl {

/// A source of random numbers whose stream is that of PyTorch's CPU generator after `torch.manual_seed`.
class Generator {
 public:
  /// That of the Mersenne twister, in a form that a checkpoint can hold on any platform.
  struct State {
    std::array<uint32_t, 624> words;
    uint32_t used;
    std::optional<double> spare_normal;  // Box and Muller's method gives two at a time.
  };

  explicit Generator(uint64_t value) { seed(value); }

  /// The running module's generator. Drawing is a write to the module's state, which this begins.
  static Generator& for_drawing();

  /// Starts the stream again. As in PyTorch, only the low 32 bits count.
  void seed(uint64_t value);

  uint32_t bits32();
  uint64_t bits64();
  /// In [0, 1).
  float uniform_float();
  void fill_uniform(std::span<float> values);
  double uniform_double();
  /// With mean 0 and variance 1.
  double normal();

  State state{};

 private:
  void twist();
};

}  // namespace penlight::impl
