// Products that round their input: RoundInput, the MatMul after it, and Siblings.

#include <algorithm>
#include <cmath>

#include "backends/cpu/compile.h"
#include "backends/cpu/products/block_panels.h"
#include "backends/cpu/products/epilogue.h"

namespace penlight::impl::cpu {
namespace {

class RowRounder {
 public:
  RowRounder(Quantized::Rounding rounding, const Node& node, const Context& context)
      : context_(context),
        rounding_(rounding),
        rows_(node.type.sizes[0]),
        depth_(node.operands[0].view.sizes[1]),
        blocks_(ceil_div(depth_, kBlockLength)),
        has_zero_points_(node.operands.size() > 2),
        floats_(scratch_.add<float>(blocks_ * kBlockLength, context.threads())) {}

  uint64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const KernelCall& call) const {
    context_.for_ranges(rows_, 2 * depth_, [&](int64_t first, int64_t end, int thread) {
      for (int64_t row = first; row < end; ++row) {
        std::byte* to = call.result + row * input_row_bytes(blocks_);
        auto* blocks = reinterpret_cast<InputBlock*>(to + sizeof(float));
        *reinterpret_cast<float*>(to) = rounding_ == Quantized::Rounding::Given
                                            ? take(call, row, floats_.of(call, thread), blocks)
                                            : round(call.in<float>(0) + row * depth_, floats_.of(call, thread), blocks);
      }
    });
  }

 private:
  // These two return the zero point times the scale.
  float round(const float* x, float* room, InputBlock* blocks) const {
    const Simd& simd = context_.simd;
    if (depth_ % kBlockLength != 0) {
      std::fill(std::copy_n(x, depth_, room), room + blocks_ * kBlockLength, 0.0F);
      x = room;
    }
    if (rounding_ == Quantized::Rounding::Blocks) {
      simd.round_blocks(x, blocks_, nullptr, blocks);
      return 0;
    }
    // With its first argument NaN, each of these gives NaN.
    const float low = std::min(simd.floats.reduce_row(Reduction::Min, x, depth_), 0.0F);
    const float high = std::max(simd.floats.reduce_row(Reduction::Max, x, depth_), 0.0F);
    // Step for step as XNNPACK does it, since inputs that were quantized before often lie halfway between two levels.
    const float inverse = high - low < 1e-35F ? 1 : 255 / (high - low);
    const float least = low * inverse;
    const float most = high * inverse;
    const float zero_point = (least - 128) + (most + 127) > 0 ? -128 - least : 127 - most;
    const RowScale of_row{1 / inverse, inverse, std::nearbyint(std::min(std::max(zero_point, -128.0F), 127.0F))};
    simd.round_blocks(x, blocks_, &of_row, blocks);
    return of_row.zero_point * of_row.scale;
  }

  float take(const KernelCall& call, int64_t row, float* room, InputBlock* blocks) const {
    static constexpr RowScale kAsTheyAre{1, 1, 0};
    context_.simd.cast_loop(DType::Int8, DType::Float32)(call.in(0) + row * depth_, nullptr, nullptr, room, depth_);
    context_.simd.round_blocks(room, blocks_, &kAsTheyAre, blocks);
    for (int64_t i = 0; i < blocks_; ++i) blocks[i].scale = call.in<float>(1)[row * blocks_ + i];
    return has_zero_points_ ? call.in<float>(2)[row] * blocks[0].scale : 0;
  }

  const Context& context_;
  Quantized::Rounding rounding_;
  int64_t rows_;
  int64_t depth_;
  int64_t blocks_;
  bool has_zero_points_;
  ScratchLayout scratch_;
  ScratchLayout::Part<float> floats_;
};

// The panels of all the parts make one list, which is cut into a few shares for each thread.
class BlockProducts {
 public:
  BlockProducts(std::span<const Node> nodes, bool is_gated, const Context& context)
      : context_(context), is_gated_(is_gated), rows_(nodes[0].type.sizes[0]) {
    size_t operands = 0;
    int64_t elements = 0;
    for (const Node& node : nodes) {
      const BlockMatrix matrix(node.packed_weights().pack, node.packed_weights().sizes, context.simd);
      parts_.push_back({matrix, node.fusion().epilogue, operands, is_gated ? 0 : elements});
      operands += node.operands.size();
      elements += node.numel();
      bytes_ += matrix.panels() * matrix.panel_bytes();
    }
    const BlockMatrix& matrix = parts_[0].matrix;
    // The rows are read again for each panel, so they should stay in the second-level cache.
    const int64_t tile = matrix.kernel.tile_rows;
    const int64_t most_rows =
        std::clamp<int64_t>(context.caches.second / 2 / input_row_bytes(matrix.blocks()), 4 * tile, 512);
    block_rows_ = std::min(round_up(ceil_div(rows_, ceil_div(rows_, most_rows)), tile), rows_);
    run_panels_ = std::max<int64_t>(kRunSums / block_rows_ / matrix.kernel.panel_columns, 1);
    sums_ = scratch_.add<float>(block_rows_ * run_panels_ * matrix.kernel.panel_columns, context.threads());
  }

  uint64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const KernelCall& call) const {
    // An item is a stretch of the weights' bytes, so that parts with other widths weigh what they cost.
    const int64_t row_blocks = ceil_div(rows_, block_rows_);
    const int64_t stretches = ceil_div(bytes_, kStretch);
    const int64_t cost = kStretch * ceil_div(block_rows_, kRowsPerRead);
    context_.for_ranges(row_blocks * stretches, cost, [&](int64_t first, int64_t end, int thread) {
      for (int64_t block = first / stretches; block * stretches < end; ++block) {
        const Range rows{block * block_rows_, std::min((block + 1) * block_rows_, rows_)};
        const int64_t before = block * stretches;
        run_bytes(call, rows, {std::max<int64_t>(first - before, 0) * kStretch, (end - before) * kStretch},
                  sums_.of(call, thread));
      }
    });
  }

 private:
  // The sums that are finished together, while they are in the first-level cache.
  static constexpr int64_t kRunSums = 2048;
  static constexpr int64_t kStretch = 1024;
  // Multiplying so many rows by a byte takes as long as fetching it.
  static constexpr int64_t kRowsPerRead = 8;

  struct Part {
    BlockMatrix matrix;
    Epilogue epilogue;
    size_t first_operand;
    int64_t first_element;
  };

  // Runs the panels that start within those bytes.
  void run_bytes(const KernelCall& call, Range rows, Range bytes, float* sums) const {
    int64_t before = 0;
    for (size_t i = 0; i < (is_gated_ ? 1 : parts_.size()); ++i) {
      const BlockMatrix& matrix = parts_[i].matrix;
      const int64_t each = is_gated_ ? bytes_ / matrix.panels() : matrix.panel_bytes();
      const auto panel_at = [&](int64_t byte) {
        return std::min(ceil_div(std::max<int64_t>(byte - before, 0), each), matrix.panels());
      };
      for (int64_t panel = panel_at(bytes.first), end = panel_at(bytes.end); panel < end; panel += run_panels_) {
        const Range panels{panel, std::min(panel + run_panels_, end)};
        run_part(parts_[i], call, rows, panels, sums, false);
        if (is_gated_) run_part(parts_[1], call, rows, panels, sums, true);
      }
      before += each * matrix.panels();
    }
  }

  void run_part(const Part& part, const KernelCall& whole, Range rows, Range panels, float* sums,
                bool multiplies) const {
    const KernelCall call{whole.sources.subspan(part.first_operand), nullptr, nullptr};
    const BlockMatrix& matrix = part.matrix;
    const int64_t stride = panels.size() * matrix.kernel.panel_columns;
    matrix.kernel.multiply({matrix.layout, call.in(1) + panels.first * matrix.panel_bytes(), panels.size(),
                            call.in(0) + rows.first * input_row_bytes(matrix.blocks()), rows.size(), sums, stride});
    const int64_t column = panels.first * matrix.kernel.panel_columns;
    const int64_t width = std::min(stride, matrix.columns - column);
    const int64_t at = rows.first * matrix.columns + column;
    float* out = whole.out<float>() + part.first_element + at;
    const BoundRescale epilogue(part.epilogue, DType::Float32, call, context_.simd);
    epilogue.store(sums, stride, {rows.size(), width, multiplies ? stride : matrix.columns, at, column},
                   reinterpret_cast<std::byte*>(multiplies ? sums : out));
    const ElementLoop multiply = multiplies ? context_.simd.float_loop(ElementOp::Mul) : nullptr;
    for (int64_t row = 0; multiply != nullptr && row < rows.size(); ++row)
      multiply(out + row * matrix.columns, sums + row * stride, nullptr, out + row * matrix.columns, width);
  }

  const Context& context_;
  bool is_gated_;
  int64_t rows_;
  std::vector<Part> parts_;
  int64_t bytes_ = 0;
  int64_t block_rows_;
  int64_t run_panels_;
  ScratchLayout scratch_;
  ScratchLayout::Part<float> sums_;
};

}  // namespace

Kernel compile(const RoundInput& round, const Node& node, const Context& context) {
  const RowRounder rounder(round.rounding, node, context);
  return {rounder, rounder.scratch_bytes()};
}

Kernel compile_block_product(const Node& node, const Context& context) {
  const BlockProducts product({&node, 1}, false, context);
  return {product, product.scratch_bytes()};
}

Kernel compile(const Siblings& siblings, const Node& /*node*/, const Context& context) {
  const BlockProducts products(*siblings.parts, siblings.is_gated, context);
  return {products, products.scratch_bytes()};
}

}  // namespace penlight::impl::cpu
