#include <algorithm>
#include <array>
#include "backends/cpu/compile.h"
#include "backends/cpu/products/pack.h"
#include "backends/cpu/products/product.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

template <class T>
typename Product<T>::Shape shape_of(const Node& node, const Context& context) {
  const View& a = node.operands[0].view;
  const int batch = a.rank() - 2;
  typename Product<T>::Shape shape;
  shape.depth = a.sizes.back();
  shape.columns = shape.out_stride = node.type.sizes.back();

  const Dims weight_batch = node.packed_weights().sizes.slice(0, batch);
  // With one matrix of weights, the batch is just more rows.
  const int own = numel(weight_batch) == 1 ? 0 : batch;
  shape.rows = {a.sizes.slice(own, batch + 1), a.strides.slice(own, batch + 1)};
  if (own > 0) {
    shape.batch_sizes = a.sizes.slice(0, batch);
    shape.batch_row_strides = a.strides.slice(0, batch);
    shape.batch_weight_strides = View::contiguous(weight_batch).broadcast_to(shape.batch_sizes).strides;
    for (int64_t& stride : shape.batch_weight_strides) {
      stride *= matrix_size<T>(node.packed_weights().pack, shape.depth, shape.columns, context.simd);
    }
    shape.batch_out_stride = a.sizes[batch] * shape.columns;
  }
  return shape;
}

template <class T>
Kernel compile_packed(const Node& node, const Context& context) {
  const Product<T> product(shape_of<T>(node, context), node.packed_weights().pack, context);
  return {[&context, epilogue = node.fusion().epilogue, product](const KernelCall& call) {
    product.run({call.in<T>(0), call.in<T>(1), call.out<T>()}, {epilogue, call, context.simd});
  }};
}

// A unit is a row of the result.
class MatMulStage final : public Stage {
 public:
  MatMulStage(const Product<float>::Shape& shape, const Node& node, const Context& context)
      : context_(context),
        product_(shape, node.packed_weights().pack, context),
        epilogue_(node.fusion().epilogue),
        rows_(shape.rows.numel()),
        depth_(shape.depth) {
    unit_size = shape.columns;
    units = node.numel() / unit_size;
    product_rows = 1;
    weight_bytes = depth_ * unit_size * int64_t{sizeof(float)};
  }

  Range reads(Range some) const override { return {some.first * depth_, some.end * depth_}; }

  void run(const StageCall& call) const override {
    const BoundEpilogue<float> epilogue(epilogue_, call.kernel, context_.simd);
    const Product<float>::Memory memory{call.in<float>(call.input_start), call.kernel.in<float>(1), call.out<float>(),
                                        call.input_start, call.units.first * unit_size};
    for (int64_t product = call.units.first / rows_; product * rows_ < call.units.end; ++product) {
      const int64_t before = product * rows_;
      product_.run_rows(product,
                        {std::max<int64_t>(call.units.first - before, 0), std::min(call.units.end - before, rows_)},
                        memory, epilogue);
    }
  }

 private:
  const Context& context_;
  Product<float> product_;
  Epilogue epilogue_;
  int64_t rows_;  // Of one product of the batch.
  int64_t depth_;
};

// Unsigned, so that overflow wraps around as it does in PyTorch.
Kernel compile_integers(const Node& node) {
  View a = node.operands[0].view;
  View b = node.operands[1].view;
  const int batch = a.rank() - 2;
  const int64_t depth = a.sizes.back();
  const int64_t a_step = a.strides.back();
  const int64_t b_step = b.strides[batch];
  a.sizes = b.sizes = node.type.sizes;
  a.strides.back() = b.strides[batch] = 0;
  return {[=](const KernelCall& call) {
            for (int64_t i = 0, count = a.numel(); i < count; ++i) {
              const int64_t row = offset_at(a.sizes, a.strides, i);
              const int64_t column = offset_at(b.sizes, b.strides, i);
              uint64_t sum = 0;
              for (int64_t k = 0; k < depth; ++k) {
                sum += call.in<uint64_t>(0)[row + k * a_step] * call.in<uint64_t>(1)[column + k * b_step];
              }
              call.out<uint64_t>()[i] = sum;
            }
          },
          0, 0, "products of int64 have no SIMD kernel"};
}

// Both operands are dense. A row of the result is at most one short vector, which every processor has.
template <int kColumns>
void multiply_tiny(const float* a, const float* b, int64_t count, int64_t rows, int64_t depth, float* out) {
  for (; count > 0; --count, b += depth * kColumns) {
    for (int64_t row = 0; row < rows; ++row, out += kColumns) {
      std::array<float, kColumns> sums{};
      for (int64_t k = 0; k < depth; ++k, ++a) {
        for (int column = 0; column < kColumns; ++column) sums[column] += *a * b[k * kColumns + column];
      }
      std::ranges::copy(sums, out);
    }
  }
}

Kernel compile_tiny(const Node& node, const Context& context) {
  const Dims& sizes = node.operands[0].view.sizes;
  const int64_t rows = sizes[sizes.size() - 2];
  const int64_t depth = sizes.back();
  const int64_t columns = node.type.sizes.back();
  const auto run = std::array{multiply_tiny<1>, multiply_tiny<2>, multiply_tiny<3>, multiply_tiny<4>}[columns - 1];
  return {[=, &context, count = node.numel() / rows / columns](const KernelCall& call) {
    context.for_ranges(count, 2 * rows * depth, [&](int64_t first, int64_t end, int /*thread*/) {
      run(call.in<float>(0) + first * rows * depth, call.in<float>(1) + first * depth * columns, end - first, rows,
          depth, call.out<float>() + first * rows * columns);
    });
  }};
}

}  // namespace

bool has_tiny_matrices(const Node& node) {
  if (kIsSelectiveBuild || !node.is<MatMul>() || node.type.rank() < 3 || node.fusion().weights) return false;
  const View& b = node.operands[1].view;
  const int64_t depth = node.operands[0].view.sizes.back();
  return node.operands[1].dtype == DType::Float32 && node.operands[0].dtype == DType::Float32 && !b.is_broadcast() &&
         b.sizes.back() <= 4 && depth > 0 && depth <= 8 && node.type.sizes[b.rank() - 2] <= 8 && b.numel() >= 1024;
}

Kernel compile(const MatMul& /*matmul*/, const Node& node, const Context& context) {
  if (has_tiny_matrices(node)) return compile_tiny(node, context);
  if (node.is_int8() || node.multiplies_halves()) return compile_narrow_product(node, context);
  if (node.type.dtype == DType::Int64) return compile_integers(node);
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) { return compile_packed<T>(node, context); });
}

StagePointer stage_of(const MatMul& /*matmul*/, const Node& node, int streamed, const Context& context) {
  if (has_tiny_matrices(node) || node.rounds_input() || streamed > 0 ||
      (streamed == 0 && !node.operands[0].view.is_contiguous()))
    return nullptr;
  if (node.is_int8() || node.multiplies_halves()) return narrow_product_stage(node, context);
  if (node.type.dtype != DType::Float32) return nullptr;
  return std::make_shared<MatMulStage>(shape_of<float>(node, context), node, context);
}

}  // namespace penlight::impl::cpu
