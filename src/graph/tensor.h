#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/buffer.h"
#include "core/charge.h"
#include "core/dtype.h"
#include "core/view.h"

namespace penlight::impl {

class Recorder;
class Storage;
struct Alias;
struct Derivation;
struct Mirror;
struct Quantization;

struct TensorType {
  DType dtype = DType::Float32;
  Dims sizes;

  int rank() const { return sizes.size(); }
};

/// What a tensor and its views share for their gradients: how their current contents came about, if that is known.
struct Lineage {
  std::shared_ptr<Derivation> derivation;
};

/// A storage's contents as they were when a gradient's rule saved them. A write moves it to a copy.
struct SavedVersion {
  std::shared_ptr<Storage> storage;
};

/// A flat array of reals, shared by the tensors that view it. A write gives it a new version: a node on the tape.
class Storage : public std::enable_shared_from_this<Storage> {
 public:
  /// With contents, from a call's argument or computed on the host.
  static std::shared_ptr<Storage> variable(DType dtype, Buffer buffer);
  /// With contents from a model file: until it is written, what is computed from it alone is folded.
  static std::shared_ptr<Storage> constant(DType dtype, Buffer buffer);

  Storage(DType dtype, int64_t numel) : dtype_(dtype), numel_(numel) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  /// Never complex: a complex tensor views pairs of reals.
  DType dtype() const { return dtype_; }
  int64_t numel() const { return numel_; }
  /// Whether the contents have yet to be computed, so that `buffer()` is missing or out of date.
  bool is_pending() const { return recorder_ != nullptr; }
  const Buffer& buffer() const { return buffer_; }
  /// Whether it is pending, and has no earlier contents to go back to.
  bool is_fresh() const { return is_pending() && !buffer_; }
  /// 0 for a variable.
  uint64_t constant_id() const { return constant_id_; }
  /// For contents that were computed without a recorder.
  void set_buffer(Buffer buffer) noexcept { buffer_ = std::move(buffer); }
  /// Another storage with these contents, which is the same constant if this is one. It gets a copy of a writable
  /// buffer, unless this storage `is_final` and will never be written.
  std::shared_ptr<Storage> duplicate(bool is_final) const;

  /// Whether the module holds it between calls, which makes it shared between threads.
  bool is_state() const { return is_state_; }
  void mark_as_state() { is_state_ = true; }
  /// Replaces borrowed memory with a copy.
  void stop_borrowing();

  /// Keeps the planner from folding it, for a weight that is about to be trained.
  void make_variable() { constant_id_ = 0; }
  /// Lets the planner fold the contents that it has now.
  void make_constant();

  static std::shared_ptr<SavedVersion> save(const std::shared_ptr<Storage>& storage);
  bool is_saved() const { return !saved_.expired(); }

  /// Null unless it is the converted copy that stands for a view; see graph/mirror.h.
  std::shared_ptr<const Mirror> mirror;
  /// Of an argument: whether the next call will likely have the same contents.
  bool is_steady = false;

 private:
  friend class DeepCopy;
  friend class Recorder;
  friend class Tensor;

  DType dtype_;
  bool is_state_ = false;
  int32_t node_ = -1;
  int64_t numel_;
  uint64_t constant_id_ = 0;  // Never reused; 0 for a variable.
  Recorder* recorder_ = nullptr;
  Buffer buffer_;
  Lineage lineage_;  // Of the tensors that have none of their own.
  std::weak_ptr<SavedVersion> saved_;
};

/// A lazy tensor: a view onto a storage, with the strides that PyTorch would report. Copies are the same tensor, as in
/// Python.
class Tensor {
 public:
  /// Undefined, like an absent optional argument.
  Tensor() = default;
  /// Throws if `view` reaches outside the storage. `dtype` is the storage's, or its complex form.
  Tensor(std::shared_ptr<Storage> storage, DType dtype, const View& view);
  /// A contiguous variable with `buffer` as its contents.
  static Tensor from_buffer(Buffer buffer, DType dtype, const Dims& sizes);

  bool defined() const { return impl_ != nullptr; }
  DType dtype() const { return impl_->dtype; }
  const View& view() const { return impl_->view; }
  const Dims& sizes() const { return impl_->view.sizes; }
  const Dims& strides() const { return impl_->view.strides; }
  int rank() const { return sizes().size(); }
  int64_t numel() const { return view().numel(); }
  /// `dim` may count from the end.
  int64_t size(int64_t dim) const;
  TensorType type() const { return {dtype(), sizes()}; }
  const std::shared_ptr<Storage>& storage() const { return impl_->storage; }

  /// What the integers of a quantized tensor stand for, and null for any other tensor. No primitive takes a quantized
  /// tensor, so nothing computes on its integers by mistake.
  const std::shared_ptr<const Quantization>& quantization() const { return impl_->quantization; }
  bool is_quantized() const { return impl_->quantization != nullptr; }
  /// The same elements under another description, or with null as plain integers.
  Tensor with_quantization(std::shared_ptr<const Quantization> quantization) const;

  /// Another tensor on the same storage, quantized if this one is.
  Tensor with_view(const View& view) const;
  /// The same for a view as reals or as complex numbers.
  Tensor with_view(const View& view, DType dtype) const;
  /// Makes this tensor, under all its names, view what `other` views, as `unsqueeze_` and `resize_` do.
  void rebind(const Tensor& other) const;

  // For gradients; see graph/history.h.
  Lineage& lineage() const { return impl_->lineage ? *impl_->lineage : storage()->lineage_; }
  /// Null unless an operator made this tensor as a view of its argument.
  const std::shared_ptr<const Alias>& alias() const { return impl_->alias; }
  /// The same elements as another tensor, which shares no lineage with this one.
  Tensor with_derivation(std::shared_ptr<Derivation> derivation) const;
  Tensor detached() const { return with_derivation(nullptr); }
  Tensor with_alias(std::shared_ptr<const Alias> alias) const;

  /// Python's `is`.
  bool is(const Tensor& other) const { return impl_ == other.impl_; }
  /// Whether no other handle or view can see the storage.
  bool is_sole_owner() const { return impl_.use_count() == 1 && storage().use_count() == 1; }

 private:
  friend class DeepCopy;
  friend class Value;

  struct Impl {
    std::shared_ptr<Storage> storage;
    DType dtype;
    View view;
    std::shared_ptr<const Quantization> quantization = nullptr;
    std::shared_ptr<Lineage> lineage = nullptr;
    std::shared_ptr<const Alias> alias = nullptr;
    Charge charge{sizeof(View) + sizeof(Storage)};
  };

  std::shared_ptr<Impl> impl_;
};

/// Such as "float32[1,3,224,224]", or "quint8[1,10]" for a quantized tensor.
std::string to_string(const TensorType& type);
std::string to_string(const Tensor& tensor);

}  // namespace penlight::impl

template <>
struct fmt::formatter<penlight::impl::TensorType> : penlight::impl::FormatWithToString {};
template <>
struct fmt::formatter<penlight::impl::Tensor> : penlight::impl::FormatWithToString {};
