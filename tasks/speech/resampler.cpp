#include "speech/resampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "support/failure.h"

namespace penlight::tasks {
namespace {

constexpr int64_t kMostPhases = 1024;
constexpr int64_t kZeroCrossings = 32;
constexpr double kPassedShare = 0.96;
constexpr int kLanes = 8;

double windowed_sinc(double distance, double cutoff, double reach) {
  constexpr double kPi = std::numbers::pi;
  const double blackman = 0.42 + 0.5 * std::cos(kPi * distance / reach) + 0.08 * std::cos(2 * kPi * distance / reach);
  return blackman * (distance == 0 ? cutoff : std::sin(kPi * cutoff * distance) / (kPi * distance));
}

float dot(const float* a, const float* b, int64_t count) {
  std::array<float, kLanes> sums{};
  for (int64_t i = 0; i < count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

}  // namespace

Resampler::Resampler(Sound sound, int rate) : sound_(std::move(sound)) {
  require(sound_.sample_rate >= 1000 && sound_.sample_rate <= 768'000,
          "the sample rate must be from 1000 to 768000, got ", sound_.sample_rate);
  require(sound_.channels >= 1 && sound_.channels <= 256, "the sound must have from 1 to 256 channels, got ",
          sound_.channels);
  require(sound_.read != nullptr, "the sound has nothing to read it with");
  up_ = rate / std::gcd(rate, sound_.sample_rate);
  down_ = sound_.sample_rate / std::gcd(rate, sound_.sample_rate);
  phases_ = std::min(up_, kMostPhases);
  const double cutoff =
      up_ == down_ ? 1 : kPassedShare * std::min(1.0, static_cast<double>(up_) / static_cast<double>(down_));
  taps_ = up_ == down_ ? kLanes : kLanes * static_cast<int64_t>(std::ceil(2 * kZeroCrossings / cutoff / kLanes));
  const int64_t before = taps_ / 2 - 1;
  for (int64_t i = 0; i < phases_ * taps_; ++i) {
    const int64_t phase = i / taps_;
    const double distance =
        static_cast<double>(i % taps_ - before) - static_cast<double>(phase) / static_cast<double>(phases_);
    filters_.push_back(static_cast<float>(windowed_sinc(distance, cutoff, static_cast<double>(before + 1))));
  }
  input_.resize(before);
  frames_.resize(size_t{4096} * sound_.channels);
}

void Resampler::read_more() {
  input_.erase(input_.begin(), input_.begin() + static_cast<ptrdiff_t>(std::exchange(next_, 0)));
  const size_t count = sound_.read(frames_);
  require(count <= frames_.size() && count % sound_.channels == 0, "the sound must be read in whole frames");
  for (const float* frame = frames_.data(); frame < frames_.data() + count; frame += sound_.channels) {
    input_.push_back(std::accumulate(frame, frame + sound_.channels, 0.0F) / static_cast<float>(sound_.channels));
    require(std::abs(input_.back()) <= 1000, "the sound's samples must be numbers from -1 to 1");
  }
  has_ended_ = count == 0;
  if (has_ended_) input_.resize(input_.size() + taps_ / 2);
}

void Resampler::fill(std::vector<float>& samples, size_t count) {
  while (samples.size() < count) {
    if (next_ + taps_ > input_.size()) {
      if (has_ended_) return;
      read_more();
      continue;
    }
    samples.push_back(dot(&input_[next_], &filters_[phase_ * phases_ / up_ * taps_], taps_));
    next_ += (phase_ + down_) / up_;
    phase_ = (phase_ + down_) % up_;
  }
}

}  // namespace penlight::tasks
