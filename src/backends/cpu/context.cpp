#include "backends/cpu/context.h"

#include <algorithm>

namespace penlight::impl::cpu {
namespace {

// About five microseconds of work, which is what handing it to another core costs.
constexpr double kLeastShare = 16384;

// More ranges than threads, so that a slow or late core holds nobody up.
constexpr int64_t kRangesPerThread = 4;

// A call can be cancelled between two ranges, so none should take much over ten milliseconds.
constexpr double kLongestRange = 1 << 26;

// So that the product with a count can't overflow.
constexpr double kMostRanges = 1 << 22;

}  // namespace

Context::Context(int threads, const Simd& kernels, const Cores& cores)
    : simd(kernels),
      caches(cores.caches),
      pool_(threads, cores.has_slow && threads <= std::ssize(cores.fast) ? cores.fast : std::vector<int>()) {}

bool Context::is_worth_sharing(double cost) const { return threads() > 1 && cost >= 2 * kLeastShare; }

void Context::for_ranges(int64_t count, int64_t item_cost, FunctionRef<void(int64_t, int64_t, int)> body) const {
  if (count == 0) return;
  const double cost = static_cast<double>(count) * static_cast<double>(item_cost);
  if (count == 1 || (!is_worth_sharing(cost) && cost <= kLongestRange)) return body(0, count, 0);
  const double wanted = std::max(static_cast<double>(threads() * kRangesPerThread), cost / kLongestRange);
  const auto ranges =
      static_cast<int64_t>(std::min({wanted, static_cast<double>(count), cost / kLeastShare, kMostRanges}));
  pool_.run(ranges,
            [&](int64_t range, int thread) { body(count * range / ranges, count * (range + 1) / ranges, thread); });
}

void Context::copy(const StridedCopy& copy, const std::byte* from, std::byte* to) const {
  for_ranges(copy.pieces(), copy.piece_size(),
             [&](int64_t first, int64_t end, int /*thread*/) { copy.run(from, to, first, end); });
}

}  // namespace penlight::impl::cpu
