#include "core/platform/cpu_features.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace penlight::impl {

#if defined(__x86_64__) || defined(__i386__)

namespace {

struct Leaf {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
};

// All zeros if the CPU lacks the leaf.
Leaf cpuid(unsigned number, unsigned part = 0) {
  Leaf leaf;
  __get_cpuid_count(number, part, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
  return leaf;
}

// A bit for each group of registers that the operating system saves when it switches threads.
unsigned saved_registers() {
  unsigned low = 0;
  unsigned high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

}  // namespace

CpuFeatures detect_cpu_features() {
  constexpr unsigned kYmmRegisters = 0x06;
  constexpr unsigned kZmmRegisters = 0xe0;
  const Leaf basic = cpuid(1);
  const Leaf structured = cpuid(7);
  const unsigned saved = has_all(basic.ecx, bit_OSXSAVE) ? saved_registers() : 0;

  CpuFeatures has;
  has.sse4 = has_all(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_PCLMUL | bit_AES);
  has.avx2 = has.sse4 && has_all(saved, kYmmRegisters) && has_all(basic.ecx, bit_AVX | bit_FMA | bit_F16C) &&
             has_all(structured.ebx, bit_AVX2 | bit_BMI | bit_BMI2) && has_all(cpuid(0x80000001).ecx, bit_LZCNT);
  has.avx512 = has.avx2 && has_all(saved, kZmmRegisters) &&
               has_all(structured.ebx, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW | bit_AVX512CD);
  has.vnni = has.avx512 && has_all(structured.ecx, bit_AVX512VNNI);
  has.bfloat16 = has.avx512 && structured.eax >= 1 && has_all(cpuid(7, 1).eax, bit_AVX512BF16);
  return has;
}

#elif defined(__arm__) && defined(__linux__)

CpuFeatures detect_cpu_features() {
  constexpr unsigned long kNeonAndVfp4 = 1UL << 12 | 1UL << 16;
  return {.neon_with_fma = (getauxval(AT_HWCAP) & kNeonAndVfp4) == kNeonAndVfp4};
}

#elif defined(__aarch64__) && defined(__linux__)

// NEON is the compiler's baseline here, and so always runs.
CpuFeatures detect_cpu_features() {
  constexpr unsigned long kDotProduct = 1UL << 20;
  constexpr unsigned long kI8mm = 1UL << 13;
  constexpr unsigned long kHalfVectors = 1UL << 10;
  const bool dot_product = (getauxval(AT_HWCAP) & kDotProduct) != 0;
  // Exynos 9810 reports float16, which only its little cores have. It has no dot product.
  return {.dot_product = dot_product,
          .i8mm = (getauxval(AT_HWCAP2) & kI8mm) != 0,
          .float16 = dot_product && (getauxval(AT_HWCAP) & kHalfVectors) != 0};
}

#elif defined(__APPLE__)

CpuFeatures detect_cpu_features() {
  const auto has = [](const char* name) {
    int value = 0;
    size_t size = sizeof(value);
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
  };
  return {.dot_product = has("hw.optional.arm.FEAT_DotProd"),
          .i8mm = has("hw.optional.arm.FEAT_I8MM"),
          .float16 = has("hw.optional.arm.FEAT_FP16")};
}

#else

// Only the compiler's baseline runs.
CpuFeatures detect_cpu_features() { return {}; }

#endif

}  // namespace penlight::impl
