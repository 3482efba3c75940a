#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "formats/containers/archive.h"
#include "formats/containers/pickle.h"
#include "values/value.h"

namespace penlight::impl {

/// Makes the objects of a model's own classes, which only the reader of its format knows.
class ObjectMaker {
 public:
  virtual ~ObjectMaker() = default;
  virtual Value make_object(const std::string& class_name, const Value& state) = 0;
  virtual Value make_enum(const std::string& class_name, const Value& value) = 0;
  /// Whether a tensor subclass that wraps other tensors is read, as a dict of those by their names.
  virtual bool takes_subclasses() const { return false; }
};

/// Builds the values that an archive's pickles describe: numbers, strings, containers, tensors and the model's own
/// objects. It refuses anything else.
class PickledValues {
 public:
  PickledValues(const Archive& archive, ObjectMaker& objects) : archive_(archive), objects_(objects) {}

  /// The value in the entry `name`, whose tensors have their storages in `folder`, such as "data/".
  Value read(std::string_view name, std::string_view folder);

  /// Of all storages read so far.
  uint64_t weight_bytes() const { return weight_bytes_; }

 private:
  struct Built {
    Value value;
    int height = 0;
  };

  Value build(const PickleNode& node, int depth);
  Value build_container(const PickleNode& node, int depth);
  Value build_call(const PickleNode& call, int depth);
  Value build_tensor(const PickleNode& arguments, bool names_dtype);
  Value build_subclass(const PickleNode& arguments, int depth);
  Value build_quantized_tensor(const PickleNode& arguments, int depth);
  std::shared_ptr<Storage> storage(const PickleNode& id, DType dtype);

  const Archive& archive_;
  ObjectMaker& objects_;
  std::string_view folder_;
  std::unordered_map<const PickleNode*, Built> built_;
  int deepest_ = 0;
  std::map<std::pair<std::string, DType>, std::shared_ptr<Storage>> storages_;
  uint64_t weight_bytes_ = 0;
};

/// `tensor`, made a leaf if its file says that it requires a gradient.
Tensor as_saved(const Tensor& tensor, bool wants_gradient);

}  // namespace penlight::impl
