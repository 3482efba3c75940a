// The input and output transforms of Winograd's F(4x4, 3x3), with the points 0, 1, -1, 2, -2 and infinity.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE void to_points(D d, const hn::Vec<D> (&x)[6], hn::Vec<D> (&y)[6]) {
  const auto two = hn::Set(d, 2);
  const auto four = hn::Set(d, 4);
  const auto even_one = hn::NegMulAdd(four, x[2], x[4]);
  const auto odd_one = hn::NegMulAdd(four, x[1], x[3]);
  const auto even_two = hn::Sub(x[4], x[2]);
  const auto odd_two = hn::Sub(x[3], x[1]);
  y[0] = hn::MulAdd(four, hn::Sub(x[0], x[2]), even_two);
  y[1] = hn::Add(even_one, odd_one);
  y[2] = hn::Sub(even_one, odd_one);
  y[3] = hn::MulAdd(two, odd_two, even_two);
  y[4] = hn::NegMulAdd(two, odd_two, even_two);
  y[5] = hn::NegMulAdd(four, odd_two, hn::Sub(x[5], x[3]));
}

template <class D>
HWY_INLINE void from_points(D d, const hn::Vec<D> (&x)[6], hn::Vec<D> (&y)[4]) {
  const auto even_one = hn::Add(x[1], x[2]);
  const auto odd_one = hn::Sub(x[1], x[2]);
  const auto even_two = hn::Add(x[3], x[4]);
  const auto odd_two = hn::Sub(x[3], x[4]);
  y[0] = hn::Add(hn::Add(x[0], even_one), even_two);
  y[1] = hn::MulAdd(hn::Set(d, 2), odd_two, odd_one);
  y[2] = hn::MulAdd(hn::Set(d, 4), even_two, even_one);
  y[3] = hn::MulAdd(hn::Set(d, 8), odd_two, hn::Add(odd_one, x[5]));
}

TileLoudness winograd_input(const float* const* pixels, const WinogradTile& tile) {
  const hn::ScalableTag<float> d;
  using V = hn::Vec<decltype(d)>;
  const auto [channels, points, stride] = tile;
  V whole = hn::Zero(d);
  V squares[4][2];  // For the rows above, in and below the two pairs of them.
  for (auto& pair : squares) pair[0] = pair[1] = hn::Zero(d);
  for (int64_t start = 0; start < channels; start += kLanes<decltype(d)>) {
    const int64_t c = kept_inside(d, start, channels);
    V rows[6][6];
    for (int y = 0; y < 6; ++y) {
      V row[6];
      PENLIGHT_UNROLL for (int x = 0; x < 6; ++x) row[x] = hn::LoadU(d, pixels[6 * y + x] + c);
      const V left = hn::Add(hn::Abs(row[1]), hn::Abs(row[2]));
      const V right = hn::Add(hn::Abs(row[3]), hn::Abs(row[4]));
      whole = hn::Add(whole, hn::Add(hn::Add(left, right), hn::Add(hn::Abs(row[0]), hn::Abs(row[5]))));
      squares[(y + 1) / 2][0] = hn::Add(squares[(y + 1) / 2][0], left);
      squares[(y + 1) / 2][1] = hn::Add(squares[(y + 1) / 2][1], right);
      to_points(d, row, rows[y]);
    }
    for (int x = 0; x < 6; ++x) {
      V column[6];
      V result[6];
      PENLIGHT_UNROLL for (int y = 0; y < 6; ++y) column[y] = rows[y][x];
      to_points(d, column, result);
      PENLIGHT_UNROLL for (int y = 0; y < 6; ++y) hn::StoreU(result[y], d, points + (6 * y + x) * stride + c);
    }
  }
  const auto total = [&](V sums) HWY_ATTR { return combine_lanes<Reduction::Sum>(d, sums); };
  const float quietest =
      std::min({total(squares[1][0]), total(squares[1][1]), total(squares[2][0]), total(squares[2][1])});
  // A last vector that overlaps counts some channels twice.
  return {total(whole), channels % kLanes<decltype(d)> == 0 ? quietest : quietest / 2};
}

void winograd_output(const WinogradTile& tile, int64_t rows, int64_t columns, int64_t row_stride,
                     const Finish<float>& shared_finish, float* out) {
  const hn::ScalableTag<float> d;
  using V = hn::Vec<decltype(d)>;
  const auto [channels, points, stride] = tile;
  const Finish<float> finish = shared_finish;  // A copy, which the stores below can't change.
  for (int64_t start = 0; start < channels; start += kLanes<decltype(d)>) {
    const int64_t c = kept_inside(d, start, channels);
    V reduced[6][4];
    for (int x = 0; x < 6; ++x) {
      V column[6];
      PENLIGHT_UNROLL for (int y = 0; y < 6; ++y) column[y] = hn::LoadU(d, points + (6 * y + x) * stride + c);
      from_points(d, column, reduced[x]);
    }
    const V bias = bias_of(d, finish, c);
    for (int64_t y = 0; y < rows; ++y) {
      V row[6];
      V result[4];
      PENLIGHT_UNROLL for (int x = 0; x < 6; ++x) row[x] = reduced[x][y];
      from_points(d, row, result);
      PENLIGHT_UNROLL for (int x = 0; x < 4; ++x) {
        const int64_t at = y * row_stride + x * channels + c;
        if (x < columns) hn::StoreU(finished(d, hn::Add(result[x], bias), finish, at), d, out + at);
      }
    }
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
