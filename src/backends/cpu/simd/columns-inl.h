// Softmax and normalisation of rows that lie across memory, each in a lane of its own.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

// Up to `kVectors` vectors of columns, so that a row's cache lines are used whole.
template <int kVectors>
class ColumnBlock {
 public:
  using Values = FloatVector[kVectors];

  HWY_INLINE explicit ColumnBlock(const ColumnBand& columns) : columns_(columns) {}

  HWY_INLINE FloatVector load(const float* block, int64_t row, int v) const {
    return load_some(Floats(), block + row * columns_.stride + v * kLanes<Floats>, width());
  }
  HWY_INLINE FloatVector in(int64_t row, int v) const { return load(columns_.in, row, v); }
  HWY_INLINE void store(FloatVector value, int64_t row, int v) const {
    store_some(value, Floats(), columns_.out + row * columns_.stride + v * kLanes<Floats>, width());
  }

  template <class Body>
  HWY_INLINE void for_each(int64_t first, int64_t end, const Body& body) const {
    for (int64_t row = first; row < end; ++row) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) body(row, v);
    }
  }

  // Of `term(row, v)`, in short sums, and sums of those.
  template <class Term>
  HWY_INLINE void sum(Values& totals, const Term& term) const {
    const int64_t step = HWY_MAX(kShortSum, static_cast<int64_t>(std::sqrt(static_cast<double>(columns_.length))));
    PENLIGHT_UNROLL for (auto& total : totals) total = splat(0);
    for (int64_t first = 0; first < columns_.length; first += step) {
      Values parts;
      PENLIGHT_UNROLL for (auto& part : parts) part = splat(0);
      for_each(first, HWY_MIN(first + step, columns_.length),
               [&](int64_t row, int v) HWY_ATTR { parts[v] = hn::Add(parts[v], term(row, v)); });
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) totals[v] = hn::Add(totals[v], parts[v]);
    }
  }

 private:
  HWY_INLINE int64_t width() const { return kVectors > 1 ? kLanes<Floats> : columns_.width; }

  ColumnBand columns_;
};

template <int kVectors>
struct ColumnSoftmax {
  static void run(const ColumnBand& columns, bool is_logarithm) {
    const ColumnBlock<kVectors> block(columns);
    FloatVector tops[kVectors];
    FloatVector sums[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) tops[v] = block.in(0, v);
    block.for_each(1, columns.length,
                   [&](int64_t row, int v) HWY_ATTR { tops[v] = at_least(tops[v], block.in(row, v)); });
    block.sum(sums, [&](int64_t row, int v) HWY_ATTR {
      const auto power = quick_exponential<Floats, false>(Floats(), hn::Sub(block.in(row, v), tops[v]));
      if (!is_logarithm) block.store(power, row, v);
      return power;
    });
    for (auto& sum : sums) sum = is_logarithm ? logarithm(sum) : quotient(splat(1), sum);
    block.for_each(0, columns.length, [&](int64_t row, int v) HWY_ATTR {
      block.store(is_logarithm ? hn::Sub(hn::Sub(block.in(row, v), tops[v]), sums[v])
                               : hn::Mul(block.load(columns.out, row, v), sums[v]),
                  row, v);
    });
  }
};

template <int kVectors>
struct ColumnNormalization {
  static void run(const ColumnBand& columns, float epsilon) {
    const ColumnBlock<kVectors> block(columns);
    const auto length = splat(static_cast<float>(columns.length));
    FloatVector means[kVectors];
    FloatVector sums[kVectors];
    const auto deviation = [&](int64_t row, int v) HWY_ATTR { return hn::Sub(block.in(row, v), means[v]); };
    PENLIGHT_UNROLL for (auto& mean : means) mean = splat(0);
    // In a row that is nearly constant, the mean's own rounding would pass for its spread, so it is then mended.
    for (int round = 0, is_rough = 1; round < 2 && is_rough != 0; ++round) {
      block.sum(sums, deviation);
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) means[v] = hn::Add(means[v], quotient(sums[v], length));
      block.sum(sums, [&](int64_t row, int v) HWY_ATTR { return hn::Mul(deviation(row, v), deviation(row, v)); });
      is_rough = 0;
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = quotient(sums[v], length);
        if (!hn::AllFalse(Floats(), hn::Lt(hn::Mul(sums[v], splat(100)), hn::Mul(means[v], means[v])))) is_rough = 1;
      }
    }
    for (auto& scale : sums) {
      HWY_ALIGN float lanes[kLanes<Floats>];
      hn::Store(scale, Floats(), lanes);
      for (float& lane : lanes) lane = 1 / std::sqrt(lane + epsilon);
      scale = hn::Load(Floats(), lanes);
    }
    block.for_each(0, columns.length,
                   [&](int64_t row, int v) HWY_ATTR { block.store(hn::Mul(deviation(row, v), sums[v]), row, v); });
  }
};

template <template <int> class Job, class Setting>
void on_columns(const ColumnBand& all, Setting setting) {
  if constexpr (!kIsSelectiveBuild) {
    for (ColumnBand rest = all; rest.width > 0;) {
      const int64_t vectors =
          kLanes<Floats> > 1 && rest.width >= 2 * kLanes<Floats> ? (rest.width >= 4 * kLanes<Floats> ? 4 : 2) : 1;
      if constexpr (kLanes<Floats> != 1) {
        if (vectors == 4) Job<4>::run(rest, setting);
        if (vectors == 2) Job<2>::run(rest, setting);
      }
      if (vectors == 1) Job<1>::run(rest, setting);
      rest.in += vectors * kLanes<Floats>;
      rest.out += vectors * kLanes<Floats>;
      rest.width -= vectors * kLanes<Floats>;
    }
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
