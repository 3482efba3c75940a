// Attention for a few queries, which reads keys and values where they lie.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

void scale_in_place(float* x, int64_t count, float factor) { shift_and_scale<Floats>(x, count, 0, factor, 0, x); }

template <DType kType>
HWY_INLINE FloatVector load_cached(const std::byte* row, int64_t at) {
  if constexpr (kType == DType::Float32) {
    return hn::LoadU(Floats(), reinterpret_cast<const float*>(row) + at);
  } else {
    return from_float16(hn::LoadU(Halves(), reinterpret_cast<const uint16_t*>(row) + at));
  }
}

HWY_INLINE void fetch_row(const CachedRows& rows, int64_t index) {
  if (rows.ahead == nullptr) return;
  const std::byte* row = rows.ahead + index * rows.stride;
  for (int64_t i = 0; i < rows.width * (rows.dtype == DType::Float32 ? 4 : 2); i += 64)
    __builtin_prefetch(row + i, 0, 2);
}

// The sum of each vector's lanes, in a lane of its own.
template <int64_t kCount>
HWY_INLINE FloatVector sums_of_lanes(const FloatVector* vectors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kCount > 1) {
    const FloatVector first = sums_of_lanes<kCount / 2>(vectors);
    const FloatVector second = sums_of_lanes<kCount / 2>(vectors + kCount / 2);
    return hn::Add(hn::ConcatEven(Floats(), second, first), hn::ConcatOdd(Floats(), second, first));
  }
#endif
  return vectors[0];
}

HWY_NOINLINE void store_sums_of_lanes(const FloatVector* vectors, float* out) {
  hn::StoreU(sums_of_lanes<kLanes<Floats>>(vectors), Floats(), out);
}

template <DType kType, int kQueries>
void score_keys_as(const CachedRows& shared, const float* queries, float* scores) {
  constexpr int64_t kKeys = HWY_MIN(kLanes<Floats>, 4);
  const CachedRows keys = shared;  // A copy, which the stores can't change.
  FloatVector parts[kQueries][kLanes<Floats>];
  for (int64_t first = 0; first < keys.count; first += kLanes<Floats>) {
    for (int64_t key = 0; key < kLanes<Floats>; key += kKeys) {
      const std::byte* rows[kKeys];
      FloatVector sums[kKeys][kQueries];
      PENLIGHT_UNROLL for (int k = 0; k < kKeys; ++k) {
        const int64_t index = HWY_MIN(first + key + k, keys.count - 1);
        rows[k] = keys.start + index * keys.stride;
        fetch_row(keys, index);
        PENLIGHT_UNROLL for (int q = 0; q < kQueries; ++q) sums[k][q] = hn::Zero(Floats());
      }
      for (int64_t i = 0; i < keys.width; i += kLanes<Floats>) {
        PENLIGHT_UNROLL for (int k = 0; k < kKeys; ++k) {
          const FloatVector part = load_cached<kType>(rows[k], i);
          PENLIGHT_UNROLL for (int q = 0; q < kQueries; ++q) sums[k][q] =
              hn::MulAdd(part, hn::LoadU(Floats(), queries + q * keys.width + i), sums[k][q]);
        }
      }
      PENLIGHT_UNROLL for (int k = 0; k < kKeys; ++k) {
        PENLIGHT_UNROLL for (int q = 0; q < kQueries; ++q) parts[q][key + k] = sums[k][q];
      }
    }
    for (int q = 0; q < kQueries; ++q) store_sums_of_lanes(parts[q], scores + q * kChunkKeys + first);
  }
}

template <DType kType, int kQueries, int kVectors>
HWY_INLINE void weigh_columns(const CachedRows& values, int64_t column, const float* weights, float* out) {
  FloatVector sums[kQueries][kVectors];
  PENLIGHT_UNROLL for (int q = 0; q < kQueries; ++q) {
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[q][v] = hn::Zero(Floats());
  }
  for (int64_t row = 0; row < values.count; ++row) {
    if (column == 0) fetch_row(values, row);
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const FloatVector part = load_cached<kType>(values.start + row * values.stride, column + v * kLanes<Floats>);
      PENLIGHT_UNROLL for (int q = 0; q < kQueries; ++q) sums[q][v] =
          hn::MulAdd(part, splat(weights[q * kChunkKeys + row]), sums[q][v]);
    }
  }
  PENLIGHT_UNROLL for (int q = 0; q < kQueries; ++q) {
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v)
        hn::StoreU(sums[q][v], Floats(), out + q * values.width + column + v * kLanes<Floats>);
  }
}

template <DType kType, int kQueries>
void weigh_values_as(const CachedRows& shared, const float* weights, float* out) {
  constexpr int kVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 || kQueries < 3 ? 4 : 2;
  const CachedRows values = shared;
  int64_t column = 0;
  for (; column + kVectors * kLanes<Floats> <= values.width; column += kVectors * kLanes<Floats>)
    weigh_columns<kType, kQueries, kVectors>(values, column, weights, out);
  for (; column < values.width; column += kLanes<Floats>)
    weigh_columns<kType, kQueries, 1>(values, column, weights, out);
}

template <int kQueries = kChunkQueries>
void score_keys(const CachedRows& keys, const float* queries, int64_t count, float* scores) {
  if constexpr (kQueries > 1) {
    if (count < kQueries) return score_keys<kQueries - 1>(keys, queries, count, scores);
  }
  (keys.dtype == DType::Float32 ? score_keys_as<DType::Float32, kQueries>
                                : score_keys_as<DType::Float16, kQueries>)(keys, queries, scores);
}

template <int kQueries = kChunkQueries>
void weigh_values(const CachedRows& values, const float* weights, int64_t count, float* out) {
  if constexpr (kQueries > 1) {
    if (count < kQueries) return weigh_values<kQueries - 1>(values, weights, count, out);
  }
  (values.dtype == DType::Float32 ? weigh_values_as<DType::Float32, kQueries>
                                  : weigh_values_as<DType::Float16, kQueries>)(values, weights, out);
}

PartialSoftmax exponentiate(float* row, int64_t count) {
  constexpr float kNever = identity_of<Reduction::Max, float>();
  const Floats d;
  const float top = largest_number<Floats>(row, count);
  const FloatVector shift = splat(top == kNever ? 0 : top);
  return {top, sum_of<Floats>(count, [&](int64_t i, int64_t left) HWY_ATTR {
            const auto power = quick_exponential<Floats, false>(d, hn::Sub(load_some(d, row + i, left, kNever), shift));
            store_some(power, d, row + i, left);
            return power;
          })};
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
