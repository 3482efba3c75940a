#include "core/checksum.h"

#include <zlib.h>
#ifdef __x86_64__
#include <wmmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "core/platform/cpu_features.h"

namespace penlight::impl {
namespace {

// In parts, since Android has zlib's function for a length of more than 32 bits only from API level 28.
uint32_t zlib_crc32(std::span<const std::byte> bytes, uint32_t before) {
  while (!bytes.empty()) {
    const auto count = static_cast<uInt>(std::min<size_t>(bytes.size(), 1 << 30));
    before = static_cast<uint32_t>(crc32(before, reinterpret_cast<const Bytef*>(bytes.data()), count));
    bytes = bytes.subspan(count);
  }
  return before;
}

#ifdef __x86_64__
// On x86 zlib uses tables, and would take a fifth of a language model's load. This folds the bytes into 64 that have
// the same remainder, and leaves only those to zlib. NOLINTBEGIN(portability-simd-intrinsics)
__attribute__((target("pclmul"))) uint32_t folded_crc32(std::span<const std::byte> bytes, uint32_t before) {
  const __m128i powers = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);  // x^480 and x^544, modulo the polynomial.
  constexpr size_t kStep = 64;
  __m128i sums[4];
  std::memcpy(sums, bytes.data(), sizeof(sums));
  sums[0] ^= _mm_cvtsi32_si128(static_cast<int>(~before));
  for (bytes = bytes.subspan(kStep); bytes.size() >= kStep; bytes = bytes.subspan(kStep)) {
    __builtin_prefetch(bytes.data() + 2048);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      sums[i] = _mm_clmulepi64_si128(sums[i], powers, 0x00) ^ _mm_clmulepi64_si128(sums[i], powers, 0x11) ^
                _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data()) + i);
    }
  }
  return zlib_crc32(bytes, zlib_crc32({reinterpret_cast<const std::byte*>(sums), sizeof(sums)}, ~0U));
}
// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace

uint32_t crc32_of(std::span<const std::byte> bytes, uint32_t before) {
#ifdef __x86_64__
  static const bool kCanFold = detect_cpu_features().sse4;
  if (kCanFold && bytes.size() >= 256) return folded_crc32(bytes, before);
#endif
  return zlib_crc32(bytes, before);
}

}  // namespace penlight::impl
