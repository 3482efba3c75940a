// Kernels on rows: reductions, pooling, softmax, normalisation and the recurrent cells.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

// Long sums are made of short ones, so that their rounding error grows slowly.
constexpr int64_t kShortSum = 128;

template <Reduction kReduction, class T>
constexpr T identity_of() {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  constexpr std::array<T, 4> kIdentities = {0, 1, -kInfinity, kInfinity};
  return kIdentities[static_cast<size_t>(kReduction)];
}

template <class D, Reduction kReduction>
Lane<D> reduce_row_with(const Lane<D>* row, int64_t count) {
  constexpr Lane<D> kIdentity = identity_of<kReduction, Lane<D>>();
  constexpr int64_t kStep = 2 * kLanes<D>;
  if (count > kShortSum * kStep) {
    const hn::CappedTag<Lane<D>, 1> one;
    const int64_t half = round_up(count / 2, kStep);
    return hn::GetLane(combine<kReduction>(hn::Set(one, reduce_row_with<D, kReduction>(row, half)),
                                           hn::Set(one, reduce_row_with<D, kReduction>(row + half, count - half))));
  }
  const D d;
  auto even = hn::Set(d, kIdentity);
  auto odd = even;
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    even = combine<kReduction>(even, hn::LoadU(d, row + i));
    odd = combine<kReduction>(odd, hn::LoadU(d, row + i + kLanes<D>));
  }
  for (; i < count; i += kLanes<D>) even = combine<kReduction>(even, load_some(d, row + i, count - i, kIdentity));
  return combine_lanes<kReduction>(d, combine<kReduction>(even, odd));
}

template <class D>
Lane<D> reduce_row(Reduction reduction, const Lane<D>* row, int64_t count) {
  static constexpr std::array kByReduction = {reduce_row_with<D, Reduction::Sum>,
                                              reduce_row_with<D, Reduction::Product>,
                                              reduce_row_with<D, Reduction::Max>, reduce_row_with<D, Reduction::Min>};
  return kByReduction[static_cast<size_t>(reduction)](row, count);
}

template <class D, Reduction kReduction, int kVectors>
void reduce_rows_with(const RowGrid<Lane<D>>& grid, Lane<D> divisor, Lane<D>* out) {
  constexpr int64_t kStep = kVectors * kLanes<D>;
  if constexpr (kStep > 1) {
    using Narrower = std::conditional_t<kVectors == 1, hn::CappedTag<Lane<D>, 1>, D>;
    if (grid.width < kStep) return reduce_rows_with<Narrower, kReduction, 1>(grid, divisor, out);
  }
  const D d;
  const auto identity = hn::Set(d, identity_of<kReduction, Lane<D>>());
  for (int64_t start = 0; start < grid.width; start += kStep) {
    const int64_t column = HWY_MIN(start, grid.width - kStep);
    hn::Vec<D> totals[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] = identity;
    for (int64_t outer = 0; outer < grid.outer_count; ++outer) {
      for (int64_t inner = 0; inner < grid.inner_count;) {
        const Lane<D>* row = grid.start + outer * grid.outer_stride + column;
        hn::Vec<D> parts[kVectors];
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
          parts[v] = hn::LoadU(d, row + inner * grid.inner_stride + v * kLanes<D>);
        }
        const int64_t end = HWY_MIN(inner + kShortSum, grid.inner_count);
        for (++inner; inner < end; ++inner) {
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
            parts[v] = combine<kReduction>(parts[v], hn::LoadU(d, row + inner * grid.inner_stride + v * kLanes<D>));
          }
        }
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] = combine<kReduction>(totals[v], parts[v]);
      }
    }
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      if constexpr (kReduction == Reduction::Sum) totals[v] = quotient(totals[v], hn::Set(d, divisor));
      hn::StoreU(totals[v], d, out + column + v * kLanes<D>);
    }
  }
}

template <class D>
void reduce_rows(Reduction reduction, const RowGrid<Lane<D>>& grid, Lane<D> divisor, Lane<D>* out) {
  constexpr int kVectors = kLanes < D >> 1 ? 4 : 1;
  static constexpr std::array kByReduction = {
      reduce_rows_with<D, Reduction::Sum, kVectors>, reduce_rows_with<D, Reduction::Product, 1>,
      reduce_rows_with<D, Reduction::Max, kVectors>, reduce_rows_with<D, Reduction::Min, 1>};
  kByReduction[static_cast<size_t>(reduction)](grid, divisor, out);
}

// out = (row - shift) * scale - offset
template <class D>
void shift_and_scale(const Lane<D>* row, int64_t count, Lane<D> shift, Lane<D> scale, Lane<D> offset, Lane<D>* out) {
  const D d;
  for (int64_t i = 0; i < count; i += kLanes<D>) {
    const auto shifted = hn::Sub(load_some(d, row + i, count - i), hn::Set(d, shift));
    store_some(hn::MulSub(shifted, hn::Set(d, scale), hn::Set(d, offset)), d, out + i, count - i);
  }
}

// The sum of `term(position, elements left)`, which gives a vector whose lanes beyond the end are 0.
template <class D, class Term>
HWY_INLINE Lane<D> sum_of(int64_t count, const Term& term) {
  const D d;
  auto total = hn::Zero(d);
  for (int64_t i = 0; i < count;) {
    auto even = hn::Zero(d);
    auto odd = hn::Zero(d);
    const int64_t end = HWY_MIN(i + kShortSum * kLanes<D>, count);
    for (; i + 2 * kLanes<D> <= end; i += 2 * kLanes<D>) {
      even = hn::Add(even, term(i, kLanes<D>));
      odd = hn::Add(odd, term(i + kLanes<D>, kLanes<D>));
    }
    for (; i < end; i += kLanes<D>) even = hn::Add(even, term(i, end - i));
    total = hn::Add(total, hn::Add(even, odd));
  }
  return combine_lanes<Reduction::Sum>(d, total);
}

void magnitudes(const float* rows, int64_t count, int64_t width, float* out) {
  const Floats d;
  for (const float* row = rows; count-- > 0; row += width) {
    auto total = hn::Zero(d);
    int64_t i = 0;
    for (; i + kLanes<Floats> <= width; i += kLanes<Floats>) total = hn::Add(total, hn::Abs(hn::LoadU(d, row + i)));
    if (i < width) total = hn::Add(total, hn::Abs(load_some(d, row + i, width - i)));
    *out++ = combine_lanes<Reduction::Sum>(d, total);
  }
}

// It may overlook a NaN, which spreads through a softmax's sum anyway.
template <class D>
Lane<D> largest_number(const Lane<D>* row, int64_t count) {
  constexpr int kVectors = 4;
  constexpr Lane<D> kLeast = identity_of<Reduction::Max, Lane<D>>();
  const D d;
  hn::Vec<D> tops[kVectors];
  PENLIGHT_UNROLL for (auto& top : tops) top = hn::Set(d, kLeast);
  int64_t i = 0;
  for (; i + kVectors * kLanes<D> <= count; i += kVectors * kLanes<D>) {
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) tops[v] =
        at_least(tops[v], hn::LoadU(d, row + i + v * kLanes<D>));
  }
  for (; i < count; i += kLanes<D>) tops[0] = at_least(tops[0], load_some(d, row + i, count - i, kLeast));
  return combine_lanes<Reduction::Max>(d, at_least(at_least(tops[0], tops[1]), at_least(tops[2], tops[3])));
}

template <class D>
void softmax(const Lane<D>* row, int64_t count, bool logarithm, Lane<D>* out) {
  using T = Lane<D>;
  const D d;
  const T top = largest_number<D>(row, count);
  const T sum = sum_of<D>(count, [&](int64_t i, int64_t left) HWY_ATTR {
    const auto x = load_some(d, row + i, left, identity_of<Reduction::Max, T>());
    const auto power = quick_exponential<D, false>(d, hn::Sub(x, hn::Set(d, top)));
    if (!logarithm) store_some(power, d, out + i, left);
    return power;
  });
  if (logarithm) {
    shift_and_scale<D>(row, count, top, 1, std::log(sum), out);
  } else {
    shift_and_scale<D>(out, count, 0, 1 / sum, 0, out);
  }
}

template <class D>
void normalize(const Lane<D>* row, int64_t count, Lane<D> epsilon, Lane<D>* out) {
  const D d;
  const auto size = static_cast<Lane<D>>(count);
  Lane<D> mean = reduce_row_with<D, Reduction::Sum>(row, count) / size;
  const auto deviation = [&](int64_t i, int64_t left)
                             HWY_ATTR { return hn::Sub(load_some(d, row + i, left, mean), hn::Set(d, mean)); };
  const auto square = [&](int64_t i, int64_t left) HWY_ATTR {
    const auto x = deviation(i, left);
    return hn::Mul(x, x);
  };
  Lane<D> squares = sum_of<D>(count, square);
  // In a row that is nearly constant, the mean's own rounding would pass for its spread.
  if (100 * squares < size * mean * mean) {
    mean += sum_of<D>(count, deviation) / size;
    squares = sum_of<D>(count, square);
  }
  shift_and_scale<D>(row, count, mean, 1 / std::sqrt(squares / size + epsilon), 0, out);
}

template <class D>
void lstm_cell(const Lane<D>* gates, int64_t size, Lane<D>* cell, Lane<D>* hidden) {
  const D d;
  for (int64_t i = 0; i < size; i += kLanes<D>) {
    const int64_t left = size - i;
    const auto input = sigmoid(d, load_some(d, gates + i, left));
    const auto forget = sigmoid(d, load_some(d, gates + size + i, left));
    const auto candidate = hyperbolic_tangent(d, load_some(d, gates + 2 * size + i, left));
    const auto output = sigmoid(d, load_some(d, gates + 3 * size + i, left));
    const auto state = hn::MulAdd(forget, load_some(d, cell + i, left), hn::Mul(input, candidate));
    store_some(state, d, cell + i, left);
    store_some(hn::Mul(output, hyperbolic_tangent(d, state)), d, hidden + i, left);
  }
}

void gru_cell(const float* of_input, const float* of_state, const float* state, int64_t size, float* next) {
  const Floats d;
  for (int64_t i = 0; i < size; i += kLanes<Floats>) {
    const auto gate = [&](const float* gates, int index)
                          HWY_ATTR { return load_some(d, gates + index * size + i, size - i); };
    const auto reset = sigmoid(d, hn::Add(gate(of_input, 0), gate(of_state, 0)));
    const auto update = sigmoid(d, hn::Add(gate(of_input, 1), gate(of_state, 1)));
    const auto candidate = hyperbolic_tangent(d, hn::MulAdd(reset, gate(of_state, 2), gate(of_input, 2)));
    store_some(hn::MulAdd(hn::Sub(gate(state, 0), candidate), update, candidate), d, next + i, size - i);
  }
}

template <int kVectors>
HWY_INLINE void sum_columns(const WeightedRows& job, int64_t column, int64_t left) {
  const Floats d;
  FloatVector sums[kVectors];
  PENLIGHT_UNROLL for (auto& sum : sums) sum = splat(0);
  for (int64_t i = 0; i < job.count; ++i) {
    const float* row = job.rows[i] + column;
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
        hn::MulAdd(load_some(d, row + v * kLanes<Floats>, left), splat(job.weights[i]), sums[v]);
  }
  PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
    float* out = job.out + column + v * kLanes<Floats>;
    store_some(job.adds ? hn::Add(load_some(d, out, left), sums[v]) : sums[v], d, out, left);
  }
}

void sum_rows(const WeightedRows& shared) {
  constexpr int64_t kStep = kLanes<Floats>;
  const WeightedRows job = shared;  // A copy, which the stores can't change.
  int64_t column = 0;
  for (; kStep > 1 && column + 4 * kStep <= job.width; column += 4 * kStep) sum_columns<4>(job, column, kStep);
  for (; column < job.width; column += kStep) sum_columns<1>(job, column, job.width - column);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
