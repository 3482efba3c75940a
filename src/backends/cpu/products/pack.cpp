#include "backends/cpu/products/pack.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/fast_methods.h"
#include "backends/cpu/products/integer_panels.h"
#include "core/convert.h"
#include "core/platform/input_file.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

struct PanelShape {
  int64_t lanes;
  int64_t columns;
};

PanelShape panel_shape(DType dtype, const Simd& simd) {
  return with_float_type(dtype == DType::Float64 ? dtype : DType::Float32, [&]<class T>(T /*tag*/) {
    return PanelShape{simd.of<T>().lanes, simd.of<T>().panel_columns};
  });
}

// Packs each of a batch of matrices. `matrix` has the columns last, and its other dimensions are the rows.
Kernel pack_panels(const View& batch, const View& matrix, PanelShape shape, const Operand& source, DType dtype,
                   const Context& context) {
  const size_t element = size_of(source.dtype);
  const int64_t columns = matrix.sizes.back();
  const int64_t rows = matrix.numel() / columns;
  const int64_t panels = ceil_div(columns, shape.columns);
  const auto copy_of_width = [&](int64_t width) {
    Dims sizes = matrix.sizes;
    sizes.back() = round_up(width, shape.lanes);
    const Dims strides = View::contiguous(sizes).strides;
    sizes.back() = width;
    return StridedCopy(sizes, matrix.strides, strides, element);
  };
  const int64_t last_width = columns - (panels - 1) * shape.columns;
  const int64_t column_stride = matrix.strides.back();
  // A panel that gets another dtype is made in its own first.
  const ElementLoop narrow = dtype != source.dtype ? context.simd.cast_loop(source.dtype, dtype) : nullptr;
  ScratchLayout scratch;
  const auto staged = scratch.add<std::byte>(
      narrow != nullptr ? rows * shape.columns * static_cast<int64_t>(element) : 0, context.threads());
  const auto pack_panel = [=, full = copy_of_width(shape.columns), last = copy_of_width(last_width)](
                              const KernelCall& call, int64_t i, int thread) {
    const int64_t column = i % panels * shape.columns;
    const int64_t from = offset_at(batch.sizes, batch.strides, i / panels) + column * column_stride;
    std::byte* panel =
        call.result + (i / panels * panels_size(rows, columns, shape.lanes) + column * rows) * size_of(dtype);
    std::byte* to = narrow != nullptr ? staged.of(call, thread) : panel;
    const bool is_last = column + last_width == columns;
    const int64_t size = panels_size(rows, is_last ? last_width : shape.columns, shape.lanes);
    if (is_last && last_width % shape.lanes != 0) std::memset(to, 0, size * element);
    (is_last ? last : full).run(call.in(0) + from * element, to);
    if (narrow != nullptr) narrow(to, nullptr, nullptr, panel, size);
  };
  return {[=, &context](const KernelCall& call) {
            context.for_ranges(batch.numel() * panels, rows * shape.columns,
                               [&](int64_t first, int64_t end, int thread) {
                                 PageReleaser releaser(call, source, first * shape.columns);
                                 for (int64_t i = first; i < end; ++i) {
                                   pack_panel(call, i, thread);
                                   releaser.passed(std::min((i + 1) * shape.columns, columns));
                                 }
                               });
          },
          scratch.bytes()};
}

// In steps of a fixed size, which the compiler makes into vectors.
int32_t sum_of_bytes(const int8_t* bytes, int64_t count) {
  constexpr int64_t kStep = 64;
  int32_t total = 0;
  for (; count >= kStep; count -= kStep, bytes += kStep)
    total += std::accumulate(bytes, bytes + kStep, int16_t{0},
                             [](int16_t a, int8_t b) { return static_cast<int16_t>(a + b); });
  return std::accumulate(bytes, bytes + count, total);
}

// `matrix` has the columns last, group after group.
Kernel pack_narrow(const Pack& pack, const View& matrix, DType stored, const Context& context) {
  if constexpr (!is_selected("bytes")) return {};
  const auto dtype = static_cast<DType>(pack.dtype);
  const NarrowKernel& kernel = is_half(dtype) ? *context.simd.halves : *context.simd.int8;
  const auto size = static_cast<int64_t>(size_of(dtype));
  const ElementLoop narrow = context.simd.cast_loop(stored, dtype);
  const int last = matrix.rank() - 1;
  const View column = coalesced({matrix.sizes.slice(0, last), matrix.strides.slice(0, last)});
  const int64_t taps = column.numel() / pack.run;
  const int64_t tap_depth = round_up(pack.run, kernel.step);
  const int64_t depth = taps * tap_depth;
  const int64_t used = matrix.sizes[last] / pack.groups;
  const int64_t columns = round_up(used, kernel.lanes);
  ScratchLayout scratch;
  const auto staged = scratch.add<std::byte>(depth * size, context.threads());
  const auto gathered =
      scratch.add<std::byte>(stored != dtype ? pack.run * int64_t{sizeof(float)} : 0, context.threads());
  const auto pack_column = [=, &kernel](const KernelCall& call, int64_t group, int64_t index, int thread) {
    std::byte* bytes = staged.of(call, thread);
    std::memset(bytes, 0, depth * size);
    for (int64_t tap = 0; index < used && tap < taps; ++tap) {
      std::byte* run = bytes + tap * tap_depth * size;
      std::byte* given = stored != dtype ? gathered.of(call, thread) : run;
      gather_range(call.in(0) + (group * used + index) * matrix.strides[last] * size_of(stored), column, tap * pack.run,
                   pack.run, size_of(stored), given);
      if (stored != dtype && narrow != nullptr) narrow(given, nullptr, nullptr, run, pack.run);
      if (stored != dtype && narrow == nullptr) convert(given, stored, run, dtype, pack.run);
    }
    std::byte* panels = call.result + group * (pack.size / pack.groups) * size;
    const int64_t first = index - index % kernel.panel_columns;
    copy_run(bytes, 1, panels + (first * depth + (index - first) * kernel.group) * size,
             std::min(kernel.panel_columns, columns - first), depth / kernel.group, kernel.group * size);
    if (is_half(dtype)) return;
    const int32_t total = sum_of_bytes(reinterpret_cast<const int8_t*>(bytes), depth);
    std::memcpy(panels + columns * depth + index * sizeof(total), &total, sizeof(total));
  };
  return {[=, &context](const KernelCall& call) {
            context.for_ranges(pack.groups * columns, depth, [&](int64_t first, int64_t end, int thread) {
              for (int64_t i = first; i < end; ++i) pack_column(call, i / columns, i % columns, thread);
            });
          },
          scratch.bytes()};
}

using FourFloats = float __attribute__((vector_size(16)));

// The values of a polynomial with three coefficients at Winograd's six points, scaled to suit the other transforms.
std::array<FourFloats, kWinogradInput> at_points(FourFloats g0, FourFloats g1, FourFloats g2) {
  const FourFloats even = g0 / 24 + g2 / 6;
  return {g0 / 4, -(g0 + g1 + g2) / 6, -(g0 - g1 + g2) / 6, even + g1 / 12, even - g1 / 12, g2};
}

// Four neighbouring filters, of which those past `count` are zeros.
void transform_filters(const float* filters, int64_t count, const Dims& strides, float* points, int64_t point_stride) {
  const auto tap = [&](int y, int x) {
    const float* first = filters + y * strides[2] + x * strides[3];
    const auto at = [&](int64_t i) { return i < count ? first[i * strides[0]] : 0.0F; };
    return FourFloats{at(0), at(1), at(2), at(3)};
  };
  std::array<std::array<FourFloats, kWinogradInput>, 3> rows;
  for (int y = 0; y < 3; ++y) rows[y] = at_points(tap(y, 0), tap(y, 1), tap(y, 2));
  for (int x = 0; x < kWinogradInput; ++x) {
    const auto column = at_points(rows[0][x], rows[1][x], rows[2][x]);
    for (int y = 0; y < kWinogradInput; ++y)
      std::memcpy(points + (y * kWinogradInput + x) * point_stride, &column[y], sizeof(FourFloats));
  }
}

Kernel pack_winograd(const View& weights, const Context& context) {
  const PanelShape shape = panel_shape(DType::Float32, context.simd);
  const int64_t columns = weights.sizes[0];
  const int64_t rows = weights.sizes[1];
  ScratchLayout scratch;
  // One row of a panel for every point. Writing straight to the 36 far-apart panels would thrash the cache.
  const int64_t stride = round_up(shape.columns, 4);
  const auto staged = scratch.add<float>(kWinogradPoints * stride, context.threads());
  const auto pack_panel = [=](const KernelCall& call, int64_t column, float* points) {
    const int64_t width = std::min(shape.columns, columns - column);
    const int64_t padded = round_up(width, shape.lanes);
    std::fill_n(points, kWinogradPoints * stride, 0.0F);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < width; i += 4) {
        const float* filter = call.in<float>(0) + (column + i) * weights.strides[0] + row * weights.strides[1];
        transform_filters(filter, width - i, weights.strides, points + i, stride);
      }
      for (int64_t point = 0; point < kWinogradPoints; ++point) {
        std::copy_n(points + point * stride, padded,
                    call.out<float>() + (kWinogradTaps + point) * panels_size(rows, columns, shape.lanes) +
                        column * rows + row * padded);
      }
    }
  };
  return {[=, &context](const KernelCall& call) {
            context.for_ranges(ceil_div(columns, shape.columns), kWinogradPoints * rows * shape.columns,
                               [&](int64_t first, int64_t end, int thread) {
                                 for (int64_t i = first; i < end; ++i)
                                   pack_panel(call, i * shape.columns, staged.of(call, thread));
                               });
          },
          scratch.bytes()};
}

Kernel pack_for_mixing(const Pack& pack, const Operand& source, const Kernel& transformed, const Context& context) {
  const View& weights = source.view;
  const Kernel plain = pack_panels({}, weights.permuted({2, 3, 1, 0}), panel_shape(DType::Float32, context.simd),
                                   source, DType::Float32, context);
  return {[=](const KernelCall& call) {
            plain.run(call);
            const bool is_allowed = filters_allow_mixing(call.in<float>(0), weights);
            if (is_allowed) {
              claim_pages({call.result, static_cast<size_t>(pack.size) * sizeof(float)});
              transformed.run(call);
            }
            call.out<float>()[pack.size - 1] = is_allowed ? 1 : 0;
          },
          transformed.scratch_bytes};
}

Kernel pack_in_form(const Pack& pack, const Node& node, const Context& context) {
  const View& view = node.operands[0].view;
  const PanelShape shape = panel_shape(static_cast<DType>(pack.dtype), context.simd);
  if (pack.bits > 0) return pack_integers(pack, node, context);
  switch (static_cast<WeightForm>(pack.form)) {
    case WeightForm::Matrices: {
      const int batch = view.rank() - 2;
      return pack_panels({view.sizes.slice(0, batch), view.strides.slice(0, batch)},
                         {view.sizes.slice(batch, batch + 2), view.strides.slice(batch, batch + 2)}, shape,
                         node.operands[0], node.type.dtype, context);
    }
    case WeightForm::NarrowMatrix: return pack_narrow(pack, view, node.operands[0].dtype, context);
    case WeightForm::NarrowFilters:
      return pack_narrow(pack, view.permuted({2, 3, 1, 0}), node.operands[0].dtype, context);
    case WeightForm::Spectra: return pack_for_mixing(pack, node.operands[0], pack_spectra(view, context), context);
    case WeightForm::Filters: {
      View group = view.permuted({2, 3, 1, 0});
      group.sizes.back() /= pack.groups;
      return pack_panels({{pack.groups}, {group.sizes.back() * group.strides.back()}}, group, shape, node.operands[0],
                         node.type.dtype, context);
    }
    case WeightForm::Depthwise: {
      // These are few, so an int8 layer's may be kept as floats too.
      const DType stored = node.operands[0].dtype;
      const StridedCopy copy(view.sizes, view.strides, View::dense(view.sizes, {2, 3, 1, 0}).strides, size_of(stored));
      const auto bytes = static_cast<size_t>(pack.size) * size_of(stored);
      return {[=, dtype = node.type.dtype](const KernelCall& call) {
                std::memset(call.scratch, 0, bytes);
                copy.run(call.in(0), call.scratch);
                convert(call.scratch, stored, call.result, dtype, pack.size);
              },
              bytes};
    }
    case WeightForm::MatrixColumns:
    case WeightForm::FilterColumns: {
      Dims order = Dims::iota(view.rank());
      std::swap(order[view.rank() - 2], order.back());
      if (static_cast<WeightForm>(pack.form) == WeightForm::FilterColumns) order = channels_last_order(4);
      const StridedCopy copy(view.sizes, view.strides, View::dense(view.sizes, order).strides, sizeof(float));
      return {[copy, &context](const KernelCall& call) { context.copy(copy, call.in(0), call.result); }};
    }
    case WeightForm::Blocks:
    case WeightForm::Winograd: break;
  }
  return pack_for_mixing(pack, node.operands[0], pack_winograd(view, context), context);
}

}  // namespace

PageReleaser::PageReleaser(const KernelCall& call, const Operand& matrix, int64_t first_column)
    : call_(call),
      column_bytes_(matrix.view.rank() == 2 && matrix.view.is_dense_in({1, 0})
                        ? matrix.view.sizes[0] * size_of(matrix.dtype)
                        : 0),
      first_(first_column) {}

void PageReleaser::passed(int64_t end_column) {
  constexpr size_t kLeastBytes = size_t{4} << 20;
  if ((end_column - first_) * column_bytes_ < kLeastBytes) return;
  call_.release(0, first_ * column_bytes_, end_column * column_bytes_);
  first_ = end_column;
}

Pack plain_packing(const Conv* conv, const TensorType& weights, const Simd& simd) {
  const Dims& sizes = weights.sizes;
  const int64_t lanes = panel_shape(weights.dtype, simd).lanes;
  const auto pack_as = [&](WeightForm form, int64_t groups, int64_t size) {
    return Pack{static_cast<int64_t>(form), groups, size, static_cast<int64_t>(weights.dtype)};
  };
  if (conv == nullptr) {
    return pack_as(WeightForm::Matrices, 1, panels_size(numel(sizes.slice(0, sizes.size() - 1)), sizes.back(), lanes));
  }
  const int64_t groups = conv->groups;
  if (is_depthwise(conv, sizes) || (weights.dtype == DType::Float32 && runs_as_depthwise(conv, sizes, simd)))
    return pack_as(WeightForm::Depthwise, groups, numel(sizes) + lanes);
  return pack_as(WeightForm::Filters, groups, groups * panels_size(numel(sizes.slice(1, 4)), sizes[0] / groups, lanes));
}

bool runs_as_depthwise(const Conv* conv, const Dims& weights, const Simd& simd) {
  if (kIsSelectiveBuild || conv == nullptr || conv->groups == 1 || numel(weights) == 0)
    return is_depthwise(conv, weights);
  const int64_t lanes = simd.floats.lanes;
  const int64_t outputs = weights[0] / conv->groups;
  return is_depthwise(conv, weights) ||
         (outputs < lanes && lanes % outputs == 0 && weights[1] <= outputs && weights[1] * conv->groups >= lanes);
}

std::optional<Pack> column_packing(const Conv* conv, const Dims& sizes, const Simd& simd) {
  constexpr int64_t kStepsToAddLanes = 8;
  const int64_t lanes = simd.floats.lanes;
  if (kIsSelectiveBuild || lanes == 1 || numel(sizes) == 0) return std::nullopt;
  const int64_t columns = conv != nullptr ? sizes[0] / conv->groups : sizes.back();
  const int64_t length = conv != nullptr ? numel(sizes.slice(1, 4)) : sizes[sizes.size() - 2];
  const int64_t depth = conv != nullptr ? adjacent_inputs(*conv, sizes) : length;
  const int64_t steps = columns * (length / depth * ceil_div(depth, lanes) + kStepsToAddLanes);
  if (columns >= lanes || depth < lanes || 4 * steps > 3 * length) return std::nullopt;
  return Pack{static_cast<int64_t>(conv != nullptr ? WeightForm::FilterColumns : WeightForm::MatrixColumns), 1,
              numel(sizes), static_cast<int64_t>(DType::Float32)};
}

std::optional<Pack> winograd_packing(const Conv& conv, const Dims& sizes, const Simd& simd) {
  // With fewer channels the transforms cost what the products save. Layers with more work on small pictures, where
  // reading four times the weights does.
  constexpr int64_t kLeastChannels = 16;
  constexpr int64_t kMostFilters = int64_t{256} * 256;
  const bool is_plain =
      std::ranges::all_of(conv.window, [](const Window& w) { return w.stride == 1 && w.dilation == 1; });
  if (!is_plain || conv.groups != 1 || sizes[2] != 3 || sizes[3] != 3 ||
      std::min(sizes[0], sizes[1]) < kLeastChannels || sizes[0] * sizes[1] > kMostFilters) {
    return std::nullopt;
  }
  return Pack{static_cast<int64_t>(WeightForm::Winograd), 1,
              (kWinogradTaps + kWinogradPoints) * panels_size(sizes[1], sizes[0], simd.floats.lanes) + 1,
              static_cast<int64_t>(DType::Float32)};
}

std::optional<Pack> spectra_packing(const Conv& conv, const Dims& sizes, const Simd& simd) {
  constexpr int64_t kLeastTaps = 48;
  const Window& across = conv.window[1];
  if (sizes[2] != 1 || sizes[3] < kLeastTaps || across.stride != 1 || across.dilation != 1 || conv.groups != 1 ||
      numel(sizes) == 0) {
    return std::nullopt;
  }
  const int64_t rows = sizes[1] * (sizes[3] + 2 * spectrum_length(sizes[3]));
  return Pack{static_cast<int64_t>(WeightForm::Spectra), 1, panels_size(rows, sizes[0], simd.floats.lanes) + 1,
              static_cast<int64_t>(DType::Float32)};
}

Pack narrow_packing(const Conv* conv, const Dims& sizes, const NarrowKernel& kernel) {
  const int64_t columns = conv != nullptr ? sizes[0] : sizes.back();
  const int64_t groups = conv != nullptr ? conv->groups : 1;
  const int64_t length = numel(sizes) / columns;
  const int64_t run = conv != nullptr ? adjacent_inputs(*conv, sizes) : length;
  const int64_t rows =
      length / run * round_up(run, kernel.step) + (is_half(kernel.row_dtype) ? 0 : int64_t{sizeof(int32_t)});
  return {.form = static_cast<int64_t>(conv != nullptr ? WeightForm::NarrowFilters : WeightForm::NarrowMatrix),
          .groups = groups,
          .size = groups * panels_size(rows, columns / groups, kernel.lanes),
          .dtype = static_cast<int64_t>(is_half(kernel.row_dtype) ? kernel.row_dtype : DType::Int8),
          .run = run};
}

Kernel compile(const Pack& pack, const Node& node, const Context& context) {
  Kernel kernel = pack_in_form(pack, node, context);
  // One that is kept has fresh memory, all of which it fills unless it may find the transforms unsafe.
  if (node.is_output && static_cast<WeightForm>(pack.form) != WeightForm::Winograd &&
      static_cast<WeightForm>(pack.form) != WeightForm::Spectra) {
    kernel.run = [run = kernel.run, size = static_cast<size_t>(node.byte_size())](const KernelCall& call) {
      claim_pages({call.result, size});
      run(call);
    };
  }
  return kernel;
}

}  // namespace penlight::impl::cpu
