// Highway's 32-bit NEON needs VFPv4, which Android's armeabi-v7a does not promise: the Cortex-A9 lacks it. So the build
// allows it in this file alone.

#include "backends/cpu/simd/neon32.h"

#if defined(__arm__) && defined(__ARM_NEON) && defined(__ARM_FEATURE_FMA)

#include <algorithm>

#include "backends/cpu/simd/highway.h"
#include "backends/cpu/simd/kernels-inl.h"

namespace penlight::impl::cpu {
namespace {

// 32-bit NEON reads and writes subnormal numbers as zero. A sum can bear that, but one element's logarithm or
// comparison can't. The processor notes when it has happened, and then the block is done again in scalars.
constexpr uint32_t kFlushedInputOrResult = 1 << 7 | 1 << 3;

uint32_t float_status() {
  uint32_t status = 0;
  asm volatile("vmrs %0, fpscr" : "=r"(status) : : "memory");
  return status;
}

void clear_flushed_flags() {
  asm volatile("vmsr fpscr, %0" : : "r"(float_status() & ~kFlushedInputOrResult) : "memory");
}

ElementLoop scalar_loop(ElementOp op) { return supported_simd().back().float_loop(op); }

void run_in_blocks(ElementOp op, const float* a, const float* b, std::byte* out, int64_t count) {
  constexpr int64_t kBlock = 512;
  const ElementLoop neon_loop = HWY_NAMESPACE::float_loop(op);
  const size_t result_size = is_comparison(op) ? 1 : sizeof(float);
  float results[kBlock];  // Apart from `out`, which may be an input.
  clear_flushed_flags();
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t block = std::min(kBlock, count - done);
    neon_loop(a + done, b + done, nullptr, results, block);
    if ((float_status() & kFlushedInputOrResult) != 0) {
      scalar_loop(op)(a + done, b + done, nullptr, results, block);
      clear_flushed_flags();
    }
    std::memcpy(out + done * result_size, results, static_cast<size_t>(block) * result_size);
  }
}

template <ElementOp kOp>
struct WithSubnormals {
  static void run(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
    run_in_blocks(kOp, static_cast<const float*>(a), static_cast<const float*>(arity_of(kOp) == 1 ? a : b),
                  static_cast<std::byte*>(out), count);
  }
};

ElementLoop exact_float_loop(ElementOp op) {
  // It only estimates these two, and the other three move bits.
  if (op == ElementOp::Div || op == ElementOp::Sqrt) return scalar_loop(op);
  if (op == ElementOp::Select || op == ElementOp::Neg || op == ElementOp::Abs) return HWY_NAMESPACE::float_loop(op);
  return HWY_NAMESPACE::loop_of<WithSubnormals>(op);
}

constexpr Simd kNeon32 = [] {
  Simd simd = HWY_NAMESPACE::kSimd;
  simd.float_loop = exact_float_loop;
  simd.choice_loop = [](ElementOp /*comparison*/) -> ChoiceLoop { return nullptr; };
  return simd;
}();

}  // namespace

const Simd* neon32_kernels() { return &kNeon32; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::Simd* penlight::impl::cpu::neon32_kernels() { return nullptr; }

#endif
