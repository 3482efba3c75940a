#include "speech/loudness.h"

#include <algorithm>
#include <cmath>

#include "speech/log_mel.h"

namespace penlight::tasks {
namespace {

constexpr int64_t kTenthOfSecond = LogMel::kSampleRate / 10;

double variance(std::span<const float> samples, int64_t first, int64_t count) {
  count = std::min<int64_t>(count, std::ssize(samples) - first);
  double sum = 0;
  double squares = 0;
  for (const double sample : samples.subspan(static_cast<size_t>(first), static_cast<size_t>(count))) {
    sum += sample;
    squares += sample * sample;
  }
  const double mean = sum / static_cast<double>(count);
  return squares / static_cast<double>(count) - mean * mean;
}

bool stays_below(std::span<const float> samples, double power) {
  constexpr int64_t kFrame = kTenthOfSecond / 5;
  for (int64_t first = 0; first < std::ssize(samples); first += kFrame) {
    if (variance(samples, first, kFrame) > power) return false;
  }
  return true;
}

}  // namespace

bool is_silent(std::span<const float> samples) { return stays_below(samples, 1e-6); }

bool is_faint(std::span<const float> samples) { return stays_below(samples, 1e-4); }

bool is_steady(std::span<const float> samples) {
  double least = HUGE_VAL;
  double most = 0;
  for (int64_t first = 0; first + kTenthOfSecond <= std::ssize(samples); first += kTenthOfSecond) {
    const double power = variance(samples, first, kTenthOfSecond);
    least = std::min(least, power);
    most = std::max(most, power);
  }
  return most < 2 * least;
}

int64_t nearest_pause(std::span<const float> samples, int64_t place) {
  // Longer than the silence inside a "t" or a "k".
  constexpr int64_t kHalfPause = kTenthOfSecond;
  const auto power_at = [&](int64_t middle) { return variance(samples, middle - kHalfPause, 2 * kHalfPause); };
  const int64_t last = std::ssize(samples) - kHalfPause;
  if (place < kHalfPause || place > last) return place;
  int64_t best = place;
  double least = power_at(place) / 4;
  for (int64_t middle = std::max(place - 5 * kTenthOfSecond, kHalfPause);
       middle <= std::min(place + 2 * kTenthOfSecond, last); middle += kTenthOfSecond / 5) {
    if (const double power = power_at(middle); power < least) {
      least = power;
      best = middle;
    }
  }
  return best;
}

}  // namespace penlight::tasks
