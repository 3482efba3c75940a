#pragma once

namespace penlight::impl::cpu {

/// Which of Highway's targets the CPU and the operating system can run. Highway's own check is the one function that
/// would make Penlight need its library, which some systems have only in shared form.
struct CpuFeatures {
  bool sse4 = false;
  bool avx2 = false;
  bool avx512 = false;
  bool neon = false;
  // Extensions for products of bytes.
  bool vnni = false;
  bool dot_product = false;
  bool i8mm = false;
};

CpuFeatures detect_cpu_features();

}  // namespace penlight::impl::cpu
