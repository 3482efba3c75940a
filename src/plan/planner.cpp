#include "plan/planner.h"

#include <algorithm>

#include "core/selection.h"
#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

constexpr bool kKeepsDecoders = is_selected("decoders");
constexpr bool kKeepsBytes = is_selected("bytes");

std::shared_ptr<const CachedPlan> lower(Graph& graph, const Tape& tape, const Backend& backend) {
  fuse_chains(graph, backend);
  lay_out(graph, backend);
  return backend.compile(graph, tape);
}

}  // namespace

// The first answer stands, so that a weight has one form and every call gives the same bits.
class Planner::Advice final : public WeightAdvice {
 public:
  Advice(Planner& planner, const Tape& tape) : planner_(planner), tape_(tape) {}

  bool grant(uint64_t constant_id, uint64_t bytes) override {
    const uint64_t left = planner_.limits_.extra_weight_bytes - planner_.granted_bytes_;
    const auto [entry, is_new] = planner_.grants_.try_emplace(constant_id, bytes <= left);
    if (is_new && entry->second) planner_.granted_bytes_ += bytes;
    return entry->second;
  }

  Range range_of(const Node& input) override {
    const uint64_t constant_id = input.as<Input>()->constant_id;
    if (const auto found = planner_.ranges_.find(constant_id); found != planner_.ranges_.end()) return found->second;
    const Buffer& codes = tape_.inputs()[input.as<Input>()->index];
    const int flip = input.type.dtype == DType::Int8 ? 0x80 : 0;
    int least = 0xff;
    int most = 0;
    for (const std::byte code : codes.bytes()) {
      least = std::min(least, std::to_integer<int>(code) ^ flip);
      most = std::max(most, std::to_integer<int>(code) ^ flip);
      if (most - least >= 1 << 4) break;
    }
    codes.release_pages();
    const bool is_narrow = least <= most && most - least < 1 << 4;
    return planner_.ranges_[constant_id] = is_narrow ? Range{least - flip, most - flip} : Range{-flip, 0xff - flip};
  }

 private:
  Planner& planner_;
  const Tape& tape_;
};

Planner::Planner(const HostBackend& backend, Limits limits, Quantize quantize) : Planner(backend, backend, limits) {
  if (quantize != Quantize::None && !kKeepsDecoders) {
    fail_with_hint(ErrorCode::Unsupported, "build it again with PENLIGHT_QUANTIZE=ON",
                   "this Penlight was built for a list of models, and can't quantize them at load");
  }
  quantize_ = quantize;
}

bool Planner::has_plan(const Tape& tape) {
  const uint64_t hash = hash_of(tape.key());
  const std::lock_guard lock(mutex_);
  return plans_.find(tape, hash) != nullptr;
}

std::shared_ptr<const CachedPlan> Planner::plan_for(const Tape& tape) {
  const uint64_t hash = hash_of(tape.key());
  // Held while planning too, so that two first calls don't both pack the weights.
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const CachedPlan> plan = plans_.find(tape, hash);
  if (plan) return plan;

  const size_t folds_before = statistics_.folds_made;
  plan = make_plan(tape);
  plans_.insert(tape, hash, plan);
  ++statistics_.plans_made;
  while (plans_.size() > 1 && plans_.bytes() > limits_.plan_bytes) plans_.evict();
  if (statistics_.folds_made != folds_before) trim();
  return plan;
}

void Planner::forget_plans() {
  const std::lock_guard lock(mutex_);
  while (plans_.size() > 0) plans_.evict();
  forget_unused_folds();
}

Planner::Statistics Planner::statistics() {
  const std::lock_guard lock(mutex_);
  statistics_.plans_kept = plans_.size();
  statistics_.folded_bytes = forget_unused_folds();
  return statistics_;
}

std::shared_ptr<const CachedPlan> Planner::make_plan(const Tape& tape) {
  Graph graph(tape);
  const bool is_for_decoders = kKeepsDecoders && backend_.has_decoder_kernels();
  const bool has_bytes = kKeepsBytes && backend_.has_byte_kernels();
  skip_copies(graph);
  update_in_place(graph);
  if constexpr (kKeepsDecoders) skip_unread_rows(graph);
  fuse_masked_softmax(graph, tape, backend_);
  if constexpr (is_selected("attention")) fuse_attention(graph, tape, backend_);
  if (is_for_decoders) {
    read_caches_in_place(graph, tape);
    fuse_decoder_rows(graph, tape);
  }
  if (has_bytes) keep_bytes(graph, tape);
  if constexpr (is_selected("bytes")) find_int8_products(graph, backend_);
  find_stored_weights(graph, tape, backend_);
  if (is_for_decoders) {
    round_inputs(graph, tape, quantize_);
    look_up_packed_tables(graph, tape, quantize_);
  }
  look_up_stored_tables(graph, tape);
  fuse_epilogues(graph, backend_);
  if constexpr (is_selected("bytes")) narrow_int8_results(graph);
  if (has_bytes) fuse_requantizing(graph, tape);
  Advice advice(*this, tape);
  backend_.arrange_weights(graph, advice);
  replace_constants(graph, tape);
  if (is_for_decoders && &backend_ == &host_) join_siblings(graph);
  return lower(graph, tape, backend_);
}

void Planner::replace_constants(Graph& graph, const Tape& tape) {
  const std::unique_ptr<Upload> upload = backend_.begin_upload();
  // A device with memory of its own keeps index tables and masks too: each would cost some dispatches on every call.
  for (const int32_t id : graph.schedule) graph[id].depends_on_weights |= upload && graph[id].is_constant;
  PlanRunner runner;
  fold_constants(graph, tape, [&](const Tape& constant) {
    return keep(constant_key(constant), [&] {
      Buffer value = compute_constant(constant, runner);
      return upload ? upload->send(value, constant.decode(constant.size() - 1).type.dtype) : value;
    });
  });
  if (!upload) return;
  for (const int32_t id : graph.schedule) {
    Node& node = graph[id];
    if (!node.is<Input>() || !node.is_constant) continue;
    const TapeInput input = *node.as<Input>();
    node.primitive = Folded{keep({static_cast<int64_t>(input.constant_id)}, [&] {
      const Buffer& source = tape.inputs()[input.index];
      Buffer sent = upload->send(source.slice(0, node.byte_size()), node.type.dtype);
      note_source(input.constant_id, source);
      return sent;
    })};
  }
  upload->finish();
}

std::shared_ptr<const Buffer> Planner::keep(std::vector<int64_t> key, FunctionRef<Buffer()> make) {
  std::weak_ptr<const Buffer>& known = folds_[std::move(key)];
  std::shared_ptr<const Buffer> value = known.lock();
  if (value) return value;
  value = std::make_shared<const Buffer>(make());
  known = value;
  ++statistics_.folds_made;
  return value;
}

void Planner::note_source(uint64_t constant_id, const Buffer& source) {
  if (folded_sources_.insert(constant_id).second) folded_source_bytes_ += source.size();
  source.release_pages();
}

Buffer Planner::compute_constant(const Tape& tape, PlanRunner& runner) {
  Graph graph(tape);
  for (const int32_t id : graph.schedule) graph[id].is_constant = false;  // This is where they are computed.
  Advice advice(*this, tape);
  pack_weights(graph, host_, advice);
  Buffer value =
      std::move(runner.run(static_cast<const Plan&>(*lower(graph, tape, host_)), tape, tape.inputs(), nullptr)[0]);
  for (int32_t id = 0; id < tape.size(); ++id) {
    if (const auto* input = graph[id].as<Input>()) note_source(input->constant_id, tape.inputs()[input->index]);
  }
  return value;
}

size_t Planner::forget_unused_folds() {
  std::erase_if(folds_, [](const auto& entry) { return entry.second.expired(); });
  size_t bytes = 0;
  for (const auto& [key, known] : folds_) {
    if (const auto value = known.lock()) bytes += value->size();
  }
  return bytes;
}

// Folds that follow the input's shape, such as a scaled slice of a table, would otherwise pile up. The limit leaves
// room for int8 weights widened to float32, twice over.
void Planner::trim() {
  const uint64_t limit = 8 * folded_source_bytes_ + granted_bytes_ + limits_.plan_bytes;
  while (forget_unused_folds() > limit && plans_.size() > 1) plans_.evict();
}

std::vector<Buffer> PlannedEvaluator::evaluate(const Tape& tape, Journal* journal) {
  const auto plan = std::static_pointer_cast<const Plan>(planner_.plan_for(tape));
  last_plan_ = plan;
  return runner.run(*plan, tape, tape.inputs(), journal);
}

}  // namespace penlight::impl
