#include "formats/pickled_values.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/allowance.h"
#include "graph/history.h"
#include "ops/quantized/quantized_tensor.h"
#include "values/dict.h"

namespace penlight::impl {
namespace {

using Kind = PickleNode::Kind;

constexpr auto kStorageTypes = std::to_array<std::pair<std::string_view, DType>>({
    {"torch.FloatStorage", DType::Float32},
    {"torch.LongStorage", DType::Int64},
    {"torch.DoubleStorage", DType::Float64},
    {"torch.HalfStorage", DType::Float16},
    {"torch.BFloat16Storage", DType::BFloat16},
    {"torch.IntStorage", DType::Int32},
    {"torch.ShortStorage", DType::Int16},
    {"torch.CharStorage", DType::Int8},
    {"torch.ByteStorage", DType::UInt8},
    {"torch.BoolStorage", DType::Bool},
    {"torch.UInt16Storage", DType::UInt16},
    {"torch.UInt32Storage", DType::UInt32},
    {"torch.uint16", DType::UInt16},
    {"torch.uint32", DType::UInt32},
    {"torch.ComplexFloatStorage", DType::Complex64},
    {"torch.ComplexDoubleStorage", DType::Complex128},
    {"torch.QInt8Storage", DType::Int8},
    {"torch.QUInt8Storage", DType::UInt8},
    {"torch.QInt32Storage", DType::Int32},
    {"torch.QUInt4x2Storage", DType::UInt8},
});

DType dtype_of_storage(const std::string& name) {
  for (const auto& [known, dtype] : kStorageTypes) {
    if (known == name) return dtype;
  }
  fail_with_hint(ErrorCode::Unsupported, "convert the model with model.float() before saving it",
                 "the model holds a tensor of type {}, which Penlight lacks", name);
}

Dims to_dims(const PickleNode& tuple) {
  require_valid(tuple.kind == Kind::Tuple, "a tensor's sizes or strides are damaged");
  if (tuple.items.size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "a tensor has {} dimensions, but the limit is {}", tuple.items.size(), kMaxRank);
  }
  Dims dims;
  for (const PickleNode* item : tuple.items) dims.push_back(item->to_int());
  return dims;
}

}  // namespace

Value PickledValues::read(std::string_view name, std::string_view folder) {
  const Pickle pickle(archive_.read(name), name);
  folder_ = folder;
  built_.clear();
  Value value = build(pickle.root(), 0);
  built_.clear();
  return value;
}

Value PickledValues::build(const PickleNode& node, int depth) {
  switch (node.kind) {
    case Kind::None: return {};
    case Kind::Bool: return node.integer != 0;
    case Kind::Int: return node.integer;
    case Kind::Float: return node.real;
    default: break;
  }
  // A shared node counts with all that lies below it, since values are also walked recursively. A cycle ends here too.
  const auto found = built_.find(&node);
  const int bottom = depth + (found == built_.end() ? 0 : found->second.height);
  check_nesting(bottom, "the model's values are", ErrorCode::InvalidModel);
  deepest_ = std::max(deepest_, bottom);
  if (found != built_.end()) return found->second.value;

  const int deepest_outside = std::exchange(deepest_, depth);
  Value value = node.kind == Kind::String ? Value(std::string(node.text))
                : node.kind == Kind::Call ? build_call(node, depth + 1)
                                          : build_container(node, depth + 1);
  built_[&node] = {value, deepest_ - depth};
  deepest_ = std::max(deepest_, deepest_outside);
  return value;
}

Value PickledValues::build_container(const PickleNode& node, int depth) {
  require_valid(node.kind != Kind::Global && node.kind != Kind::Persistent,
                "the model's data is damaged: it has a class or a storage in a value's place");
  std::vector<Value> items;
  items.reserve(node.items.size());
  for (const PickleNode* item : node.items) items.push_back(build(*item, depth));
  if (node.kind == Kind::Tuple) return Value::tuple(std::move(items));
  if (node.kind == Kind::List) return Value::list(std::move(items));
  Value dict = Value::dict();
  for (size_t i = 0; i + 1 < items.size(); i += 2) dict.to_dict().set(items[i], std::move(items[i + 1]));
  return dict;
}

Value PickledValues::build_call(const PickleNode& call, int depth) {
  const std::string name = call.global_name();
  const PickleNode& arguments = call[1];
  if (name.starts_with("__torch__.")) {
    if (call.state != nullptr) return objects_.make_object(name, build(*call.state, depth));
    return objects_.make_enum(name, build(arguments, depth));
  }
  if (name == "torch._utils._rebuild_tensor_v2") return build_tensor(arguments, false);
  if (name == "torch._utils._rebuild_tensor_v3") return build_tensor(arguments, true);
  if (name == "torch._utils._rebuild_parameter" || name == "torch._utils._rebuild_parameter_with_state") {
    const Tensor data = build(arguments[0], depth).to_tensor();
    return as_saved(data, arguments[1].integer != 0);
  }
  if (name == "torch._tensor._rebuild_from_type_v2") return build_subclass(arguments, depth);
  if (name == "collections.OrderedDict") {
    return build_container({.kind = Kind::Dict, .items = {call.items.begin() + 2, call.items.end()}}, depth);
  }
  // These only give a container its static type, which the class's declaration gives too.
  if (name.starts_with("torch.jit._pickle.")) return build(arguments[0], depth);
  if (name == "torch.device") return Value::device();
  if (name == "builtins.complex") {
    return Scalar::complex(build(arguments[0], depth).to_double(), build(arguments[1], depth).to_double());
  }
  if (name == "torch._utils._rebuild_qtensor") return build_quantized_tensor(arguments, depth);
  if (name == "torch._utils._rebuild_sparse_tensor") {
    fail_with_hint(ErrorCode::Unsupported, "convert it with tensor.to_dense() before saving the model",
                   "the model holds a sparse tensor, which Penlight can't run");
  }
  fail(ErrorCode::InvalidModel, "the model's data asks for \"{}\", which is none of the types that a model may hold",
       name);
}

Value PickledValues::build_tensor(const PickleNode& arguments, bool names_dtype) {
  const PickleNode& id = arguments[0][0];
  const DType dtype = dtype_of_storage((names_dtype ? arguments[6] : id[1]).global_name());
  const size_t marks = names_dtype ? 7 : 6;
  if (arguments.items.size() > marks && !arguments[marks].items.empty()) {
    fail_with_hint(ErrorCode::Unsupported, "store tensor.resolve_conj().resolve_neg() in its place",
                   "the model holds a tensor that is a conjugated or negated view");
  }
  const View view{to_dims(arguments[2]), to_dims(arguments[3]), arguments[1].to_int()};
  return as_saved(Tensor(storage(id, dtype), dtype, view), arguments.items.size() > 4 && arguments[4].integer != 0);
}

// (how to rebuild it, its class, the arguments for that, its attributes)
Value PickledValues::build_subclass(const PickleNode& arguments, int depth) {
  if (arguments[0].global_name() != "torch._utils._rebuild_wrapper_subclass" || !objects_.takes_subclasses())
    return objects_.make_object(arguments[1].global_name(), {});
  Value inner = Value::dict();
  const std::vector<PickleNode*>& attributes = arguments[3].items;
  for (size_t i = 0; i + 1 < attributes.size(); i += 2) {
    const PickleNode& value = *attributes[i + 1];
    if (value.kind == Kind::Call && value.global_name().find("._rebuild_") != std::string::npos)
      inner.to_dict().set(build(*attributes[i], depth), build(value, depth));
  }
  return inner;
}

Value PickledValues::build_quantized_tensor(const PickleNode& arguments, int depth) {
  const PickleNode& id = arguments[0][0];
  const DType dtype = dtype_of_storage(id[1].global_name());
  View view{to_dims(arguments[2]), to_dims(arguments[3]), arguments[1].to_int()};
  const PickleNode& scheme = arguments[4];
  const bool is_per_tensor = scheme[0].global_name() == "torch.per_tensor_affine";
  require_valid(is_per_tensor || scheme[0].global_name().starts_with("torch.per_channel_affine"),
                "a quantized tensor's scheme is damaged");
  const bool is_four_bit = id[1].global_name() == "torch.QUInt4x2Storage";
  if (is_four_bit) {
    const bool has_whole_rows = view.rank() == 2 && view.sizes[1] % 2 == 0 && view.strides == Dims{view.sizes[1], 1};
    if (is_per_tensor || !has_whole_rows || view.offset != 0) {
      fail(ErrorCode::Unsupported, "the model holds a quint4x2 tensor that is no embedding's weight");
    }
    view.sizes[1] /= 2;
    view.strides[0] /= 2;
  }
  const Tensor integers(storage(id, dtype), dtype, view);
  if (is_per_tensor) return per_tensor(integers, build(scheme[1], depth).to_double(), scheme[2].to_int());
  return per_channel(integers, build(scheme[1], depth).to_tensor(), build(scheme[2], depth).to_tensor(),
                     scheme[3].to_int(), is_four_bit);
}

std::shared_ptr<Storage> PickledValues::storage(const PickleNode& id, DType dtype) {
  const std::string name = std::string(folder_).append(id[2].to_text());
  std::shared_ptr<Storage>& storage = storages_[{name, real_dtype(dtype)}];
  if (storage == nullptr) {
    const Buffer bytes = archive_.read(name);
    storage = Storage::constant(dtype, bytes);
    weight_bytes_ += bytes.size();
  }
  return storage;
}

Tensor as_saved(const Tensor& tensor, bool wants_gradient) {
  if (wants_gradient && is_floating(real_dtype(tensor.dtype()))) set_requires_grad(tensor, true);
  return tensor;
}

}  // namespace penlight::impl
