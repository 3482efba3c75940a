#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/compile.h"

namespace penlight::impl::cpu {
namespace {

// Fewer rows would not repay streaming a product's weights past them.
constexpr int64_t kLeastProductRows = 48;
constexpr int64_t kStripsPerThread = 2;

StagePointer stage_for(const Node& node, int streamed, const Context& context) {
  const auto make = [&](const auto& primitive) -> StagePointer {
    if constexpr (requires { stage_of(primitive, node, streamed, context); })
      return stage_of(primitive, node, streamed, context);
    return nullptr;
  };
  return std::visit(make, node.primitive);
}

// The last stage's result is cut into strips. Each stage asks the one before for the units that it reads, which go
// into a buffer of the thread's. Those that the last strip left there are not computed again.
class Pipeline {
 public:
  Pipeline(std::span<const StripStage> nodes, const Context& context) : context_(context) {
    size_t sources = 0;
    for (const auto& [node, streamed] : nodes) {
      const StagePointer stage = stage_for(node, streamed, context);
      if (!stage) return;
      const size_t element_size = size_of(node.type.dtype);
      const bool follows = !links_.empty();
      // An elementwise stage's units can be of any size, so it takes those of the stage before.
      if (follows && (node.is<Chain>() || node.is<Requantize>())) {
        stage->units = links_.back().stage->units;
        stage->unit_size = links_.back().stage->unit_size;
      }
      const bool in_place = follows && stage->works_in_place && links_.back().element_size == element_size &&
                            links_.back().stage->unit_size == stage->unit_size;
      links_.push_back({stage, sources, node.operands.size(), element_size, in_place});
      sources += node.operands.size();
    }
    choose_strip();
  }

  bool gains() const {
    if (strip_ == 0) return false;
    // Weights that don't fit in the cache together are read again for each strip.
    int64_t weights = 0;
    int64_t saved_for_a_row = 0;
    for (size_t i = 0; i < links_.size(); ++i) {
      const Stage& stage = *links_[i].stage;
      weights += stage.weight_bytes;
      if (i + 1 < links_.size() && stage.product_rows > 0)
        saved_for_a_row += links_[i].unit_bytes() / stage.product_rows;
    }
    const int64_t cache = context_.caches.second;
    return (weights <= cache / 2 || weights <= 2 * kMaxGemmRows * saved_for_a_row) &&
           bytes_per_unit() <= static_cast<double>(cache) / 2 && strips() >= context_.threads();
  }

  Kernel finish() {
    ScratchLayout layout;
    size_t table_bytes = 0;
    std::string_view slow_path;
    const std::array<int64_t, Strips::kMaxStages> longest = longest_runs();
    for (size_t i = 0; i < links_.size(); ++i) {
      Link& link = links_[i];
      const bool has_buffer = i + 1 < links_.size() && !links_[i + 1].in_place;
      link.buffer = layout.add<std::byte>(has_buffer ? longest[i] * link.unit_bytes() : 0, context_.threads());
      link.scratch =
          layout.add<std::byte>(static_cast<int64_t>(link.stage->scratch_bytes(longest[i])), context_.threads());
      if (!link.stage->slow_path.empty()) slow_path = link.stage->slow_path;
      table_bytes += sizeof(Node) + link.stage->table_bytes;
    }
    held_ = layout.add<Range>(std::ssize(links_), context_.threads());
    return {*this, layout.bytes(), table_bytes, slow_path};
  }

  void operator()(const KernelCall& call) const {
    for (int thread = 0; thread < context_.threads(); ++thread)
      std::fill_n(held_.of(call, thread), links_.size(), Range());
    context_.for_each(strips(), [&](int64_t index, int thread) {
      const Range units = strip(index);
      compute(links_.size() - 1, units, call.result + units.first * links_.back().unit_bytes(), call, thread);
    });
  }

 private:
  struct Link {
    StagePointer stage;
    size_t first_source;
    size_t sources;
    size_t element_size;
    bool in_place;
    ScratchLayout::Part<std::byte> buffer = {};
    ScratchLayout::Part<std::byte> scratch = {};

    int64_t unit_bytes() const { return stage->unit_size * static_cast<int64_t>(element_size); }
  };

  int64_t units() const { return links_.back().stage->units; }
  int64_t strips() const { return ceil_div(units(), strip_); }
  Range strip(int64_t index) const { return {index * strip_, std::min((index + 1) * strip_, units())}; }

  // What all stages write for one unit of the last.
  double bytes_per_unit() const {
    double bytes = 0;
    for (const Link& link : links_) {
      if (!link.in_place) bytes += static_cast<double>(link.stage->units * link.unit_bytes());
    }
    return bytes / static_cast<double>(units());
  }

  void choose_strip() {
    strip_ = static_cast<int64_t>(static_cast<double>(context_.caches.second) / 3 / bytes_per_unit());
    if (context_.threads() > 1) strip_ = std::min(strip_, ceil_div(units(), kStripsPerThread * context_.threads()));
    strip_ = std::clamp<int64_t>(strip_, 1, units());
    for (const Link& link : links_) {
      const int64_t rows = link.stage->product_rows * link.stage->units;
      if (rows > 0) strip_ = std::max(strip_, std::min(ceil_div(kLeastProductRows * units(), rows), units()));
    }
    strip_ = ceil_div(units(), round_up(strips(), strips() > context_.threads() ? context_.threads() : 1));
    if (strip_ >= kLeastProductRows) strip_ = round_up(strip_, context_.simd.floats.tile_rows);
  }

  // The units of the stage before that `some` of this one need.
  Range needed(size_t index, Range some) const {
    const Range elements = links_[index].stage->reads(some);
    const int64_t size = links_[index - 1].stage->unit_size;
    return {elements.first / size, ceil_div(elements.end, size)};
  }

  // For a thread that starts at any strip, with nothing in its buffers.
  std::array<int64_t, Strips::kMaxStages> longest_runs() const {
    std::array<int64_t, Strips::kMaxStages> longest{};
    for (int64_t index = 0; index < strips(); ++index) {
      Range run = strip(index);
      for (size_t i = links_.size(); i-- > 0 && run.size() > 0;) {
        longest[i] = std::max(longest[i], run.size());
        if (i > 0) run = needed(i, run);
      }
    }
    return longest;
  }

  void compute(size_t index, Range some, std::byte* out, const KernelCall& call, int thread) const {
    const Link& link = links_[index];
    const KernelCall own{call.sources.subspan(link.first_source, link.sources), nullptr, nullptr};
    StageCall run{own, some, out, some.first * link.stage->unit_size, out, link.scratch.of(call, thread)};
    if (index == 0) {
      run.input = own.in(0);
      run.input_start = 0;
    } else if (link.in_place) {
      compute(index - 1, some, out, call, thread);
    } else {
      const Range wanted = needed(index, some);
      run.input = fill(index - 1, wanted, call, thread);
      run.input_start = wanted.first * links_[index - 1].stage->unit_size;
    }
    link.stage->run(run);
  }

  const std::byte* fill(size_t index, Range wanted, const KernelCall& call, int thread) const {
    const int64_t unit_bytes = links_[index].unit_bytes();
    std::byte* buffer = links_[index].buffer.of(call, thread);
    Range& held = held_.of(call, thread)[index];
    const int64_t kept =
        wanted.first >= held.first ? std::clamp<int64_t>(held.end - wanted.first, 0, wanted.size()) : 0;
    if (kept > 0) std::memmove(buffer, buffer + (wanted.first - held.first) * unit_bytes, kept * unit_bytes);
    if (kept < wanted.size())
      compute(index, {wanted.first + kept, wanted.end}, buffer + kept * unit_bytes, call, thread);
    held = wanted;
    return buffer;
  }

  const Context& context_;
  std::vector<Link> links_;
  int64_t strip_ = 0;  // In the last stage's units. It stays 0 if a node can't be a stage.
  ScratchLayout::Part<Range> held_;
};

}  // namespace

bool gains_by_strips(std::span<const StripStage> stages, const Context& context) {
  return Pipeline(stages, context).gains();
}

Kernel compile(const Strips& strips, const Node& /*node*/, const Context& context) {
  return Pipeline(*strips.stages, context).finish();
}

}  // namespace penlight::impl::cpu
