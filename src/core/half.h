#pragma once

#include <bit>
#include <cstdint>

namespace penlight::impl {

// Storage for the two 16-bit floats. Arithmetic happens in float; narrowing rounds to nearest, ties to even.

struct BFloat16 {
  uint16_t bits;

  static BFloat16 from(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    if ((wide & 0x7fffffff) > 0x7f800000) return {0x7fc0};
    return {static_cast<uint16_t>((wide + 0x7fff + ((wide >> 16) & 1)) >> 16)};
  }
  float widened() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  static Float16 from(float value) {
    constexpr uint32_t kOverflows = 0x477ff000;       // 65520, the first value that rounds to infinity.
    constexpr uint32_t kSmallestNormal = 0x38800000;  // 2^-14.
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = wide & 0x7fffffff;
    uint32_t narrow = 0;
    if (magnitude >= kOverflows) {
      narrow = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (magnitude >= kSmallestNormal) {
      narrow = (magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
    } else {
      // Floats next to 0.5 lie 2^-24 apart, as subnormal halves do, so the addition does the rounding.
      narrow = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
    }
    return {static_cast<uint16_t>(((wide >> 16) & 0x8000) | narrow)};
  }
  float widened() const {
    const uint32_t magnitude = bits & 0x7fff;
    uint32_t wide = (magnitude << 13) + ((127 - 15) << 23);
    if (magnitude >= 0x7c00) wide |= 0x7f800000;
    if (magnitude < 0x400) wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>((uint32_t{bits} & 0x8000) << 16 | wide);
  }
};

}  // namespace penlight::impl
