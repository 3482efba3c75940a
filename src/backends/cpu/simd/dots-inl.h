// A product with so few columns that its vectors run along the sums.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

constexpr int kDotRows = 4;
constexpr int kDotColumns = 3;

template <int kColumns>
HWY_NOINLINE void dot_columns(const Gemm<float>& gemm, int64_t column) {
  constexpr int64_t kStep = kLanes<Floats>;
  const Floats d;
  const int64_t depth = gemm.depth;
  const int64_t length = gemm.rows_before + std::ssize(gemm.taps) * depth + gemm.rows_after;
  // A sum's last vector overlaps the one before, whose lanes it leaves alone.
  const auto is_taken = hn::FirstN(d, static_cast<size_t>(round_up(depth, kStep) - depth));
  for (int64_t first = 0; first < std::ssize(gemm.rows); first += kDotRows) {
    const int64_t count = HWY_MIN(kDotRows, std::ssize(gemm.rows) - first);
    const float* rows[kDotRows];
    FloatVector sums[kDotRows][kColumns];
    PENLIGHT_UNROLL for (int r = 0; r < kDotRows; ++r) {
      rows[r] = gemm.rows[first + HWY_MIN(r, count - 1)];
      PENLIGHT_UNROLL for (auto& sum : sums[r]) sum = splat(0);
    }
    const float* weights = gemm.weights + column * length + gemm.rows_before;
    const auto step = [&](int64_t tap, int64_t k, auto is_last) HWY_ATTR {
      FloatVector w[kColumns];
      PENLIGHT_UNROLL for (int c = 0; c < kColumns; ++c) w[c] = hn::LoadU(d, weights + c * length + k);
      PENLIGHT_UNROLL for (int r = 0; r < kDotRows; ++r) {
        const auto x = hn::LoadU(d, rows[r] + tap + k);
        PENLIGHT_UNROLL for (int c = 0; c < kColumns; ++c) {
          const auto sum = hn::MulAdd(x, w[c], sums[r][c]);
          sums[r][c] = is_last ? hn::IfThenElse(is_taken, sums[r][c], sum) : sum;
        }
      }
    };
    for (const int64_t tap : gemm.taps) {
      for (int64_t k = 0; k + kStep <= depth; k += kStep) step(tap, k, std::false_type());
      if (depth % kStep != 0) step(tap, depth - kStep, std::true_type());
      weights += depth;
    }
    const hn::CappedTag<float, 1> one;
    PENLIGHT_UNROLL for (int r = 0; r < kDotRows; ++r) {
      PENLIGHT_UNROLL for (int c = 0; c < kColumns; ++c) {
        if (r >= count) continue;
        const int64_t at = (first + r) * gemm.out_stride + column + c;
        const auto sum =
            hn::Add(hn::Set(one, combine_lanes<Reduction::Sum>(d, sums[r][c])), bias_of(one, gemm.finish, column + c));
        hn::StoreU(finished(one, sum, gemm.finish, at), one, gemm.out + at);
      }
    }
  }
}

void gemm_by_columns(const Gemm<float>& gemm) {
  if constexpr (!kIsSelectiveBuild && kLanes<Floats> != 1) {
    static constexpr std::array kByWidth = {dot_columns<1>, dot_columns<2>, dot_columns<kDotColumns>};
    for (int64_t column = 0; column < gemm.columns; column += kDotColumns)
      kByWidth[HWY_MIN(kDotColumns, gemm.columns - column) - 1](gemm, column);
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
