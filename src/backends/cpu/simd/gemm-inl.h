// The matrix product behind matmul, convolution and the recurrent layers.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

// Where the rows that are used start, in the panel at `column`, which is `width` wide.
template <class T>
HWY_INLINE const T* panel_start(const Gemm<T>& gemm, int64_t column, int64_t width) {
  const int64_t rows = gemm.rows_before + std::ssize(gemm.taps) * gemm.depth + gemm.rows_after;
  return gemm.weights + column * rows + gemm.rows_before * width;
}

// NEON multiplies by any lane of a vector, so one load serves four steps of a row. That takes a register for each row.
template <class D>
constexpr bool kMultipliesByLanes = HWY_ARCH_ARM_A64&& kLanes<D> > 1;

// A tile's sums stay in registers: 6 by 4 vectors on AVX-512, 5 by 4 on 64-bit NEON, 4 by 2 in WebAssembly,
// where the browser needs some for itself, and otherwise 6 by 2.
template <class D>
constexpr int kTileRows = kMultipliesByLanes<D> ? 5
                          : HWY_ARCH_WASM       ? 4
                                                : 6;
template <class D>
constexpr int kPanelVectors = kLanes<D> > 1 && (HWY_ARCH_ARM_A64 || kLanes<D> == 16) ? 4 : 2;
template <class D>
constexpr int64_t kPanelColumns = kPanelVectors<D>* kLanes<D>;

// Some rows of one panel, and where the rows after them are stored.
template <class T>
struct SlabWeights {
  const T* floats;
  const void* next;
  int64_t stored_row_bytes;
};

// All rows by one slab of one panel.
template <class T>
struct Slab {
  const int64_t* taps;
  int64_t tap_count;
  int64_t depth_start;
  int64_t depth;
  SlabWeights<T> weights;
  /// What the sums start from: the bias with a stride of 0, or the sums of earlier slabs.
  const T* start;
  int64_t start_stride;
  T* out;
  int64_t out_stride;
  Finish<T> finish;
  bool prefetches;
};

// Each tile fetches its share of the next slab, so that weights from main memory arrive while there is work to do.
struct Prefetcher {
  uintptr_t next;
  uintptr_t step;
};

// Takes `w`, which is vector kIndex of the weights, and all after it. A little core runs in order, so each is loaded a
// step before its use.
template <class D, int kIndex, int kRows, int kVectors>
HWY_INLINE void add_lane_products(const hn::Vec<D> (&x)[kRows], hn::Vec<D> w, const Lane<D>* weights,
                                  hn::Vec<D> (&sums)[kRows][kVectors]) {
  constexpr bool kIsLast = kIndex + 1 == kLanes<D> * kVectors;
  const auto next = kIsLast ? w : hn::LoadU(D(), weights + (kIndex + 1) * kLanes<D>);
  keep_order();
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
    auto& sum = sums[r][kIndex % kVectors];
    sum = hn::MulAdd(hn::Broadcast<kIndex / kVectors>(x[r]), w, sum);
  }
  if constexpr (!kIsLast) add_lane_products<D, kIndex + 1>(x, next, weights, sums);
}

template <class D, int kRows, int kVectors>
HWY_INLINE void add_step(const Lane<D>* const (&rows)[kRows], int64_t k, const Lane<D>* weights,
                         hn::Vec<D> (&sums)[kRows][kVectors]) {
  const D d;
  hn::Vec<D> w[kVectors];
  PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) w[v] = hn::LoadU(d, weights + v * kLanes<D>);
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
    const auto x = hn::Set(d, rows[r][k]);
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(x, w[v], sums[r][v]);
  }
}

// WebAssembly adds only a constant to an address for free, so each row has a pointer that moves.
template <class D, int kSteps, int kRows, int kVectors>
HWY_INLINE void add_steps(const Lane<D>* (&rows)[kRows], const Lane<D>*& weights, size_t count,
                          hn::Vec<D> (&sums)[kRows][kVectors]) {
#pragma GCC unroll 1
  for (; count > 0; --count) {
    PENLIGHT_UNROLL for (int i = 0; i < kSteps; ++i) {
      add_step<D>(rows, i, weights + i * kVectors * kLanes<D>, sums);
      PENLIGHT_UNROLL for (int s = 0; s < kRows * kVectors; ++s) settle(sums[s / kVectors][s % kVectors].raw);
    }
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) settle(rows[r] += kSteps);
    settle(weights += kSteps * kVectors * kLanes<D>);
  }
}

template <class D, int kRows, int kVectors>
HWY_INLINE void gemm_tile(const Slab<Lane<D>>& slab, const Lane<D>* const* rows, int64_t first, Prefetcher& ahead) {
  using T = Lane<D>;
  const D d;
  hn::Vec<D> sums[kRows][kVectors];
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
    const T* start = slab.start + (first + r) * slab.start_stride;
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::LoadU(d, start + v * kLanes<D>);
  }

  const T* HWY_RESTRICT weights = slab.weights.floats;
  uintptr_t next = ahead.next;
  const uintptr_t step = ahead.step;
  const T* row[kRows];
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) row[r] = rows[first + r];
  for (int64_t tap = 0; tap < slab.tap_count; ++tap) {
    int64_t k = slab.taps[tap] + slab.depth_start;
    const int64_t end = k + slab.depth;
    if constexpr (HWY_ARCH_WASM && kLanes < D >> 1) {
      const T* at[kRows];
      const T* from = weights;
      PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) at[r] = row[r] + k;
      add_steps<D, 4>(at, from, static_cast<size_t>(slab.depth) / 4, sums);
      add_steps<D, 1>(at, from, static_cast<size_t>(slab.depth) % 4, sums);
      weights = from;
      continue;
    }
    if constexpr (kMultipliesByLanes<D>) {
      for (; k + kLanes<D> <= end; k += kLanes<D>) {
        const auto w = hn::LoadU(d, weights);
        hn::Vec<D> x[kRows];
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) x[r] = hn::LoadU(d, row[r] + k);
        fetch_early(nullptr, next);
        next += kLanes<D> * step;
        add_lane_products<D, 0>(x, w, weights, sums);
        weights += kLanes<D> * kVectors * kLanes<D>;
      }
    }
    // Where two threads share a core, the loop's own instructions would take a quarter of the time.
    if constexpr (HWY_TARGET == HWY_AVX2 && kLanes<D> == 8 && kRows >= 5 && !kIsSelectiveBuild) {
      constexpr int kSteps = 3;
      for (; k + kSteps <= end; k += kSteps, next += kSteps * step) {
        fetch_early(nullptr, next);
        PENLIGHT_UNROLL for (int i = 0; i < kSteps; ++i)
            add_step<D>(row, k + i, weights + i * kVectors * kLanes<D>, sums);
        weights += kSteps * kVectors * kLanes<D>;
      }
    }
    for (; k < end; ++k, next += step, weights += kVectors * kLanes<D>) {
      fetch_early(nullptr, next);
      add_step<D>(row, k, weights, sums);
    }
  }
  ahead.next = next;

  const int64_t stride = slab.out_stride;
  if (slab.finish.residual != nullptr) {
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      const T* residual = slab.finish.residual + (first + r) * stride;
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = hn::Add(sums[r][v], hn::LoadU(d, residual + v * kLanes<D>));
      }
    }
  }
  if (slab.finish.clamps) {
    const auto lower = hn::Set(d, slab.finish.lower);
    const auto upper = hn::Set(d, slab.finish.upper);
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = held_between(sums[r][v], lower, upper);
    }
  }
  T* out = slab.out + first * stride;
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[r][v], d, out + r * stride + v * kLanes<D>);
  }
}

template <class D, int kRows, int kVectors>
HWY_NOINLINE void gemm_tiles(const Slab<Lane<D>>& slab, const Lane<D>* const* rows, int64_t first, int64_t count,
                             Prefetcher& ahead) {
  for (int64_t i = 0; i < count; ++i) gemm_tile<D, kRows, kVectors>(slab, rows, first + i * kRows, ahead);
}

template <class D, int kVectors>
void gemm_slab(const Slab<Lane<D>>& slab, std::span<const Lane<D>* const> rows) {
  // Tiles one vector wide are taller, to have enough sums under way.
  constexpr int kMostRows = kVectors == 1 && kLanes < D >> 1 ? (HWY_ARCH_WASM ? 6 : 8) : kTileRows<D>;
  static constexpr auto kByHeight = []<int... kRows>(std::integer_sequence<int, kRows...> /*heights*/) {
    return std::array{gemm_tiles<D, kRows + 1, kVectors>...};
  }
  (std::make_integer_sequence<int, kMostRows>());
  // Tiles of nearly equal height, since one or two rows alone can't keep the multipliers busy.
  const auto count = static_cast<uint32_t>(rows.size());
  const uint32_t tiles = (count + kMostRows - 1) / kMostRows;
  const uint32_t height = count / tiles;
  const uint32_t taller = count % tiles;
  const auto row_bytes = static_cast<uint32_t>(slab.weights.stored_row_bytes);
  Prefetcher ahead{reinterpret_cast<uintptr_t>(slab.weights.next),
                   slab.prefetches ? (row_bytes + tiles - 1) / tiles : 0};
  if (taller > 0) kByHeight[height](slab, rows.data(), 0, taller, ahead);
  kByHeight[height - 1](slab, rows.data(), int64_t{taller} * (height + 1), tiles - taller, ahead);
}

template <class D, int kVectors = kPanelVectors<D>>
HWY_INLINE void gemm_slab_of_width(int64_t vectors, const Slab<Lane<D>>& slab, std::span<const Lane<D>* const> rows) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return gemm_slab_of_width<D, kVectors - 1>(vectors, slab, rows);
  }
  gemm_slab<D, kVectors>(slab, rows);
}

// The last columns of a product, when they don't fill a vector: their sums are finished from the stack.
template <class D>
void finish_ragged(const Gemm<Lane<D>>& gemm, int64_t column, const Lane<D>* sums) {
  const D d;
  Finish<Lane<D>> clamp = gemm.finish;
  clamp.residual = nullptr;
  for (int64_t row = 0; row < std::ssize(gemm.rows); ++row) {
    for (int64_t i = column; i < gemm.columns; i += kLanes<D>) {
      const int64_t at = row * gemm.out_stride + i;
      auto sum = hn::LoadU(d, sums + row * kPanelColumns<D> + i - column);
      if (gemm.finish.residual != nullptr)
        sum = hn::Add(sum, load_some(d, gemm.finish.residual + at, gemm.columns - i));
      store_some(finished(d, sum, clamp, 0), d, gemm.out + at, gemm.columns - i);
    }
  }
}

// One or two rows have too few sums in a panel to hide a multiply-add's latency, so they take several panels at once.
// Returns how many columns that did.
template <class D, int kRows>
int64_t gemm_across_panels(const Gemm<Lane<D>>& gemm) {
  using T = Lane<D>;
  constexpr int kVectors = 8 / kRows;
  constexpr int64_t kWidth = kVectors * kLanes<D>;
  const D d;
  const int64_t panel_size =
      (gemm.rows_before + std::ssize(gemm.taps) * gemm.depth + gemm.rows_after) * kPanelColumns<D>;
  int64_t column = 0;
  for (; column + kWidth <= gemm.columns; column += kWidth) {
    hn::Vec<D> sums[kRows * kVectors];
    PENLIGHT_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i] =
        bias_of(d, gemm.finish, column + i % kVectors * kLanes<D>);
    const T* weights = panel_start(gemm, column, kPanelColumns<D>);
    for (const int64_t tap : gemm.taps) {
      for (int64_t k = tap, end = tap + gemm.depth; k < end; ++k, weights += kPanelColumns<D>) {
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
          const auto w = hn::LoadU(d, weights + v / kPanelVectors<D> * panel_size + v % kPanelVectors<D> * kLanes<D>);
          PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
            sums[r * kVectors + v] = hn::MulAdd(hn::Set(d, gemm.rows[r][k]), w, sums[r * kVectors + v]);
          }
        }
      }
    }
    PENLIGHT_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
      const int64_t at = i / kVectors * gemm.out_stride + column + i % kVectors * kLanes<D>;
      hn::StoreU(finished(d, sums[i], gemm.finish, at), d, gemm.out + at);
    }
  }
  return column;
}

// The same for one row, with each weight widened in a register. Its sums have the same order, and so the same bits.
template <StoredType kType>
int64_t stored_across_panels(const Gemm<float>& gemm) {
  constexpr int kVectors = 8;
  constexpr int kInPanel = kPanelVectors<Floats>;
  constexpr int64_t kStep = kLanes<Floats>;
  const Floats d;
  int64_t column = 0;
  for (; column + kVectors * kStep <= gemm.columns; column += kVectors * kStep) {
    FloatVector sums[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = bias_of(d, gemm.finish, column + v * kStep);
    StoredRows<kType> weights(*gemm.stored, column, kPanelColumns<Floats>, gemm.rows_before);
    for (const int64_t tap : gemm.taps) {
      for (const float *x = gemm.rows[0] + tap, *end = x + gemm.depth; x != end; ++x, weights.next()) {
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
            hn::MulAdd(splat(*x), weights.load(v / kInPanel, v % kInPanel * kStep), sums[v]);
      }
    }
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(finished(d, sums[v], gemm.finish, column + v * kStep), d, gemm.out + column + v * kStep);
    }
  }
  return column;
}

// From `column` on. `slab_at(column, width, first row, count)` gives some rows of a panel, in at most `slab_bytes`.
template <class D, class SlabAt>
HWY_INLINE void gemm_by_slabs(const Gemm<Lane<D>>& gemm, int64_t column, int64_t slab_bytes, const SlabAt& slab_at) {
  using T = Lane<D>;
  constexpr int64_t kColumns = kPanelColumns<D>;
  const auto tap_count = std::ssize(gemm.taps);
  const int64_t row_bytes = HWY_MIN(kColumns, round_up(gemm.columns, kLanes<D>)) * sizeof(T);
  const int64_t most_depth = HWY_MAX(slab_bytes / row_bytes, 1);
  // A slab is several short taps, or a part of a long one.
  const bool is_one_slab = tap_count * gemm.depth <= most_depth;
  const int64_t slab_taps = is_one_slab ? tap_count : HWY_MAX(most_depth / gemm.depth, 1);
  const int64_t slab_depth = is_one_slab ? gemm.depth : ceil_div(gemm.depth, ceil_div(gemm.depth, most_depth));

  HWY_ALIGN T partial[kMaxGemmRows * kColumns];
  for (; column < gemm.columns; column += kColumns) {
    const int64_t width = HWY_MIN(kColumns, gemm.columns - column);
    const int64_t vectors = ceil_div(width, kLanes<D>);
    const bool is_ragged = width % kLanes<D> != 0;
    HWY_ALIGN T bias[kColumns] = {};
    Slab<T> slab{nullptr, 0, 0, 0, {}, bias, 0, partial, kColumns, {}, gemm.prefetches};
    if (gemm.finish.bias != nullptr && !is_ragged) slab.start = gemm.finish.bias + column;
    if (gemm.finish.bias != nullptr && is_ragged) std::memcpy(bias, gemm.finish.bias + column, width * sizeof(T));

    for (int64_t tap = 0, done = 0; tap < tap_count;) {
      slab.taps = &gemm.taps[tap];
      slab.tap_count = HWY_MIN(slab_taps, tap_count - tap);
      slab.depth_start = done;
      slab.depth = HWY_MIN(slab_depth, gemm.depth - done);
      slab.weights = slab_at(column, vectors * kLanes<D>, tap * gemm.depth + done, slab.tap_count * slab.depth);
      done += slab.depth;
      if (done == gemm.depth) {
        done = 0;
        tap += slab.tap_count;
      }
      if (tap == tap_count && !is_ragged) {
        slab.out = gemm.out + column;
        slab.out_stride = gemm.out_stride;
        slab.finish = gemm.finish.advanced(column, column);
      }
      gemm_slab_of_width<D>(vectors, slab, gemm.rows);
      slab.start = partial;
      slab.start_stride = kColumns;
    }
    if (is_ragged) finish_ragged<D>(gemm, column, partial);
  }
}

// Several rows share a slab that was widened once, into the first-level cache.
HWY_NOINLINE void gemm_stored(const Gemm<float>& gemm) {
  constexpr std::array kAcross = {stored_across_panels<StoredType::Float16>, stored_across_panels<StoredType::BFloat16>,
                                  stored_across_panels<StoredType::Integers>,
                                  stored_across_panels<StoredType::IntegersWithOffsets>};
  constexpr std::array kWiden = {widen_rows<StoredType::Float16>, widen_rows<StoredType::BFloat16>,
                                 widen_rows<StoredType::Integers>, widen_rows<StoredType::IntegersWithOffsets>};
  constexpr int64_t kSlabBytes = 20 << 10;
  const auto type = static_cast<size_t>(gemm.stored->type);
  const bool is_half = gemm.stored->type == StoredType::Float16 || gemm.stored->type == StoredType::BFloat16;
  const int64_t bits = is_half ? 16 : gemm.stored->bits;
  HWY_ALIGN float slab[kSlabBytes / sizeof(float)];
  gemm_by_slabs<Floats>(gemm, gemm.rows.size() == 1 ? kAcross[type](gemm) : 0, HWY_MIN(gemm.slab_bytes, kSlabBytes),
                        [&](int64_t column, int64_t width, int64_t first, int64_t count) HWY_ATTR {
                          const std::byte* next =
                              kWiden[type](*gemm.stored, column, width, gemm.rows_before + first, count, slab);
                          return SlabWeights<float>{slab, next, width * bits / 8};
                        });
}

template <class D>
HWY_NOINLINE void gemm_packed(const Gemm<Lane<D>>& gemm) {
  int64_t done = 0;
  if constexpr (kLanes<D> != 1) {
    if (gemm.rows.size() == 1) done = gemm_across_panels<D, 1>(gemm);
    if (gemm.rows.size() == 2 && kPanelVectors<D> == 2) done = gemm_across_panels<D, 2>(gemm);
  }
  // Slabs repay their cost only if several tiles use them.
  gemm_by_slabs<D>(gemm, done, gemm.slab_bytes * (std::ssize(gemm.rows) > kTileRows<D> ? 1 : 4),
                   [&](int64_t column, int64_t width, int64_t first, int64_t count) HWY_ATTR {
                     const Lane<D>* rows = panel_start(gemm, column, width) + first * width;
                     return SlabWeights<Lane<D>>{rows, rows + count * width, width * int64_t{sizeof(Lane<D>)}};
                   });
}

template <class D>
void gemm(const Gemm<Lane<D>>& gemm) {
  if constexpr (std::is_same_v<D, Floats>) {
    if (gemm.stored != nullptr) return gemm_stored(gemm);
    if (gemm.by_columns) return gemm_by_columns(gemm);
  }
  gemm_packed<D>(gemm);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
