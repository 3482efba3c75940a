#include <algorithm>
#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"
#include "ops/signal/fourier.h"

namespace penlight::impl {
namespace {

using Kind = Fft::Kind;
using Flag = std::optional<bool>;

struct Framing {
  Framing(int64_t n_fft, OptionalInt hop_length, OptionalInt win_length)
      : size(n_fft), hop(hop_length.value_or(n_fft / 4)), window_size(win_length.value_or(n_fft)) {
    require(size > 0 && size <= kMaxElements && hop > 0 && hop <= kMaxElements,
            "n_fft {} and hop_length {} must be positive", size, hop);
    require(window_size > 0 && window_size <= size, "win_length must be from 1 to n_fft = {}, got {}", size,
            window_size);
  }

  // In the middle of a whole frame.
  Tensor centred(const OptionalTensor& window, DType dtype) const {
    const Tensor weights = window ? *window : repeated(1, {window_size}, dtype);
    require(weights.sizes() == Dims{window_size}, "expected a window of {} elements, got {}", window_size, weights);
    const int64_t before = (size - window_size) / 2;
    return pad_dim(weights, 0, before, size - window_size - before);
  }

  int64_t size;
  int64_t hop;
  int64_t window_size;
};

Tensor stft_centred(const Tensor& self, int64_t n_fft, OptionalInt hop_length, OptionalInt win_length,
                    const OptionalTensor& window, bool center, std::string_view pad_mode, bool normalized,
                    Flag onesided, Flag return_complex, Flag align_to_window) {
  const Framing framing(n_fft, hop_length, win_length);
  require(self.rank() == 1 || self.rank() == 2, "expected a signal [L] or a batch [N,L], got {}", self);
  require(fractional_dtype(self.dtype()) == self.dtype(), "expected a floating-point or complex signal, got {}", self);
  if (align_to_window.value_or(false)) fail(ErrorCode::Unsupported, "align_to_window is not supported");
  Tensor signal = self;
  if (center) {
    signal = pad_mode == "constant" ? pad_dim(self, -1, n_fft / 2, n_fft / 2)
                                    : extend_dim(self, -1, n_fft / 2, n_fft / 2, pad_mode);
  }
  require(signal.size(-1) >= n_fft, "the signal {} is shorter than n_fft = {}", self, n_fft);
  const Tensor frames = unfold(signal, -1, n_fft, framing.hop) * framing.centred(window, real_dtype(self.dtype()));
  const bool complex_input = is_complex(frames.dtype());
  const Kind kind = onesided.value_or(!complex_input) ? Kind::RealForward : Kind::Forward;
  const double scale = normalized ? 1 / std::sqrt(static_cast<double>(n_fft)) : 1;
  const Tensor spectrum = transpose(fourier(frames, kind, n_fft, -1, scale), -1, -2);
  // PyTorch 2 wants `return_complex` spelled out. Older files leave it out, and mean pairs of reals.
  return return_complex.value_or(complex_input) ? spectrum : view_as_real(spectrum);
}

Tensor stft(const Tensor& self, int64_t n_fft, OptionalInt hop_length, OptionalInt win_length,
            const OptionalTensor& window, bool normalized, Flag onesided, Flag return_complex, Flag align_to_window) {
  return stft_centred(self, n_fft, hop_length, win_length, window, false, "", normalized, onesided, return_complex,
                      align_to_window);
}

// From [..., frames, size] to [..., samples], with each frame `hop` after the one before. A frame is cut into pieces
// of one hop, and the n-th pieces of all frames lie side by side.
Tensor overlap_add(const Tensor& frames, int64_t hop) {
  const int64_t size = frames.size(-1);
  const int64_t pieces = ceil_div(size, hop);
  const Tensor cut = unflatten(pad_dim(frames, -1, 0, pieces * hop - size), -1, {pieces, hop});
  Tensor total;
  for (int64_t i = 0; i < pieces; ++i) {
    const Tensor shifted = pad_dim(select(cut, -2, i), -2, i, pieces - 1 - i);
    total = i == 0 ? shifted : total + shifted;
  }
  return narrow(flatten(total, -2, -1), -1, 0, size + hop * (frames.size(-2) - 1));
}

Tensor istft(const Tensor& self, int64_t n_fft, OptionalInt hop_length, OptionalInt win_length,
             const OptionalTensor& window, bool center, bool normalized, Flag onesided, OptionalInt length,
             bool return_complex) {
  const Framing framing(n_fft, hop_length, win_length);
  // Before PyTorch 2, pairs of reals were accepted.
  const Tensor spectrum = is_complex(self.dtype()) ? self : make_complex(select(self, -1, 0), select(self, -1, 1));
  require(
      (spectrum.rank() == 2 || spectrum.rank() == 3) && self.numel() > 0 && (spectrum.is(self) || self.size(-1) == 2),
      "expected a complex spectrogram [F,T] or a batch [N,F,T], got {}", self);
  const bool half = onesided.value_or(spectrum.size(-2) != n_fft);
  const int64_t bins = half ? n_fft / 2 + 1 : n_fft;
  require(spectrum.size(-2) == bins, "n_fft = {} needs {} frequencies, but {} has {}", n_fft, bins, self,
          spectrum.size(-2));
  require(!half || !return_complex, "a one-sided spectrogram gives a real signal, but return_complex is set");
  require(length.value_or(0) >= 0 && length.value_or(0) <= kMaxElements, "the length {} is out of range",
          length.value_or(0));

  const Tensor weights = framing.centred(window, real_dtype(spectrum.dtype()));
  const int64_t start = center ? n_fft / 2 : 0;
  const OptionalInt end = length ? OptionalInt(start + *length) : start > 0 ? OptionalInt(-start) : std::nullopt;
  const auto assemble = [&](const Tensor& frames) {
    return slice(overlap_add(frames, framing.hop), -1, start, end, 1);
  };
  const Tensor envelope = assemble(expand(weights * weights, {spectrum.size(-1), n_fft}));
  const double least = item(reduce(abs(envelope), Reduction::Min, {}, false)).to_double();
  require(least >= 1e-11, "the windows must overlap and cover every sample, but their least total weight is {}", least);

  const auto points = static_cast<double>(n_fft);
  const Tensor frames = fourier(transpose(spectrum, -1, -2), return_complex ? Kind::Inverse : Kind::RealInverse, n_fft,
                                -1, 1 / (normalized ? std::sqrt(points) : points));
  const Tensor signal = assemble(frames * weights) / envelope;
  return pad_dim(signal, -1, 0, length.value_or(signal.size(-1)) - signal.size(-1));
}

}  // namespace

void add_spectrogram(Registry& ops) {
  constexpr std::string_view kHead =
      "Tensor self, int n_fft, int? hop_length=None, int? win_length=None, Tensor? window=None";
  constexpr std::string_view kTail =
      "bool normalized=False, bool? onesided=None, bool? return_complex=None, bool? align_to_window=None";
  ops.add(fmt::format("aten::stft({}, {}) -> Tensor", kHead, kTail), stft);
  ops.add(fmt::format("aten::stft.center({}, bool center=True, str pad_mode='reflect', {}) -> Tensor", kHead, kTail),
          stft_centred);
  ops.add(fmt::format("aten::istft({}, bool center=True, bool normalized=False, bool? onesided=None, int? length=None, "
                      "bool return_complex=False) -> Tensor",
                      kHead),
          istft);
}

}  // namespace penlight::impl
