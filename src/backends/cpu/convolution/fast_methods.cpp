#include "backends/cpu/convolution/fast_methods.h"

#include <algorithm>
#include <array>

#include "backends/cpu/movement/strided.h"

namespace penlight::impl::cpu {

bool filters_allow_mixing(const float* weights, const View& view) {
  constexpr float kLargest = 1e15F;
  const int64_t size = view.numel() / view.sizes[0];
  using Floats = float __attribute__((vector_size(16)));
  using Counts = int32_t __attribute__((vector_size(16)));
  const View filter = coalesced({view.sizes.slice(1, 4), view.strides.slice(1, 4)});
  std::array<float, 256> run;
  for (int64_t m = 0; m < view.sizes[0]; ++m) {
    int64_t positive = 0;
    int64_t negative = 0;
    for (int64_t first = 0; first < size; first += std::ssize(run)) {
      const int64_t count = std::min<int64_t>(std::ssize(run), size - first);
      gather_range(reinterpret_cast<const std::byte*>(weights + m * view.strides[0]), filter, first, count,
                   sizeof(float), reinterpret_cast<std::byte*>(run.data()));
      std::fill(run.begin() + count, run.begin() + round_up(count, 4), 0.0F);
      // A comparison that holds gives -1.
      Counts above{};
      Counts below{};
      Counts tame = ~Counts{};
      for (int64_t i = 0; i < count; i += 4) {
        const Floats four = {run[i], run[i + 1], run[i + 2], run[i + 3]};
        above -= four > 0;
        below -= four < 0;
        tame &= (four < kLargest) & (four > -kLargest);
      }
      for (int lane = 0; lane < 4; ++lane) {
        if (tame[lane] == 0) return false;
        positive += above[lane];
        negative += below[lane];
      }
    }
    const int64_t used = positive + negative;
    if (used > 0 && (positive == 0 || negative == 0 || 4 * used < 3 * size)) return false;
  }
  return true;
}

}  // namespace penlight::impl::cpu
