#include "graph/generator.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "graph/recorder.h"

namespace penlight::impl {

Generator& Generator::for_drawing() {
  Recorder& recorder = Recorder::current();
  if (recorder.generator == nullptr) fail(ErrorCode::Unsupported, "random numbers can be drawn only during a call");
  recorder.begin_state_write();
  return *recorder.generator;
}

void Generator::seed(uint64_t value) {
  engine_.seed(static_cast<uint32_t>(value));
  spare_normal_.reset();
}

uint64_t Generator::bits64() {
  const uint64_t high = bits32();
  return high << 32 | bits32();
}

float Generator::uniform_float() { return static_cast<float>(bits32() & 0xffffff) * 0x1p-24F; }

double Generator::uniform_double() { return static_cast<double>(bits64() & ((uint64_t{1} << 53) - 1)) * 0x1p-53; }

double Generator::normal() {
  if (spare_normal_) return *std::exchange(spare_normal_, std::nullopt);
  const double angle = 2 * std::numbers::pi * uniform_double();
  const double radius = std::sqrt(-2 * std::log1p(-uniform_double()));
  spare_normal_ = radius * std::sin(angle);
  return radius * std::cos(angle);
}

}  // namespace penlight::impl
