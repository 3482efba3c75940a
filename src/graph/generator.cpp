#include "graph/generator.h"

#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "graph/recorder.h"

namespace penlight::impl {
namespace {

using FourWords = uint32_t __attribute__((vector_size(16)));

FourWords four_at(const uint32_t* words) {
  FourWords four;
  std::memcpy(&four, words, sizeof(four));
  return four;
}

template <class Words>
Words tempered(Words bits) {
  bits ^= bits >> 11;
  bits ^= bits << 7 & 0x9d2c5680;
  bits ^= bits << 15 & 0xefc60000;
  return bits ^ bits >> 18;
}

}  // namespace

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

void Generator::twist() {
  constexpr size_t kWords = 624;
  constexpr size_t kFar = 397;
  const auto next = [](auto word, auto after, auto far) {
    const auto joined = (word & 0x80000000) | (after & 0x7fffffff);
    return far ^ joined >> 1 ^ ((0 - (joined & 1)) & 0x9908b0df);
  };
  uint32_t* words = state.words.data();
  for (size_t i = 0; i < kWords;) {
    const size_t far = i + kFar < kWords ? i + kFar : i + kFar - kWords;
    if (far + 4 <= kWords && i + 5 <= kWords) {
      const FourWords four = next(four_at(words + i), four_at(words + i + 1), four_at(words + far));
      std::memcpy(words + i, &four, sizeof(four));
      i += 4;
    } else {
      words[i] = next(words[i], words[(i + 1) % kWords], words[far]);
      ++i;
    }
  }
  state.used = 0;
}

uint32_t Generator::bits32() {
  if (state.used >= state.words.size()) twist();
  return tempered(state.words[state.used++]);
}

void Generator::fill_uniform(std::span<float> values) {
  using FourIntegers = int32_t __attribute__((vector_size(16)));
  using FourFloats = float __attribute__((vector_size(16)));
  for (size_t i = 0; i < values.size();) {
    if (i + 4 > values.size() || state.used + 4 > state.words.size()) {
      values[i++] = uniform_float();
      continue;
    }
    const auto bits = __builtin_convertvector(tempered(four_at(&state.words[state.used])) & 0xffffff, FourIntegers);
    const FourFloats four = __builtin_convertvector(bits, FourFloats) * 0x1p-24F;
    std::memcpy(&values[i], &four, sizeof(four));
    state.used += 4;
    i += 4;
  }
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
