#include "graph/tensor.h"

#include <atomic>
#include <utility>

#include "graph/recorder.h"

namespace penlight::impl {

std::shared_ptr<Storage> Storage::variable(DType dtype, Buffer buffer) {
  const size_t element = size_of(real_dtype(dtype));
  // Kernels read elements through typed pointers, and a re-zipped file keeps no alignment.
  if (reinterpret_cast<uintptr_t>(buffer.address()) % element != 0) buffer = Buffer::copy_of(buffer.bytes());
  auto storage = std::make_shared<Storage>(real_dtype(dtype), buffer.size() / element);
  storage->buffer_ = std::move(buffer);
  return storage;
}

std::shared_ptr<Storage> Storage::constant(DType dtype, Buffer buffer) {
  auto storage = variable(dtype, std::move(buffer));
  storage->make_constant();
  return storage;
}

std::shared_ptr<Storage> Storage::duplicate(bool is_final) const {
  ensure(!is_pending(), "a pending tensor was copied between sessions");
  auto copy = std::make_shared<Storage>(dtype_, numel_);
  copy->is_state_ = is_state_;
  copy->constant_id_ = constant_id_;
  copy->buffer_ = !buffer_.may_be_spent() ? buffer_
                  : is_final              ? buffer_.slice(0, buffer_.size())
                                          : Buffer::copy_of(buffer_.bytes());
  return copy;
}

void Storage::make_constant() {
  static std::atomic<uint64_t> last_id = 0;
  ensure(!is_pending(), "a constant has no contents");
  constant_id_ = ++last_id;
}

std::shared_ptr<SavedVersion> Storage::save(const std::shared_ptr<Storage>& storage) {
  std::shared_ptr<SavedVersion> version = storage->saved_.lock();
  if (version == nullptr) storage->saved_ = version = std::make_shared<SavedVersion>(SavedVersion{storage});
  return version;
}

Storage::~Storage() {
  if (is_pending()) recorder_->forget(*this);
}

void Storage::stop_borrowing() {
  if (!buffer_.is_borrowed()) return;
  // The borrowed buffer goes first: if the copy fails, the contents are lost rather than dangling.
  const Buffer borrowed = std::exchange(buffer_, {});
  buffer_ = Buffer::copy_of(borrowed.bytes());
}

Tensor::Tensor(std::shared_ptr<Storage> storage, DType dtype, const View& view) {
  ensure(real_dtype(dtype) == storage->dtype(), "a tensor's dtype differs from its storage's");
  const int64_t length = storage->numel() / (is_complex(dtype) ? 2 : 1);
  require(view.fits_in(length), "sizes {} with strides {} and offset {} do not fit in a storage of {} elements",
          view.sizes, view.strides, view.offset, length);
  impl_ = std::make_shared<Impl>(Impl{std::move(storage), dtype, view});
}

Tensor Tensor::from_buffer(Buffer buffer, DType dtype, const Dims& sizes) {
  impl::numel(sizes);
  return {Storage::variable(dtype, std::move(buffer)), dtype, View::contiguous(sizes)};
}

int64_t Tensor::size(int64_t dim) const {
  require(rank() > 0, "dimension {} is out of range for a tensor with no dimensions", dim);
  return sizes()[wrap_dim(dim, rank())];
}

Tensor Tensor::with_quantization(std::shared_ptr<const Quantization> quantization) const {
  Tensor result;
  result.impl_ = std::make_shared<Impl>(Impl{storage(), dtype(), view(), std::move(quantization)});
  return result;
}

Tensor Tensor::with_view(const View& view) const { return with_view(view, dtype()); }

Tensor Tensor::with_view(const View& view, DType dtype) const {
  Tensor result(storage(), dtype, view);
  result.impl_->quantization = quantization();
  result.impl_->lineage = impl_->lineage;
  result.impl_->alias = alias();
  return result;
}

Tensor Tensor::with_derivation(std::shared_ptr<Derivation> derivation) const {
  Tensor result = with_alias(nullptr);
  result.impl_->lineage = std::make_shared<Lineage>(Lineage{std::move(derivation)});
  return result;
}

Tensor Tensor::with_alias(std::shared_ptr<const Alias> alias) const {
  Tensor result = with_view(view());
  result.impl_->alias = std::move(alias);
  return result;
}

void Tensor::rebind(const Tensor& other) const {
  if (storage()->is_state()) {
    Recorder& recorder = Recorder::current();
    recorder.begin_state_store();
    recorder.note_restructuring();
    // Otherwise a container could not tell this old tensor from one that it got since the last flush.
    if (other.storage()->is_fresh()) recorder.flush();
    recorder.undo_on_loss([impl = impl_, old = *impl_] { *impl = old; });
    other.storage()->mark_as_state();
  }
  *impl_ = Impl(*other.impl_);
}

std::string to_string(const TensorType& type) { return fmt::format("{}{}", type.dtype, type.sizes); }

std::string to_string(const Tensor& tensor) {
  if (!tensor.defined()) return "None";
  return (tensor.is_quantized() ? "q" : "") + to_string(tensor.type());
}

}  // namespace penlight::impl
