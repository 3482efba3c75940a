#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "backends/cpu/compile.h"
#include "backends/cpu/elementwise/element_loops.h"
#include "core/convert.h"

namespace penlight::impl::cpu {
namespace {

// Long enough to repay a call for each op, and short enough for a chain's tiles to stay in the first-level cache.
constexpr int64_t kTile = 512;

// A multiple of a row that repeats, such as one value for each channel, which is then gathered only once.
int64_t tile_for(std::span<const View> operands) {
  for (const View& view : operands) {
    const int64_t period = view.numel() / view.sizes[0];
    if (view.strides[0] == 0 && period > 1 && period <= 4 * kTile) return std::max(kTile / period, int64_t{1}) * period;
  }
  return kTile;
}

// Runs a chain as a small bytecode, each instruction of which is a loop over one tile. The result is walked in the
// order of its memory; an operand that lies otherwise is gathered into a tile first.
class ChainProgram final : public Stage {
 public:
  ChainProgram(const Chain& chain, const Node& node, int streamed, const Context& context)
      : simd_(context.simd), count_(node.numel()), result_size_(size_of(node.type.dtype)), streamed_(streamed) {
    const Dims order = node.memory_view().memory_order();
    std::vector<int32_t> slots;  // For each operand and op.
    for (const Operand& operand : node.operands) operands_.push_back(coalesced(operand.view.permuted(order)));
    tile_ = std::min(tile_for(operands_), count_);
    slots.reserve(node.operands.size() + chain.ops.size());
    for (const Operand& operand : node.operands) slots.push_back(add_slot(operand.dtype));
    for (const Chain::Op& each : chain.ops) {
      const std::optional<int32_t> choice = add_choice(chain, each, slots);
      slots.push_back(choice ? *choice : add_op(each, slots));
    }
    if (code_.empty() || code_.back().target != slots.back()) add_conversion(slots.back(), node.type.dtype);
    remove_unread_instructions();
    fetches_early_ = streamed_ == StripStage::kNotStreamed && code_.size() > 1 &&
                     node.byte_size() > static_cast<uint64_t>(context.caches.second);
    tiles_ = scratch_.add<std::byte>(tile_bytes_);
    pointers_ = scratch_.add<const std::byte*>(std::ssize(slots_));
    units = count_;
    unit_cost = std::ssize(slots_);
    works_in_place = streamed_ != StripStage::kNotStreamed && node.operands[streamed_].dtype == node.type.dtype;
    table_bytes = node.operands.size() * sizeof(View);
  }

  bool reads_in_order(int operand) const { return operands_[operand].is_contiguous(); }
  uint64_t scratch_bytes(int64_t /*count*/) const override { return scratch_.bytes(); }

  void run(const StageCall& call) const override {
    const int64_t first = call.units.first * unit_size;
    const int64_t end = call.units.end * unit_size;
    for (int64_t start = first; start < end; start += tile_) {
      run_tile(call, start, std::min(tile_, end - start), start == first, call.result + (start - first) * result_size_);
    }
  }

 private:
  struct Slot {
    DType dtype;
    int64_t offset;        // Of its tile.
    int32_t widened = -1;  // The slot that has it as float32.
  };
  struct Instruction {
    ElementLoop loop;  // Null for a conversion that has no SIMD loop.
    std::array<int32_t, 4> sources;
    int32_t target;
    ChoiceLoop choice = nullptr;  // In place of `loop`.
  };

  int32_t add_slot(DType dtype) {
    slots_.push_back({dtype, tile_bytes_});
    tile_bytes_ += round_up(tile_ * static_cast<int64_t>(size_of(dtype)), Buffer::kAlignment);
    return static_cast<int32_t>(slots_.size()) - 1;
  }

  int32_t add_conversion(int32_t source, DType dtype) {
    code_.push_back({simd_.cast_loop(slots_[source].dtype, dtype), {source}, add_slot(dtype)});
    if (code_.back().loop == nullptr && slots_[source].dtype != dtype && slow_path.empty())
      slow_path = "this conversion has no SIMD loop";
    return code_.back().target;
  }

  int32_t converted(int32_t slot, DType dtype) {
    if (slots_[slot].dtype == dtype) return slot;
    if (dtype != DType::Float32) return add_conversion(slot, dtype);
    if (slots_[slot].widened < 0) {
      const int32_t widened = add_conversion(slot, dtype);
      slots_[slot].widened = widened;
    }
    return slots_[slot].widened;
  }

  // Where a Select's condition compares float32, it does so itself, and need not go through bytes.
  std::optional<int32_t> add_choice(const Chain& chain, const Chain::Op& each, const std::vector<int32_t>& slots) {
    const int64_t condition = each.sources[0] - std::ssize(operands_);
    if (each.op != ElementOp::Select || each.dtype != DType::Float32 || condition < 0) return std::nullopt;
    const Chain::Op& comparison = chain.ops[condition];
    const ChoiceLoop loop = simd_.choice_loop(comparison.op);
    if (loop == nullptr || slots_[slots[comparison.sources[0]]].dtype != DType::Float32) return std::nullopt;
    const std::array sources = {slots[comparison.sources[0]], slots[comparison.sources[1]], slots[each.sources[1]],
                                slots[each.sources[2]]};
    code_.push_back({nullptr, sources, add_slot(each.dtype), loop});
    return code_.back().target;
  }

  void remove_unread_instructions() {
    std::vector<bool> is_read(slots_.size());
    is_read[code_.back().target] = true;
    for (auto each = code_.rbegin(); each != code_.rend(); ++each) {
      for (const int32_t source : each->sources) is_read[source] = is_read[source] || is_read[each->target];
    }
    std::erase_if(code_, [&](const Instruction& each) { return !is_read[each.target]; });
  }

  int32_t add_op(const Chain::Op& each, const std::vector<int32_t>& slots) {
    if (each.op == ElementOp::Cast) return converted(slots[each.sources[0]], each.dtype);
    const int arity = arity_of(each.op);
    const TypedLoop typed = find_loop(each.op, slots_[slots[each.sources[arity - 1]]].dtype, simd_);
    if (typed.dtype == DType::Float64 && typed.loop != simd_.double_loop(each.op))
      slow_path = "it computes in float64, an element at a time";
    if (typed.dtype == DType::Int64) slow_path = "it computes in int64, an element at a time";
    std::array<int32_t, 4> sources{};
    for (int i = 0; i < arity; ++i) {
      const bool is_condition = each.op == ElementOp::Select && i == 0;
      sources[i] = converted(slots[each.sources[i]], is_condition ? DType::Bool : typed.dtype);
    }
    code_.push_back({typed.loop, sources, add_slot(is_comparison(each.op) ? DType::Bool : typed.dtype)});
    return converted(code_.back().target, each.dtype);
  }

  // Only the first instructions read memory and the last writes it, so the others fetch what those will need.
  void fetch_share(int64_t instruction, const StageCall& call, int64_t start, const std::byte* result) const {
    const auto fetch = [&](const std::byte* tile, int64_t size) {
      constexpr int64_t kLine = 64;
      const int64_t share = round_up(ceil_div(tile_ * size, std::ssize(code_)), kLine);
      for (int64_t at = instruction * share; at < (instruction + 1) * share; at += kLine)
        fetch_early(tile, tile_ * size + at);
    };
    for (int i = 0; i < std::ssize(operands_); ++i) {
      const auto size = static_cast<int64_t>(size_of(slots_[i].dtype));
      if (operands_[i].rank() == 1 && operands_[i].strides[0] == 1) fetch(call.kernel.in(i) + start * size, size);
    }
    fetch(result, static_cast<int64_t>(result_size_));
  }

  void run_tile(const StageCall& call, int64_t start, int64_t count, bool is_first, std::byte* result) const {
    std::byte* tiles = tiles_.in(call.scratch);
    const std::byte** pointers = pointers_.in(call.scratch);
    for (int i = 0; i < std::ssize(operands_); ++i) {
      const View& view = operands_[i];
      const size_t size = size_of(slots_[i].dtype);
      const std::byte* source = call.kernel.in(i);
      if (view.rank() == 1 && view.strides[0] == 1) {
        pointers[i] = i == streamed_ ? call.input + (start - call.input_start) * size : source + start * size;
        continue;
      }
      // A number, or a row that repeats with a period that divides the tile, is the same in every tile.
      const bool repeats = view.strides[0] == 0 && tile_ % (count_ / view.sizes[0]) == 0;
      pointers[i] = tiles + slots_[i].offset;
      if (repeats && !is_first) continue;
      // So is a channel's number, until its plane ends.
      const int64_t run = view.sizes.back();
      if (!is_first && view.strides.back() == 0 && start % run >= tile_ && start % run + count <= run) continue;
      if (!repeats && view.strides.back() == 1 && start % view.sizes.back() + count <= view.sizes.back()) {
        pointers[i] = source + offset_at(view.sizes, view.strides, start) * size;
      } else {
        gather_range(source, view, start, count, size, tiles + slots_[i].offset);
      }
    }
    for (const Instruction& instruction : code_) {
      const auto [a, b, c, d] = instruction.sources;
      const Slot& target = slots_[instruction.target];
      std::byte* out = &instruction == &code_.back() ? result : tiles + target.offset;
      if (fetches_early_) fetch_share(&instruction - code_.data(), call, start, result);
      if (instruction.loop != nullptr) {
        instruction.loop(pointers[a], pointers[b], pointers[c], out, count);
      } else if (instruction.choice != nullptr) {
        const auto floats = [&](int32_t slot) { return reinterpret_cast<const float*>(pointers[slot]); };
        instruction.choice(floats(a), floats(b), floats(c), floats(d), reinterpret_cast<float*>(out), count);
      } else {
        convert(pointers[a], slots_[a].dtype, out, target.dtype, count);
      }
      pointers[instruction.target] = out;
    }
  }

  const Simd& simd_;
  int64_t count_;
  int64_t tile_;
  size_t result_size_;
  int streamed_;
  bool fetches_early_ = false;
  std::vector<View> operands_;  // They have the first slots.
  std::vector<Slot> slots_;
  std::vector<Instruction> code_;
  int64_t tile_bytes_ = 0;
  ScratchLayout scratch_;
  ScratchLayout::Part<std::byte> tiles_;
  ScratchLayout::Part<const std::byte*> pointers_;
};

bool only_copies(const Chain& chain, const Node& node) {
  return std::ranges::all_of(chain.ops, [&](const Chain::Op& each) {
    return each.op == ElementOp::Cast && each.dtype == node.operands[0].dtype;
  });
}

}  // namespace

Kernel compile(const Chain& chain, const Node& node, const Context& context) {
  if (only_copies(chain, node)) {
    const StridedCopy copy(node.type.sizes, node.operands[0].view.strides, node.strides, size_of(node.type.dtype));
    return {[copy, &context](const KernelCall& call) { context.copy(copy, call.in(0), call.result); }};
  }
  return run_alone(std::make_shared<ChainProgram>(chain, node, StripStage::kNotStreamed, context),
                   size_of(node.type.dtype), context);
}

StagePointer stage_of(const Chain& chain, const Node& node, int streamed, const Context& context) {
  // An op that can fail stays alone, so that its error has its own site.
  const auto fails = [](const Chain::Op& each) { return can_fail(each.op, each.dtype); };
  if (only_copies(chain, node) || std::ranges::any_of(chain.ops, fails)) return nullptr;
  const auto program = std::make_shared<ChainProgram>(chain, node, streamed, context);
  if (streamed != StripStage::kNotStreamed && (!program->reads_in_order(streamed) || node.numel() == 1)) return nullptr;
  return program;
}

}  // namespace penlight::impl::cpu
