#pragma once

namespace penlight::impl {

/// The instruction sets, beyond the compiler's baseline, that the CPU and the operating system can run.
/// docs/internals/architecture.md says why neither cpuinfo nor Highway's own check is asked.
struct CpuFeatures {
  // x86. Each of the first three is all that Highway's target of that name needs.
  bool sse4 = false;
  bool avx2 = false;
  bool avx512 = false;
  bool vnni = false;
  bool bfloat16 = false;
  // 32-bit Arm.
  bool neon_with_fma = false;
  // 64-bit Arm.
  bool dot_product = false;
  bool i8mm = false;
  bool float16 = false;
};

CpuFeatures detect_cpu_features();

}  // namespace penlight::impl
