#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/image.h"
#include "backends/cpu/products/epilogue.h"
#include "backends/cpu/products/pack.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// The products of bytes that cost as much as reading an element, which is the unit of `for_ranges`.
constexpr int64_t kInt8ProductsPerRead = 24;

// A MatMul is a convolution of a picture that is one pixel wide.
Image image_of(const Node& node, const Dims& sizes) {
  return Image(node.is<Conv>() ? sizes : Dims{1, sizes.back(), numel(sizes) / sizes.back(), 1});
}

// A Conv or MatMul of 8-bit integers or 16-bit floats. It multiplies bytes as they are, and starts each sum from what
// takes the zero point out again. Windows are read where they lie, in a copy if they need padding or the kernel another
// dtype. As a stage, a unit is a row of the result's pixels.
class NarrowProduct final : public Stage {
 public:
  NarrowProduct(const Node& node, const Context& context)
      : context_(context),
        kernel_(node.is_int8() ? *context.simd.int8 : *context.simd.halves),
        has_bytes_(node.is_int8()),
        rounds_(node.operands[0].dtype == DType::Float32 ? context.simd.cast_loop(DType::Float32, kernel_.row_dtype)
                                                         : nullptr),
        conv_(node.is<Conv>() ? static_cast<const Conv&>(*node.as<Conv>()) : Conv()),
        kernel_height_(node.is<Conv>() ? node.packed_weights().sizes[2] : 1),
        input_(image_of(node, node.operands[0].view.sizes)),
        padded_(input_.padded(conv_)),
        output_(image_of(node, node.type.sizes)),
        epilogue_(node.fusion().epilogue),
        result_(node.type.dtype),
        flip_((node.operands[0].dtype == DType::Int8) != (kernel_.row_dtype == DType::Int8) ? 0x80 : 0),
        element_(static_cast<int64_t>(size_of(kernel_.row_dtype))),
        columns_(output_.channels / conv_.groups),
        run_(node.packed_weights().pack.run),
        starts_(layout_.add<int32_t>(kernel_.panel_columns)),
        sums_(layout_.add<int32_t>(kMaxGemmRows * kernel_.panel_columns)) {
    taps_ = node.is<Conv>() ? window_taps(conv_, node.packed_weights().sizes, padded_) : std::vector<int64_t>{0};
    for (int64_t& tap : taps_) tap *= element_;
    depth_ = std::ssize(taps_) * round_up(run_, kernel_.step);
    most_rows_ = std::clamp(context.caches.second / 4 / depth_, 4 * kernel_.tile_rows, kMaxGemmRows);
    most_rows_ -= most_rows_ % kernel_.tile_rows;
    units = output_.batch * output_.height;
    unit_size = output_.row_size();
    product_rows = output_.width;
    weight_bytes = node.packed_weights().pack.size * (has_bytes_ ? 1 : element_);
    table_bytes = taps_.size() * sizeof(int64_t);
  }

  Range reads(Range some) const override { return rows_under(conv_.window[0], kernel_height_, input_, output_, some); }
  uint64_t scratch_bytes(int64_t count) const override {
    return layout_.bytes() + copy_bytes(padded_rows({0, std::min(count, output_.height)}).size());
  }

  void run(const StageCall& call) const override {
    for (Range rows{0, call.units.first}; rows.end < call.units.end;) {
      rows = {rows.end,
              needs_copy() ? std::min(call.units.end, round_up(rows.end + 1, output_.height)) : call.units.end};
      StageCall part = call;
      if (needs_copy()) {
        part.input = call.scratch + layout_.bytes();
        part.input_start = padded_rows(rows).first * padded_.row_size();
        copy_rows(call, padded_rows(rows), call.scratch + layout_.bytes());
      }
      for (int64_t group = 0; group < conv_.groups; ++group)
        run_pixels(part, {rows.first * output_.width, rows.end * output_.width}, group, {0, columns_});
    }
  }

  // Threads divide the pixels, and the channels too if there are few pixels.
  Kernel whole() const {
    ScratchLayout layout;
    const auto copy = layout.add<std::byte>(copy_bytes(padded_.batch * padded_.height));
    const auto scratch = layout.add<std::byte>(static_cast<int64_t>(layout_.bytes()), context_.threads());
    return {[*this, copy, scratch](const KernelCall& call) { run_all(call, copy.of(call), scratch); }, layout.bytes(),
            table_bytes};
  }

 private:
  // A tap of bytes that is no whole number of the kernel's steps is read on into what follows, against weights of 0.
  bool needs_copy() const {
    return padded_.size() != input_.size() ||
           (has_bytes_ ? flip_ != 0 || element_ > 1 || run_ % kernel_.step != 0 : rounds_ != nullptr);
  }
  uint8_t zero_byte(const KernelCall& call) const {
    return has_bytes_ ? *call.in<uint8_t>(kZeroPointOperand) ^ flip_ : 0;
  }
  int64_t copy_bytes(int64_t rows) const {
    return needs_copy() ? (rows * padded_.row_size() + kernel_.step) * element_ : 0;
  }
  Range padded_rows(Range rows) const {
    return padded_rows_under(conv_.window[0], kernel_height_, padded_, output_, rows);
  }

  void run_all(const KernelCall& call, std::byte* copy, const ScratchLayout::Part<std::byte>& scratch) const {
    const StageCall given{call, {0, units}, call.in(0), 0, call.result, nullptr};
    if (needs_copy()) {
      context_.for_ranges(padded_.batch * padded_.height, padded_.row_size() / 4 + 1,
                          [&](int64_t first, int64_t end, int /*thread*/) {
                            copy_rows(given, {first, end}, copy + first * padded_.row_size() * element_);
                          });
    }
    const int64_t pixels = units * output_.width;
    const int64_t row_blocks = ceil_div(pixels, most_rows_);
    const int64_t wanted =
        context_.threads() > 1 ? ceil_div(int64_t{2} * context_.threads(), row_blocks * conv_.groups) : 1;
    const int64_t width = round_up(ceil_div(columns_, wanted), kernel_.panel_columns);
    const int64_t cost = (depth_ / kInt8ProductsPerRead + 1) * width * std::max(pixels / row_blocks, kernel_.tile_rows);
    const int64_t blocks = row_blocks * conv_.groups;
    context_.for_ranges(blocks * ceil_div(columns_, width), cost, [&](int64_t first, int64_t end, int thread) {
      const StageCall own{call, {0, units}, needs_copy() ? copy : call.in(0), 0, call.result, scratch.of(call, thread)};
      for (int64_t block = first; block < end; ++block) {
        const int64_t part = block % blocks / conv_.groups;
        const int64_t column = block / blocks * width;
        run_pixels(own, {pixels * part / row_blocks, pixels * (part + 1) / row_blocks}, block % conv_.groups,
                   {column, std::min(column + width, columns_)});
      }
    });
  }

  void copy_rows(const StageCall& call, Range rows, std::byte* to) const {
    const uint8_t zero = zero_byte(call.kernel);
    const auto fill = [&](int64_t count) {
      if (element_ == 1) std::memset(to, zero, count);
      if (element_ > 1) std::fill_n(reinterpret_cast<uint16_t*>(to), count, zero);
      to += count * element_;
    };
    const auto copy = [&](int64_t first, int64_t count) {
      if (has_bytes_) {
        context_.simd.copy_bytes(call.in<uint8_t>(first), count, flip_, element_ > 1, to);
      } else if (rounds_ != nullptr) {
        rounds_(call.in<float>(first), nullptr, nullptr, to, count);
      } else {
        std::memcpy(to, call.in<uint16_t>(first), count * element_);
      }
      to += count * element_;
    };
    if (padded_.size() == input_.size()) return copy(rows.first * input_.row_size(), rows.size() * input_.row_size());
    for (int64_t row = rows.first; row < rows.end; ++row) {
      const int64_t y = row % padded_.height - conv_.window[0].pad_before;
      if (y < 0 || y >= input_.height) {
        fill(padded_.row_size());
        continue;
      }
      fill(conv_.window[1].pad_before * input_.channels);
      copy(input_.offset(row / padded_.height, y, 0), input_.row_size());
      fill(conv_.window[1].pad_after * input_.channels);
    }
  }

  // The call's input is the padded one.
  void find_windows(const StageCall& call, Range pixels, int64_t group, const std::byte** windows) const {
    const auto& [down, across] = conv_.window;
    const int64_t step = across.stride * padded_.channels * element_;
    int64_t x = pixels.first % output_.width;
    int64_t y = pixels.first / output_.width % output_.height;
    int64_t n = pixels.first / output_.width / output_.height;
    for (int64_t left = pixels.size(); left > 0; x = 0) {
      const int64_t start =
          padded_.offset(n, y * down.stride, x * across.stride) + group * (input_.channels / conv_.groups);
      const std::byte* first = call.input + (start - call.input_start) * element_;
      const int64_t count = std::min(left, output_.width - x);
      for (int64_t i = 0; i < count; ++i) *windows++ = first + i * step;
      left -= count;
      if (++y < output_.height) continue;
      y = 0;
      ++n;
    }
  }

  void run_pixels(const StageCall& call, Range pixels, int64_t group, Range columns) const {
    const BoundRescale rescale(epilogue_, result_, call.kernel, context_.simd);
    const uint8_t zero = zero_byte(call.kernel);
    const int32_t zero_point = kernel_.row_dtype == DType::Int8 ? (zero ^ 0x80) - 128 : zero;
    const int64_t column_bytes = has_bytes_ ? depth_ : depth_ * element_;
    const auto* weights = call.kernel.in<int8_t>(1) + group * (weight_bytes / conv_.groups);
    const auto* totals = reinterpret_cast<const int32_t*>(weights + column_bytes * round_up(columns_, kernel_.lanes));
    int32_t* starts = starts_.in(call.scratch);
    std::array<const std::byte*, kMaxGemmRows> windows;
    const int64_t step = round_up(ceil_div(pixels.size(), ceil_div(pixels.size(), most_rows_)), kernel_.tile_rows);
    for (int64_t pixel = pixels.first; pixel < pixels.end; pixel += step) {
      const int64_t count = std::min(step, pixels.end - pixel);
      find_windows(call, {pixel, pixel + count}, group, windows.data());
      for (int64_t column = columns.first; column < columns.end; column += kernel_.panel_columns) {
        const int64_t width = std::min(kernel_.panel_columns, columns.end - column);
        const int64_t padded = round_up(width, kernel_.lanes);
        for (int64_t i = 0; has_bytes_ && i < padded; ++i) starts[i] = -zero_point * totals[column + i];
        NarrowPanel panel{windows.data(),
                          count,
                          taps_,
                          has_bytes_ ? round_up(run_, kernel_.step) : run_,
                          weights + column * column_bytes,
                          padded,
                          starts,
                          sums_.in(call.scratch)};
        const int64_t channel = group * columns_ + column;
        const int64_t at = pixel * output_.channels + channel;
        std::byte* out = call.result + (at - call.units.first * unit_size) * size_of(result_);
        if (kernel_.narrowed_multiple > 0 && width % kernel_.narrowed_multiple == 0 && rescale.only_narrows()) {
          panel.out = reinterpret_cast<uint8_t*>(out);
          panel.out_stride = output_.channels;
          panel.width = width;
          panel.narrowing = rescale.narrowing(channel);
        }
        kernel_.multiply(panel);
        if (panel.out == nullptr) store(rescale, panel.sums, {count, width, output_.channels, at, channel}, out);
      }
    }
  }

  void store(const BoundRescale& rescale, void* sums, const BoundRescale::Block& block, std::byte* out) const {
    const int64_t stride = kernel_.panel_columns;
    if (has_bytes_) return rescale.store(static_cast<const int32_t*>(sums), stride, block, out);
    auto* floats = static_cast<float*>(sums);
    if (result_ == DType::Float32) return rescale.store(floats, stride, block, out);
    rescale.store(floats, stride, {block.rows, block.columns, stride, 0, block.first_column},
                  static_cast<std::byte*>(sums));
    const ElementLoop narrow = context_.simd.cast_loop(DType::Float32, result_);
    for (int64_t row = 0; row < block.rows; ++row)
      narrow(floats + row * stride, nullptr, nullptr, out + row * block.stride * element_, block.columns);
  }

  const Context& context_;
  const NarrowKernel& kernel_;
  bool has_bytes_;
  ElementLoop rounds_;  // Null unless the input is float32.
  Conv conv_;
  int64_t kernel_height_;
  Image input_;
  Image padded_;
  Image output_;
  Epilogue epilogue_;
  DType result_;
  uint8_t flip_;     // Turns the input's bytes into those of the kernel's sign.
  int64_t element_;  // The size of one, for the kernel.
  int64_t columns_;  // Of a group.
  int64_t run_;
  std::vector<int64_t> taps_;
  int64_t depth_ = 0;
  int64_t most_rows_ = 0;
  ScratchLayout layout_;
  ScratchLayout::Part<int32_t> starts_;
  ScratchLayout::Part<int32_t> sums_;
};

}  // namespace

StagePointer narrow_product_stage(const Node& node, const Context& context) {
  if constexpr (!is_selected("bytes")) return nullptr;
  return std::make_shared<NarrowProduct>(node, context);
}

Kernel compile_narrow_product(const Node& node, const Context& context) {
  if constexpr (!is_selected("bytes")) return {};
  return NarrowProduct(node, context).whole();
}

}  // namespace penlight::impl::cpu
