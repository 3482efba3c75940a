#include "speech/log_mel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace penlight::tasks {
namespace {

constexpr int64_t kLength = 400;
constexpr int64_t kBins = kLength / 2 + 1;

// So many frames go through each step of the transform together.
constexpr int kTogether = 4;
using Lanes = float __attribute__((vector_size(kTogether * sizeof(float))));

struct Point {
  Lanes real;
  Lanes imaginary;
};
using Points = std::array<Point, kLength>;

// One of Stockham's steps, which joins `radix` transforms of `done` points.
void join_transforms(const Points& from, Points& to, int64_t radix, int64_t done, const std::complex<float>* roots) {
  const int64_t stride = kLength / radix / done;
  for (int64_t k = 0; k < radix * done; ++k) {
    for (int64_t i = 0; i < stride; ++i) to[k * stride + i] = from[k % done * radix * stride + i];
    for (int64_t part = 1; part < radix; ++part) {
      const std::complex<float> root = roots[k * part * stride % kLength];
      const Point* source = &from[(k % done * radix + part) * stride];
      for (int64_t i = 0; i < stride; ++i) {
        to[k * stride + i].real += source[i].real * root.real() - source[i].imaginary * root.imag();
        to[k * stride + i].imaginary += source[i].real * root.imag() + source[i].imaginary * root.real();
      }
    }
  }
}

// Slaney's scale, which is linear up to 1 kHz.
constexpr double kLinearMels = 15;
double hertz_of(double mels) {
  return mels < kLinearMels ? 1000 * mels / kLinearMels : 1000 * std::pow(6.4, (mels - kLinearMels) / 27);
}

}  // namespace

LogMel::LogMel(int64_t bands, int64_t frames) : frames_(frames) {
  for (int64_t i = 0; i < kLength; ++i) {
    const std::complex<double> root = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / kLength);
    roots_.emplace_back(root);
    taper_.push_back(static_cast<float>(0.5 - 0.5 * root.real()));
  }
  const double step =
      (kLinearMels + 27 * std::log(kSampleRate / 2000.0) / std::log(6.4)) / static_cast<double>(bands + 1);
  for (int64_t band = 0; band < bands; ++band) {
    const auto edge = [&](int64_t offset) { return hertz_of(step * static_cast<double>(band + offset)); };
    Band& added = bands_.emplace_back(Band{static_cast<int64_t>(std::ceil(edge(0) * kLength / kSampleRate)), {}});
    for (int64_t bin = added.first_bin; bin < kBins; ++bin) {
      const double hertz = static_cast<double>(bin) * kSampleRate / kLength;
      if (hertz >= edge(2)) break;
      const double height = std::min((hertz - edge(0)) / (edge(1) - edge(0)), (edge(2) - hertz) / (edge(2) - edge(1)));
      added.weights.push_back(static_cast<float>(2 * height / (edge(2) - edge(0))));
    }
  }
}

Tensor LogMel::operator()(std::span<const float> samples) const {
  constexpr float kFloor = -10;
  Tensor features = Tensor::zeros(DType::Float32, {1, std::ssize(bands_), frames_});
  const std::span<float> logs = features.mutable_data<float>();
  std::ranges::fill(logs, kFloor);
  const auto reflected = [&](int64_t at) {
    at = std::min(std::abs(at), 2 * (window_samples() - 1) - at);
    return at >= 0 && at < std::ssize(samples) ? samples[at] : 0;
  };
  std::vector<Points> buffers(2);
  for (int64_t frame = 0; frame < frames_ && frame * kHop - kLength / 2 < std::ssize(samples); frame += kTogether) {
    Points* points = buffers.data();
    Points* spare = &buffers[1];
    for (int64_t i = 0; i < kLength; ++i) {
      (*points)[i] = Point();
      for (int lane = 0; lane < kTogether; ++lane)
        (*points)[i].real[lane] = taper_[i] * reflected((frame + lane) * kHop + i - kLength / 2);
    }
    int64_t done = 1;
    for (const int64_t radix : {4, 4, 5, 5}) {
      join_transforms(*points, *spare, radix, std::exchange(done, done * radix), roots_.data());
      std::swap(points, spare);
    }
    for (size_t band = 0; band < bands_.size(); ++band) {
      Lanes power = {};
      const Point* bin = &(*points)[bands_[band].first_bin];
      for (const float weight : bands_[band].weights) {
        power += weight * (bin->real * bin->real + bin->imaginary * bin->imaginary);
        ++bin;
      }
      for (int lane = 0; lane < kTogether && frame + lane < frames_; ++lane)
        logs[band * frames_ + frame + lane] = std::max(std::log10(power[lane]), kFloor);
    }
  }
  const float least = std::ranges::max(logs) - 8;
  for (float& log : logs) log = (std::max(log, least) + 4) / 4;
  return features;
}

}  // namespace penlight::tasks
