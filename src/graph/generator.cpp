#include "graph/generator.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "graph/recorder.h"

namespace penlight::impl {

Generator& Generator::for_drawing() {
  Recorder& recorder = Recorder::current();
  if (recorder.lent_generator != nullptr) return *recorder.lent_generator;
  if (recorder.generator == nullptr) fail(ErrorCode::Unsupported, "random numbers can be drawn only during a call");
  recorder.begin_draw();
  return *recorder.generator;
}

void Generator::seed(uint64_t value) {
  state = {{static_cast<uint32_t>(value)}, static_cast<uint32_t>(state.words.size()), {}};
  for (uint32_t i = 1; i < state.words.size(); ++i) {
    state.words[i] = 1812433253 * (state.words[i - 1] ^ state.words[i - 1] >> 30) + i;
  }
}

uint32_t Generator::bits32() {
  auto& words = state.words;
  if (state.used >= words.size()) {
    for (size_t i = 0; i < words.size(); ++i) {
      const auto after = [&](size_t step) {
        return words[i + step < words.size() ? i + step : i + step - words.size()];
      };
      const uint32_t joined = (words[i] & 0x80000000) | (after(1) & 0x7fffffff);
      words[i] = after(397) ^ joined >> 1 ^ (joined & 1) * 0x9908b0df;
    }
    state.used = 0;
  }
  uint32_t bits = words[state.used++];
  bits ^= bits >> 11;
  bits ^= bits << 7 & 0x9d2c5680;
  bits ^= bits << 15 & 0xefc60000;
  return bits ^ bits >> 18;
}

uint64_t Generator::bits64() {
  const uint64_t high = bits32();
  return high << 32 | bits32();
}

float Generator::uniform_float() { return static_cast<float>(bits32() & 0xffffff) * 0x1p-24F; }

double Generator::uniform_double() { return static_cast<double>(bits64() & ((uint64_t{1} << 53) - 1)) * 0x1p-53; }

double Generator::normal() {
  if (state.spare_normal) return *std::exchange(state.spare_normal, std::nullopt);
  const double angle = 2 * std::numbers::pi * uniform_double();
  const double radius = std::sqrt(-2 * std::log1p(-uniform_double()));
  state.spare_normal = radius * std::sin(angle);
  return radius * std::cos(angle);
}

}  // namespace penlight::impl
