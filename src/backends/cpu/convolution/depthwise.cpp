#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/image.h"
#include "backends/cpu/products/epilogue.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// A unit is a row of the result's pixels.
template <class T>
class Depthwise : public Stage {
 public:
  Depthwise(const Conv& conv, const Node& node, const Context& context)
      : context_(context),
        window_(conv.window),
        epilogue_(node.fusion().epilogue),
        input_(node.operands[0].view.sizes),
        output_(node.type.sizes),
        kernel_height_(node.packed_weights().sizes[2]),
        kernel_width_(node.packed_weights().sizes[3]),
        group_inputs_(node.packed_weights().sizes[1]),
        group_outputs_(output_.channels / conv.groups),
        pointers_(layout_.add<const T*>(kernel_height_)) {
    units = output_.batch * output_.height;
    unit_size = output_.row_size();
    unit_cost = unit_size * kernel_height_ * group_inputs_;
  }

  Range reads(Range some) const override { return rows_under(window_[0], kernel_height_, input_, output_, some); }
  uint64_t scratch_bytes(int64_t /*count*/) const override { return layout_.bytes(); }

  void run(const StageCall& call) const override {
    const BoundEpilogue<T> epilogue(epilogue_, call.kernel, context_.simd);
    T* out = call.out<T>();
    for (int64_t row = call.units.first; row < call.units.end; ++row, out += unit_size) {
      sum_row(call, row, epilogue.finish.advanced(row * unit_size, 0), out,
              [&](int64_t input_row) { return call.in<T>(input_row * input_.row_size()); });
      epilogue.activate(out, output_.width, output_.channels, output_.channels);
    }
  }

 protected:
  // `find` gives a row of the input, counted through the batch.
  template <class Find>
  void sum_row(const StageCall& call, int64_t row, const Finish<T>& finish, T* out, const Find& find) const {
    const Taps taps = taps_inside(window_[0], kernel_height_, row % output_.height, input_.height);
    const T** rows = pointers_.in(call.scratch);
    for (int64_t i = 0; i < taps.count; ++i) {
      rows[i] = find(row / output_.height * input_.height + taps.position + i * window_[0].dilation);
    }
    context_.simd.of<T>().depthwise({
        .input = rows,
        .input_width = input_.width,
        .weights = call.kernel.in<T>(1) + taps.first * kernel_width_ * group_inputs_ * output_.channels,
        .kernel_rows = taps.count,
        .kernel_width = kernel_width_,
        .window = window_[1],
        .channels = output_.channels,
        .out = out,
        .out_width = output_.width,
        .finish = finish,
        .group_inputs = group_inputs_,
        .group_outputs = group_outputs_,
    });
  }

  const Context& context_;
  std::array<Window, 2> window_;
  Epilogue epilogue_;
  Image input_;
  Image output_;
  int64_t kernel_height_;
  int64_t kernel_width_;
  int64_t group_inputs_;
  int64_t group_outputs_;
  ScratchLayout layout_;
  ScratchLayout::Part<const T*> pointers_;
};

// Where the target has a kernel on the bytes or the 16-bit floats themselves.
class NarrowDepthwise final : public Stage {
 public:
  NarrowDepthwise(const Conv& conv, const Node& node, const Context& context)
      : context_(context),
        window_(conv.window),
        epilogue_(node.fusion().epilogue),
        input_(node.operands[0].view.sizes),
        output_(node.type.sizes),
        is_signed_(node.operands[0].dtype == DType::Int8),
        result_(node.type.dtype),
        element_(static_cast<int64_t>(size_of(result_))),
        kernel_(node.is_int8() ? *context.simd.int8 : *context.simd.halves) {
    units = output_.batch * output_.height;
    unit_size = output_.row_size();
    unit_cost = unit_size;
  }

  Range reads(Range some) const override { return rows_under(window_[0], 3, input_, output_, some); }
  uint64_t scratch_bytes(int64_t /*count*/) const override { return input_.row_size() * element_; }

  void run(const StageCall& call) const override {
    const BoundRescale rescale(epilogue_, result_, call.kernel, context_.simd);
    NarrowDepthwiseRow job{{},
                           input_.width,
                           is_signed_,
                           element_ == 1 ? *call.kernel.in<uint8_t>(kZeroPointOperand) : uint8_t{0},
                           call.kernel.in<int8_t>(1),
                           input_.channels,
                           window_[1].stride,
                           window_[1].pad_before,
                           call.out<uint8_t>(),
                           output_.width,
                           rescale.narrowing(0)};
    auto* padding = reinterpret_cast<uint8_t*>(call.scratch);
    for (int64_t row = call.units.first; row < call.units.end; ++row, job.out += unit_size * element_) {
      for (int ky = 0; ky < 3; ++ky) {
        const int64_t y = row % output_.height * window_[0].stride - window_[0].pad_before + ky * window_[0].dilation;
        const bool is_inside = y >= 0 && y < input_.height;
        if (!is_inside) std::fill_n(padding, input_.row_size() * element_, job.zero_point);
        job.input[ky] = is_inside ? reinterpret_cast<const uint8_t*>(call.input) +
                                        (input_.offset(row / output_.height, y, 0) - call.input_start) * element_
                                  : padding;
      }
      kernel_.depthwise(job);
    }
  }

 private:
  const Context& context_;
  std::array<Window, 2> window_;
  Epilogue epilogue_;
  Image input_;
  Image output_;
  bool is_signed_;
  DType result_;
  int64_t element_;
  const NarrowKernel& kernel_;
};

// Otherwise rows are widened into a ring. The float sums are exact up to 2^24.
class Int8Depthwise final : public Depthwise<float> {
 public:
  Int8Depthwise(const Conv& conv, const Node& node, const Context& context)
      : Depthwise(conv, node, context),
        result_(node.type.dtype),
        zero_point_(kZeroPointOperand),
        flip_(node.operands[0].dtype == DType::Int8 ? 0x80 : 0),
        slots_(std::min((kernel_height_ - 1) * window_[0].dilation + 1, input_.height)),
        ring_(layout_.add<float>(slots_ * input_.row_size())),
        ring_rows_(layout_.add<int64_t>(slots_)),
        sums_(layout_.add<float>(unit_size)) {}

  void run(const StageCall& call) const override {
    const BoundRescale rescale(epilogue_, result_, call.kernel, context_.simd);
    const auto zero_point = static_cast<float>(*call.kernel.in<uint8_t>(zero_point_) ^ flip_);
    int64_t* held = ring_rows_.in(call.scratch);
    std::fill_n(held, slots_, -1);
    const auto widened = [&](int64_t row) {
      const int64_t size = input_.row_size();
      float* slot = ring_.in(call.scratch) + row % slots_ * size;
      if (std::exchange(held[row % slots_], row) != row)
        context_.simd.center(call.in<uint8_t>(row * size), size, flip_, zero_point, slot);
      return slot;
    };
    float* sums = sums_.in(call.scratch);
    const int64_t channels = output_.channels;
    for (int64_t row = call.units.first; row < call.units.end; ++row) {
      sum_row(call, row, {}, sums, widened);
      rescale.store(sums, channels, {output_.width, channels, channels, row * unit_size, 0},
                    call.result + (row - call.units.first) * unit_size * size_of(result_));
    }
  }

 private:
  DType result_;
  int zero_point_;
  uint8_t flip_;
  int64_t slots_;
  ScratchLayout::Part<float> ring_;
  ScratchLayout::Part<int64_t> ring_rows_;
  ScratchLayout::Part<float> sums_;
};

}  // namespace

bool slides_on_narrow(const Node& node, const Dims& weights, const NarrowKernel& kernel) {
  const Window& across = node.as<Conv>()->window[1];
  return kernel.depthwise != nullptr && node.fusion().epilogue.residual == Epilogue::kAbsent && weights[0] >= 16 &&
         weights[2] == 3 && weights[3] == 3 && across.dilation == 1 && across.stride <= 2;
}

StagePointer depthwise_stage(const Conv& conv, const Node& node, const Context& context) {
  if constexpr (is_selected("bytes")) {
    if (node.operands[1].dtype == DType::Int8 || node.multiplies_halves())
      return std::make_shared<NarrowDepthwise>(conv, node, context);
    if (node.is_int8()) return std::make_shared<Int8Depthwise>(conv, node, context);
  }
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) -> StagePointer {
    return std::make_shared<Depthwise<T>>(conv, node, context);
  });
}

}  // namespace penlight::impl::cpu
