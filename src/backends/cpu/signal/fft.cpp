#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "backends/cpu/compile.h"
#include "backends/cpu/signal/complex_fft.h"

namespace penlight::impl::cpu {
namespace {

// GCC drops the attribute from an alias of a template's parameter.
using FloatLanes = float __attribute__((vector_size(16)));
using DoubleLanes = double __attribute__((vector_size(16)));

// Transforms a batch, one signal in each lane. A real signal of even length is taken as half as many complex points,
// whose spectrum is then untangled.
template <class T>
class BatchedFft {
 public:
  BatchedFft(const Fft& fft, const Node& node, const Context& context)
      : context_(context),
        kind_(fft.kind),
        length_(fft.length),
        is_halved_((kind_ == Fft::Kind::RealForward || kind_ == Fft::Kind::RealInverse) && length_ % 2 == 0),
        points_(is_halved_ ? length_ / 2 : length_),
        transform_(points_, context.simd.of<T>()),
        roots_(length_, is_halved_ ? points_ + 1 : 0),
        signals_(numel(node.type.sizes.slice(0, node.type.rank() - (kind_ == Fft::Kind::RealInverse ? 1 : 2)))),
        in_size_(node.operands[0].view.numel() / signals_),
        out_size_(node.numel() / signals_),
        width_(signals_ < context.simd.of<T>().lanes ? 1 : context.simd.of<T>().lanes),
        part_size_(transform_.capacity() * width_ + kStagger),
        memory_(scratch_.add<T>(4 * part_size_, context.threads())) {}

  uint64_t scratch_bytes() const { return scratch_.bytes(); }
  size_t table_bytes() const { return transform_.table_bytes() + 2 * sizeof(T) * roots_.sines.size(); }

  void operator()(const KernelCall& call) const {
    context_.for_ranges(ceil_div(signals_, width_), 8 * part_size_, [&](int64_t first, int64_t end, int thread) {
      for (int64_t signal = first * width_; signal < end * width_; signal += width_) {
        run_group(call.in<T>(0) + signal * in_size_, std::min(width_, signals_ - signal), memory_.of(call, thread),
                  call.out<T>() + signal * out_size_);
      }
    });
  }

 private:
  // Keeps the four arrays, whose lengths are often a power of two, out of each other's cache sets.
  static constexpr int64_t kStagger = 48;

  // Neighbouring signals of those that lie side by side, `stride` of them.
  template <class Lanes>
  struct Column {
    Lanes operator[](int64_t i) const {
      Lanes lanes;
      std::memcpy(&lanes, start + i * stride, sizeof(lanes));
      return lanes;
    }
    void set(int64_t i, Lanes lanes) const { std::memcpy(start + i * stride, &lanes, sizeof(lanes)); }

    T* start;
    int64_t stride;
  };

  // Calls `visit(column)`, where `column(start)` gives some lanes of an array, until all have been visited.
  template <class Visit>
  static void each_column(int64_t width, const Visit& visit) {
    using Vector = std::conditional_t<std::is_same_v<T, float>, FloatLanes, DoubleLanes>;
    constexpr int64_t kLanes = 16 / sizeof(T);
    int64_t j = 0;
    for (; j + kLanes <= width; j += kLanes) visit([=](T* start) { return Column<Vector>{start + j, width}; });
    for (; j < width; ++j) visit([=](T* start) { return Column<T>{start + j, width}; });
  }

  void run_group(const T* in, int64_t width, T* memory, T* out) const {
    const bool is_inverse = kind_ == Fft::Kind::Inverse || kind_ == Fft::Kind::RealInverse;
    const auto turn = [](const T* from, int64_t rows, int64_t columns, T* to) {
      StridedCopy({rows, columns}, {columns, 1}, {1, rows}, sizeof(T))
          .run(reinterpret_cast<const std::byte*>(from), reinterpret_cast<std::byte*>(to));
    };
    Signals<T> data{memory, memory + part_size_};
    T* spare = memory + 2 * part_size_;
    turn(in, width, in_size_, spare);
    each_column(width, [&](auto column) { load(column(spare), column(data.real), column(data.imag)); });
    if (is_inverse) std::swap(data.real, data.imag);
    data = transform_.run(data, {spare, spare + part_size_}, width);
    if (is_inverse) std::swap(data.real, data.imag);
    if (data.real >= spare) spare = memory;
    each_column(width, [&](auto column) { store(column(data.real), column(data.imag), column(spare)); });
    turn(spare, out_size_, width, out);
  }

  template <class Lanes>
  void load(Column<Lanes> in, Column<Lanes> reals, Column<Lanes> imags) const {
    const int64_t points = points_;
    const auto set = [&](int64_t i, Lanes real, Lanes imag) {
      reals.set(i, real);
      imags.set(i, imag);
    };
    if (kind_ == Fft::Kind::RealInverse && is_halved_) {
      // The first and last bins of a real signal have no imaginary part, so what they hold there is ignored.
      set(0, in[0] + in[2 * points], in[0] - in[2 * points]);
      for (int64_t k = 1; k < points; ++k) {
        const int64_t mirror = 2 * (points - k);
        const Lanes real = in[2 * k] - in[mirror];
        const Lanes imag = in[2 * k + 1] + in[mirror + 1];
        set(k, in[2 * k] + in[mirror] - (imag * roots_.cosines[k] - real * roots_.sines[k]),
            in[2 * k + 1] - in[mirror + 1] + (real * roots_.cosines[k] + imag * roots_.sines[k]));
      }
    } else if (kind_ == Fft::Kind::RealInverse) {
      set(0, in[0], Lanes{});
      for (int64_t k = 1; 2 * k < points; ++k) {
        set(k, in[2 * k], in[2 * k + 1]);
        set(points - k, in[2 * k], -in[2 * k + 1]);
      }
    } else if (kind_ == Fft::Kind::RealForward && !is_halved_) {
      for (int64_t i = 0; i < points; ++i) set(i, in[i], Lanes{});
    } else {
      for (int64_t i = 0; i < points; ++i) set(i, in[2 * i], in[2 * i + 1]);
    }
  }

  template <class Lanes>
  void store(Column<Lanes> reals, Column<Lanes> imags, Column<Lanes> out) const {
    const int64_t points = points_;
    const auto set = [&](int64_t i, Lanes real, Lanes imag) {
      out.set(2 * i, real);
      out.set(2 * i + 1, imag);
    };
    if (kind_ == Fft::Kind::RealForward && is_halved_) {
      set(0, reals[0] + imags[0], Lanes{});
      set(points, reals[0] - imags[0], Lanes{});
      for (int64_t k = 1; k < points; ++k) {
        const int64_t mirror = points - k;
        const Lanes real = imags[k] + imags[mirror];
        const Lanes imag = reals[mirror] - reals[k];
        set(k, (reals[k] + reals[mirror] + real * roots_.cosines[k] - imag * roots_.sines[k]) / 2,
            (imags[k] - imags[mirror] + real * roots_.sines[k] + imag * roots_.cosines[k]) / 2);
      }
    } else if (kind_ == Fft::Kind::RealInverse && !is_halved_) {
      for (int64_t i = 0; i < points; ++i) out.set(i, reals[i]);
    } else {
      for (int64_t i = 0, count = out_size_ / 2; i < count; ++i) set(i, reals[i], imags[i]);
      if (kind_ == Fft::Kind::RealForward) out.set(1, Lanes{});
    }
  }

  const Context& context_;
  Fft::Kind kind_;
  int64_t length_;
  bool is_halved_;
  int64_t points_;
  ComplexFft<T> transform_;
  Roots<T> roots_;
  int64_t signals_;
  int64_t in_size_;
  int64_t out_size_;
  int64_t width_;
  int64_t part_size_;
  ScratchLayout scratch_;
  ScratchLayout::Part<T> memory_;
};

}  // namespace

Kernel compile(const Fft& fft, const Node& node, const Context& context) {
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) {
    BatchedFft<T> batched(fft, node, context);
    Kernel kernel{{}, batched.scratch_bytes(), batched.table_bytes()};
    kernel.run = std::move(batched);
    return kernel;
  });
}

}  // namespace penlight::impl::cpu
