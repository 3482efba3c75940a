#include "backends/cpu/products/block_panels.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/products/pack.h"
#include "core/convert.h"

namespace penlight::impl::cpu {
namespace {

static_assert(kBlockLength == Quantized::kBlock);

// Fills panels from one column after another, each of which is first made a run of codes and a run of scales.
class BlockPacker {
 public:
  BlockPacker(const Pack& pack, const Node& node, const Context& context)
      : context_(context),
        pack_(pack),
        operands_(node.operands),
        matrix_(pack, operands_[0].view.sizes, context.simd),
        code_bytes_(matrix_.blocks() * 4 * pack.bits),
        scale_bytes_(matrix_.layout.groups * matrix_.layout.scale_bytes),
        codes_(scratch_.add<uint8_t>(matrix_.kernel.panel_columns * code_bytes_, context.threads())),
        scales_(scratch_.add<std::byte>(matrix_.kernel.panel_columns * scale_bytes_, context.threads())),
        gathered_(scratch_.add<std::byte>(matrix_.depth * 4, context.threads())),
        floats_(scratch_.add<float>(matrix_.blocks() * kBlockLength, context.threads())),
        ones_(scratch_.add<std::byte>(input_row_bytes(matrix_.blocks()))) {}

  uint64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const KernelCall& call) const {
    write_ones(ones_.of(call));
    const int64_t width = matrix_.kernel.panel_columns;
    context_.for_ranges(matrix_.panels(), width * matrix_.depth, [&](int64_t first, int64_t end, int thread) {
      PageReleaser releaser(call, operands_[0], first * width);
      for (int64_t panel = first; panel < end; ++panel) {
        for (int64_t i = 0; i < width; ++i)
          stage(call, thread, panel * width + i, codes_.of(call, thread) + i * code_bytes_,
                scales_.of(call, thread) + i * scale_bytes_);
        std::byte* to = call.result + panel * matrix_.panel_bytes();
        interleave(codes_.of(call, thread), scales_.of(call, thread), to);
        if (pack_.source.rounding != Quantized::Rounding::Blocks) add_up_columns(ones_.of(call), to);
        releaser.passed(std::min((panel + 1) * width, matrix_.columns));
      }
    });
  }

 private:
  // A column's own elements, side by side.
  const std::byte* column_of(const KernelCall& call, int thread, int operand, int64_t column) const {
    const View& view = operands_[operand].view;
    const size_t size = size_of(operands_[operand].dtype);
    const std::byte* first = call.in(operand) + column * view.strides[1] * size;
    if (view.strides[0] == 1) return first;
    copy_run(first, view.strides[0], gathered_.of(call, thread), 1, view.sizes[0], size);
    return gathered_.of(call, thread);
  }

  void stage(const KernelCall& call, int thread, int64_t column, uint8_t* codes, std::byte* scales) const {
    if (column >= matrix_.columns) {
      std::memset(codes, 0, code_bytes_);
      std::memset(scales, 0, scale_bytes_);
      return;
    }
    const std::byte* source = column_of(call, thread, 0, column);
    if (is_floating(operands_[0].dtype)) {
      context_.simd.quantize_blocks(as_blocks(source, floats_.of(call, thread)), matrix_.blocks(), pack_.bits, codes,
                                    reinterpret_cast<uint16_t*>(scales));
    } else {
      recode(reinterpret_cast<const uint8_t*>(source), codes);
      const DType dtype = matrix_.layout.scale_bytes == 2 ? DType::BFloat16 : DType::Float32;
      const float one = 1;
      const bool has_scales = operands_.size() > 1;
      convert(has_scales ? column_of(call, thread, 1, column) : reinterpret_cast<const std::byte*>(&one),
              has_scales ? operands_[1].dtype : DType::Float32, scales, dtype, matrix_.layout.groups);
    }
    if (pack_.bits == 8 && matrix_.kernel.has_signed_bytes) {
      for (int64_t i = 0; i < code_bytes_; ++i) codes[i] ^= 0x80;
    }
  }

  // As float32, with zeros up to a whole block.
  const float* as_blocks(const std::byte* column, float* room) const {
    const DType dtype = operands_[0].dtype;
    if (dtype == DType::Float32 && matrix_.depth % kBlockLength == 0) return reinterpret_cast<const float*>(column);
    if (dtype == DType::Float32) {
      std::memcpy(room, column, matrix_.depth * sizeof(float));
    } else {
      context_.simd.cast_loop(dtype, DType::Float32)(column, nullptr, nullptr, room, matrix_.depth);
    }
    std::fill(room + matrix_.depth, room + matrix_.blocks() * kBlockLength, 0.0F);
    return room;
  }

  void recode(const uint8_t* from, uint8_t* codes) const {
    if (pack_.source.bits == 4) return static_cast<void>(std::memcpy(codes, from, code_bytes_));
    constexpr int64_t kHalf = kBlockLength / 2;
    const int64_t bits = pack_.bits;
    for (int64_t left = matrix_.blocks(); left > 0; --left, from += kBlockLength, codes += 4 * bits) {
      // Copies of a fixed size, which the compiler makes into vectors.
      std::array<uint8_t, kBlockLength> block;
      if (bits == 4) {
        for (int64_t i = 0; i < kHalf; ++i)
          block[i] = static_cast<uint8_t>(((from[2 * i] & 15) | from[2 * i + 1] << 4) ^ 0x88);
        std::memcpy(codes, block.data(), kHalf);
      } else {
        for (int64_t i = 0; i < kHalf; ++i) {
          block[i] = from[2 * i] ^ 0x80;
          block[kHalf + i] = from[2 * i + 1] ^ 0x80;
        }
        std::memcpy(codes, block.data(), kBlockLength);
      }
    }
  }

  template <size_t kBytes>
  std::byte* take_in_turn(const void* columns, int64_t stride, int64_t bytes, std::byte* to) const {
    const int64_t width = matrix_.kernel.panel_columns;
    for (int64_t at = 0; at < bytes; at += kBytes) {
      const std::byte* from = static_cast<const std::byte*>(columns) + at;
      for (int64_t column = 0; column < width; column += 4, to += 4 * kBytes) {
        PENLIGHT_UNROLL for (size_t i = 0; i < 4; ++i, from += stride) std::memcpy(to + i * kBytes, from, kBytes);
      }
    }
    return to;
  }

  void interleave(const uint8_t* codes, const std::byte* scales, std::byte* to) const {
    to = std::fill_n(to, matrix_.kernel.panel_columns * sizeof(float), std::byte{0});
    const BlockLayout& layout = matrix_.layout;
    const int64_t group_bytes = code_bytes_ / layout.groups;
    for (int64_t group = 0; group < layout.groups; ++group, scales += layout.scale_bytes, codes += group_bytes) {
      to = layout.scale_bytes == 2 ? take_in_turn<2>(scales, scale_bytes_, 2, to)
                                   : take_in_turn<4>(scales, scale_bytes_, 4, to);
      to = matrix_.kernel.step == 4 ? take_in_turn<4>(codes, code_bytes_, group_bytes, to)
                                    : take_in_turn<8>(codes, code_bytes_, group_bytes, to);
    }
  }

  void write_ones(std::byte* row) const {
    InputBlock block{{}, 1, -8 * kBlockLength, -128 * kBlockLength};
    block.codes.fill(1);
    std::memset(row, 0, sizeof(float));
    std::fill_n(reinterpret_cast<InputBlock*>(row + sizeof(float)), matrix_.blocks(), block);
  }

  // Only an input with a zero point needs the sums, which are the product with a row of ones.
  void add_up_columns(const std::byte* ones, std::byte* panel) const {
    matrix_.kernel.multiply({matrix_.layout, panel, 1, ones, 1, reinterpret_cast<float*>(panel), 0});
  }

  const Context& context_;
  Pack pack_;
  std::vector<Operand> operands_;
  BlockMatrix matrix_;
  int64_t code_bytes_;  // Of one column.
  int64_t scale_bytes_;
  ScratchLayout scratch_;
  ScratchLayout::Part<uint8_t> codes_;
  ScratchLayout::Part<std::byte> scales_;
  ScratchLayout::Part<std::byte> gathered_;
  ScratchLayout::Part<float> floats_;
  ScratchLayout::Part<std::byte> ones_;
};

}  // namespace

const BlockKernel& block_kernel(const Simd& simd) {
  switch (simd.blocks) {
    case BlockInstructions::Avx2: return *avx2_blocks();
    case BlockInstructions::Vnni: return *vnni_blocks();
    case BlockInstructions::DotProduct: return *dot_product_blocks();
    case BlockInstructions::I8mm: return *i8mm_blocks();
    case BlockInstructions::Wasm: return *wasm_blocks();
    case BlockInstructions::Portable: break;
  }
  return *portable_blocks();
}

BlockMatrix::BlockMatrix(const Pack& pack, const Dims& sizes, const Simd& simd)
    : kernel(block_kernel(simd)),
      depth(sizes[0] * 8 / pack.source.bits),
      columns(sizes[1]),
      layout{pack.bits, pack.scale_groups, ceil_div(depth, kBlockLength) / pack.scale_groups, pack.scale_bytes} {}

void BlockMatrix::dequantize(const std::byte* packed, int64_t column, float* out) const {
  const int64_t width = kernel.panel_columns;
  const int64_t own = column % width;
  const std::byte* at = packed + column / width * panel_bytes() + width * sizeof(float);
  const int flip = layout.bits == 8 && kernel.has_signed_bytes ? 0x80 : 0;
  float scale = 0;
  for (int64_t block = 0; block < blocks(); ++block, at += width * 4 * layout.bits) {
    if (block % layout.group_blocks == 0) {
      convert(at + own * layout.scale_bytes, layout.scale_bytes == 2 ? DType::BFloat16 : DType::Float32, &scale,
              DType::Float32, 1);
      at += width * layout.scale_bytes;
    }
    std::array<uint8_t, kBlockLength> bytes{};
    for (int64_t i = 0; i < 4 * layout.bits; i += kernel.step)
      std::memcpy(&bytes[i], at + i * width + own * kernel.step, kernel.step);
    for (int64_t i = 0; i < std::min(kBlockLength, depth - block * kBlockLength); ++i) {
      const int code = layout.bits == 4 ? (bytes[i / 2] >> (i % 2 * 4) & 15) - 8
                                        : (bytes[i % 2 * kBlockLength / 2 + i / 2] ^ flip) - 128;
      *out++ = static_cast<float>(code) * scale;
    }
  }
}

Pack block_packing(const Node& node, const View& weights, WeightAdvice::Range codes, const Simd& simd) {
  const Quantized source = node.quantized();
  const Quantize conversion = node.fusion().converts_to;
  const Operand* scales = source.kind == Quantized::Kind::Weights ? &node.operands[kScalesOperand] : nullptr;
  const bool are_nibbles = conversion != Quantize::None ? conversion == Quantize::Int4
                                                        : source.bits == 4 || (codes.least >= -8 && codes.most < 8);
  Pack pack{.form = static_cast<int64_t>(WeightForm::Blocks),
            .groups = 1,
            .size = 0,
            .dtype = static_cast<int64_t>(DType::UInt8),
            .source = source,
            .bits = are_nibbles ? 4 : 8,
            .scale_groups = conversion != Quantize::None ? ceil_div(weights.sizes[0], kBlockLength)
                            : scales != nullptr          ? scales->view.sizes[0]
                                                         : 1,
            .scale_bytes = scales == nullptr || scales->dtype == DType::BFloat16 ? 2 : 4};
  const BlockMatrix matrix(pack, weights.sizes, simd);
  pack.size = matrix.panels() * matrix.panel_bytes();
  return pack;
}

Kernel pack_blocks(const Pack& pack, const Node& node, const Context& context) {
  const BlockPacker packer(pack, node, context);
  return {packer, packer.scratch_bytes()};
}

}  // namespace penlight::impl::cpu
