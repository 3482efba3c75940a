#include "graph/recorder.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "core/cancellation.h"
#include "graph/generator.h"
#include "graph/history.h"
#include "graph/known_numbers.h"
#include "graph/mirror.h"
#include "graph/observer.h"

namespace penlight::impl {
namespace {

// Only this pointer is per thread, and only during a call: tapes belong to the module.
thread_local Recorder* current_recorder = nullptr;

// Long enough to hold a whole network inside a loop, and short enough that planning a chunk takes a few milliseconds.
constexpr int32_t kLongTape = 2048;

// What a node takes on the tape and, mostly, while it is planned.
constexpr size_t kNodeBytes = 2048;

}  // namespace

Recorder::Scope::Scope(Recorder& recorder, Access access) : previous_(std::exchange(current_recorder, &recorder)) {
  recorder.access_ = access;
  recorder.site = {};
  recorder.grad_enabled = false;
  recorder.is_all_or_nothing = false;
  recorder.tracker = nullptr;
  recorder.observer = nullptr;
  recorder.has_restructured_ = false;
}

Recorder::Scope::~Scope() {
  Recorder& recorder = *std::exchange(current_recorder, previous_);
  recorder.observer = nullptr;
  recorder.discard();
  // An original may be an argument, whose memory is only borrowed.
  while (!recorder.mirrors.empty()) recorder.mirrors.begin()->second->copy.mirror.reset();
}

Recorder& Recorder::current() {
  ensure(current_recorder != nullptr, "a tensor operation ran outside a call");
  return *current_recorder;
}

Tensor Recorder::record(PrimitiveBytes primitive, const TensorType& type, std::span<const Tensor> operands) {
  const int64_t count = numel(type.sizes);
  if (count == 0) return Tensor::from_buffer(Buffer::allocate(0), type.dtype, type.sizes);
  auto storage = std::make_shared<Storage>(type.dtype, count);
  assign(*storage, append(primitive, type, operands));
  return {std::move(storage), type.dtype, View::contiguous(type.sizes)};
}

Tensor Recorder::parameter(const Scalar& value, DType dtype) {
  int64_t bits = 0;
  value.store(&bits, dtype);
  return record(PrimitiveBytes::of(Parameter{tape_.add_parameter(bits)}), {dtype, {}}, {});
}

void Recorder::write(const Tensor& target, Tensor source) {
  ensure(target.dtype() == source.dtype() && target.sizes() == source.sizes(), "a write's source was not converted");
  if (target.numel() == 0) return;
  require(!target.view().is_broadcast(),
          "cannot write to {} with strides {}, in which several elements share one place in memory", target,
          target.strides());
  Storage& storage = *target.storage();
  const bool is_same = &storage == source.storage().get() && target.view() == source.view();
  if (is_same && (!is_tracking() || &target.lineage() == &source.lineage())) return;
  if (storage.is_state()) begin_state_write();
  if (storage.is_saved()) copy_for_savers(target.storage());
  if (is_tracking() && (requires_grad(target) || requires_grad(source))) tracker->before_write(target, source);

  if (storage.is_state() && storage.constant_id_ != 0) take_blank_pages(storage);
  const int32_t node = node_after_write(target, std::move(source));
  if (storage.is_state()) {
    if (storage.constant_id_ != 0) note_restructuring();
    changes_.push_back({tape_.size(), target.storage(), storage.is_pending() ? storage.node_ : -1, nullptr});
    last_change_ = tape_.size();
  }
  if (!storage.is_pending() && storage.buffer().may_be_spent()) {
    const int32_t input = inputs_.node_of({storage.buffer().address(), &storage});
    if (input != InputTable::kAbsent) tape_.spend_input(input);
  }
  assign(storage, node);
  storage.constant_id_ = 0;
}

// A decoder's cache starts as zeros and fills slowly, so a copy of it would be most of the decoder's memory.
void Recorder::take_blank_pages(Storage& storage) {
  constexpr size_t kLeastBytes = 64 << 10;
  const Buffer old = storage.buffer();
  if (old.size() < kLeastBytes || old.may_be_spent() || !old.is_all_zeros()) return;
  old.release_pages();
  const Buffer blank = Buffer::blank(old.size());
  if (const int32_t input = inputs_.node_of({old.data(), &storage}); input != InputTable::kAbsent) {
    inputs_[{blank.data(), &storage}] = input;
    tape_.replace_input(input, blank);
  }
  note_restructuring();
  storage.buffer_ = blank;
  storage.constant_id_ = 0;
}

int32_t Recorder::node_after_write(const Tensor& target, Tensor source) {
  const Storage& storage = *target.storage();
  const Elementwise copy = Elementwise::cast(storage.dtype());
  const Dims order = target.view().memory_order();
  const bool is_whole = target.numel() == storage.numel() && target.view().is_dense_in(order);
  const View in_order = source.view().permuted(order);
  Storage& result = *source.storage();
  const bool is_temporary = source.is_sole_owner() && result.is_pending() && result.numel() == target.numel();
  if (is_whole && is_temporary && in_order.is_contiguous()) {
    // Nothing of the old version survives, so `relu_` costs what `relu` does.
    forget(result);
    return result.node_;
  }
  if (const std::optional<int32_t> node = is_temporary ? scatter_in_storage(target, source) : std::nullopt)
    return *node;
  if (is_whole) {
    const std::array operands = {source.with_view(in_order)};
    return append(PrimitiveBytes::of(copy), operands[0].type(), operands);
  }
  // The planner updates in place, so a source that may overlap the target is read first.
  if (&result == &storage) source = record(PrimitiveBytes::of(copy), source.type(), {&source, 1});
  const std::array operands = {target, std::move(source)};
  return append(PrimitiveBytes::of(Update{}), {storage.dtype(), {storage.numel()}}, operands);
}

// If `source` is a Scatter into `target` itself, gives a node that makes just its changes to the storage.
std::optional<int32_t> Recorder::scatter_in_storage(const Tensor& target, const Tensor& source) {
  const int32_t whole = source.storage()->node_;
  if (tape_.kind(whole) != AllPrimitives::index_of<Scatter>() || !source.view().is_contiguous() || fallibles_.empty() ||
      fallibles_.back() != whole) {
    return std::nullopt;
  }
  const Tape::Node recorded = tape_.decode(whole);
  Scatter scatter = *recorded.primitive.as<Scatter>();
  const View& region = recorded.operands[0].view;
  if (scatter.updates_storage != 0 || region.may_overlap() || recorded.operands[0].node != node_of(*target.storage()) ||
      coalesced(region) != coalesced(target.view())) {
    return std::nullopt;
  }
  scatter.updates_storage = 1;
  try {
    const TensorType type{target.storage()->dtype(), {target.storage()->numel()}};
    const int32_t node = tape_.add_node(PrimitiveBytes::of(scatter), type, recorded.operands.size(), site);
    for (const Operand& operand : recorded.operands) tape_.add_operand(operand.node, operand.view);
    owners_.resize(tape_.size());
    numbers_.resize(tape_.size(), {kUnknown, false});
    return fallibles_.back() = node;
  } catch (const std::bad_alloc&) {
    discard();
    throw;
  }
}

void Recorder::grow(Storage& storage, int64_t numel) {
  if (storage.is_state()) note_restructuring();
  note_untraceable();
  flush();
  const std::span<const std::byte> held = storage.buffer().bytes();
  const Buffer grown = Buffer::allocate(numel * size_of(storage.dtype()));
  std::fill(std::ranges::copy(held, grown.mutable_data()).out, grown.mutable_data() + grown.size(), std::byte{0});
  storage.buffer_ = grown;
  storage.numel_ = numel;
  storage.constant_id_ = 0;
}

// The planner reads the original in place of the copy, unless the copy outlives the tape.
void Recorder::copy_for_savers(const std::shared_ptr<Storage>& storage) {
  const Tensor whole(storage, storage->dtype(), View::contiguous({storage->numel()}));
  const Tensor copy = record(PrimitiveBytes::of(Elementwise::cast(whole.dtype())), whole.type(), {&whole, 1});
  copy.storage()->saved_ = std::exchange(storage->saved_, {});
  copy.storage()->saved_.lock()->storage = copy.storage();
}

void Recorder::note_untraceable() const {
  if (observer != nullptr) observer->gives_up();
}

void Recorder::flush_if_long() {
  if (tape_.size() >= kLongTape || std::ssize(changes_) >= kLongTape) flush(last_change_, Reader::Tape);
}

void Recorder::begin_state_write() const {
  if (access_ == Access::Shared) throw NeedsExclusiveAccess{};
}

void Recorder::begin_state_store() {
  begin_state_write();
  if (!fallibles_.empty()) flush_and_check();
}

void Recorder::begin_draw() {
  begin_state_write();
  note_untraceable();
  // One copy serves all draws that no error can come between.
  if (fallibles_at_draw_ == fallibles_.size()) return;
  undo_on_loss([source = generator, old = generator->state] { source->state = old; });
  fallibles_at_draw_ = fallibles_.size();
}

void Recorder::note_restructuring() {
  begin_state_write();
  note_untraceable();
  has_restructured_ = true;
}

void Recorder::undo_on_loss(std::function<void()> undo) {
  changes_.push_back({tape_.size(), nullptr, -1, std::move(undo)});
  last_change_ = tape_.size();
}

int32_t Recorder::node_of(const Storage& storage) {
  if (storage.is_pending()) {
    ensure(storage.recorder_ == this, "a pending tensor crossed between calls");
    return storage.node_;
  }
  const Buffer& buffer = storage.buffer();
  if (!buffer) fail(ErrorCode::OutOfMemory, "a tensor was lost when an earlier step failed");
  int32_t& node = inputs_[{buffer.address(), &storage}];
  if (node == InputTable::kAbsent) {
    if (observer != nullptr) observer->takes_input(storage);
    node = tape_.add_input({storage.constant_id_, 0, storage.is_steady ? 1 : 0}, {storage.dtype(), {storage.numel()}},
                           buffer);
  }
  return node;
}

int32_t Recorder::append(PrimitiveBytes primitive, const TensorType& type, std::span<const Tensor> operands) {
  // One operator can record without end, as a recurrent layer does over an expanded sequence.
  if (tape_.size() >= kLongTape) {
    check_cancellation();
    if (!tape_charge_) tape_charge_.emplace();
    tape_charge_->resize(tape_.size() * kNodeBytes);
  }
  // Inputs go on the tape first, since a node's words are adjacent.
  scratch_nodes_.clear();
  try {
    for (const Tensor& operand : operands) scratch_nodes_.push_back(node_of(*operand.storage()));
    const int32_t node = tape_.add_node(primitive, type, operands.size(), site);
    for (size_t i = 0; i < operands.size(); ++i) tape_.add_operand(scratch_nodes_[i], operands[i].view());
    owners_.resize(tape_.size());
    numbers_.resize(tape_.size(), {kUnknown, false});
    if (numel(type.sizes) == 1) numbers_[node] = number_from(primitive, type.dtype, operands);
    return node;
  } catch (const std::bad_alloc&) {
    discard();  // Half a node can't be decoded.
    throw;
  }
}

std::optional<Scalar> Recorder::peek(const Tensor& x) {
  if (x.storage()->recorder_ != this || is_complex(x.dtype())) return std::nullopt;
  const auto [number, follows_data] = number_in(x);
  if (std::isnan(number)) return std::nullopt;
  if (follows_data && observer != nullptr) observer->reveals();
  if (x.dtype() == DType::Bool) return number != 0;
  return is_floating(x.dtype()) ? Scalar(number) : Scalar(static_cast<int64_t>(number));
}

Recorder::Number Recorder::number_in(const Tensor& x) {
  const Storage& storage = *x.storage();
  if (storage.is_pending()) return numbers_[storage.node_];
  const size_t offset = x.view().offset * size_of(x.dtype());
  const bool is_data = storage.constant_id_ == 0;
  if (is_data && observer != nullptr) observer->consults(storage, offset, size_of(x.dtype()));
  return {known_number(storage.buffer().data() + offset, x.dtype()), is_data};
}

Recorder::Number Recorder::number_from(PrimitiveBytes primitive, DType dtype, std::span<const Tensor> operands) {
  if (const auto* literal = primitive.as<Literal>()) return {known_number(&literal->bits, dtype), false};
  if (const auto* given = primitive.as<Parameter>())
    return {known_number(&tape_.parameters()[given->index], dtype), false};
  const auto* elementwise = primitive.as<Elementwise>();
  if (elementwise == nullptr || operands.size() > 2) return {kUnknown, false};
  const Number first = number_in(operands.front());
  const Number last = number_in(operands.back());
  return {known_result(elementwise->op, std::array{first.value, last.value}, operands[0].dtype(), dtype),
          first.follows_data || last.follows_data};
}

void Recorder::assign(Storage& storage, int32_t node) {
  if (storage.is_pending()) owners_[storage.node_] = nullptr;
  storage.recorder_ = this;
  storage.node_ = node;
  owners_[node] = &storage;
}

void Recorder::forget(Storage& storage) {
  owners_[storage.node_] = nullptr;
  storage.recorder_ = nullptr;
}

void Recorder::discard() noexcept {
  undo_changes_after(kNoChange);
  clear_tape();
}

void Recorder::clear_tape() {
  for (Storage* owner : owners_) {
    if (owner != nullptr) owner->recorder_ = nullptr;
  }
  owners_.clear();
  numbers_.clear();
  inputs_.clear();
  tape_.clear();
  tape_charge_.reset();
  fallibles_.clear();
  changes_.clear();
  last_change_ = kNoChange;
  fallibles_at_draw_.reset();
  if (observer != nullptr) observer->clears_tape();
}

}  // namespace penlight::impl
