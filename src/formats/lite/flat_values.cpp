#include "formats/lite/flat_values.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/allowance.h"
#include "ops/quantized/quantized_tensor.h"
#include "values/dict.h"

namespace penlight::impl::lite {
namespace {

enum class Tag : uint8_t {
  None,
  Int,
  Bool,
  Double,
  Complex,
  Tensor,
  String,
  List,
  Tuple,
  Dict,
  Object,
  IntList,
  DoubleList,
  BoolList,
  Device,
  Enum,
  Function,
};

// The slots of each kind of table.
enum EntryField : uint8_t { kTag, kContent };
enum TensorField : uint8_t { kStorage, kDType, kOffset, kSizes, kStrides, kRequiresGrad, kQuantization };
enum QuantizationField : uint8_t { kScale = 1, kZeroPoint, kScales, kZeroPoints, kAxis };
enum ObjectField : uint8_t { kTypeIndex, kState, kAttributes };
enum ObjectTypeField : uint8_t { kTypeName, kTypeKind, kAttributeNames };

constexpr uint8_t kClassWithFields = 1;
constexpr int8_t kFourBitCode = 16;

Dims to_dims(const std::vector<int32_t>& numbers) {
  if (numbers.size() > kMaxRank) {
    fail(ErrorCode::Unsupported, "a tensor has {} dimensions, but the limit is {}", numbers.size(), kMaxRank);
  }
  Dims dims;
  for (const int32_t number : numbers) dims.push_back(number);
  return dims;
}

template <class Stored, class Item = Stored>
Value list_of(const FlatTable& list) {
  std::vector<Value> items;
  for (const Stored number : list.values<Stored>(0)) items.emplace_back(static_cast<Item>(number));
  return Value::list(std::move(items));
}

Value dict_of(const std::vector<Value>& keys, const std::vector<Value>& values) {
  require_valid(keys.size() == values.size(), "the file has {} values for {} keys", values.size(), keys.size());
  Value dict = Value::dict();
  for (size_t i = 0; i < keys.size(); ++i) dict.to_dict().set(keys[i], values[i]);
  return dict;
}

}  // namespace

FlatValues::FlatValues(const FlatTable& module, ObjectMaker& objects)
    : objects_(objects), entries_(module.tables(kValues)), object_types_(module.tables(kObjectTypes)) {
  for (const FlatTable& storage : module.tables(kStorages)) storage_bytes_.push_back(storage.bytes(0));
}

std::vector<FlatTable> FlatValues::functions() const {
  std::vector<FlatTable> functions;
  for (const FlatTable& entry : entries_) {
    if (entry.get<Tag>(kTag) == Tag::Function) functions.push_back(entry.table(kContent));
  }
  return functions;
}

Value FlatValues::build(uint32_t index, int depth) {
  require_valid(index < entries_.size(), "the file names value {}, but has only {}", index, entries_.size());
  // A shared value counts with all that lies below it, since values are also freed recursively. A cycle ends here too.
  const auto found = built_.find(index);
  const int bottom = depth + (found == built_.end() ? 0 : found->second.height);
  check_nesting(bottom, "the model's values are", ErrorCode::InvalidModel);
  deepest_ = std::max(deepest_, bottom);
  if (found != built_.end()) return found->second.value;

  const int deepest_outside = std::exchange(deepest_, depth);
  Value value = build_new(entries_[index], depth + 1);
  built_[index] = {value, deepest_ - depth};
  deepest_ = std::max(deepest_, deepest_outside);
  return value;
}

std::vector<Value> FlatValues::build_all(const std::vector<uint32_t>& indices, int depth) {
  std::vector<Value> values;
  values.reserve(indices.size());
  for (const uint32_t index : indices) values.push_back(build(index, depth));
  return values;
}

Value FlatValues::build_new(const FlatTable& entry, int depth) {
  const FlatTable content = entry.table(kContent);
  const auto items = [&](int slot) { return build_all(content.values<uint32_t>(slot), depth); };
  switch (entry.get<Tag>(kTag)) {
    case Tag::None: return {};
    case Tag::Int: return entry.get_indirect<int64_t>(kContent);
    case Tag::Bool: return entry.get_indirect<uint8_t>(kContent) != 0;
    case Tag::Double: return entry.get_indirect<double>(kContent);
    case Tag::Complex: {
      const auto parts = entry.get_indirect<std::array<double, 2>>(kContent);
      return Scalar::complex(parts[0], parts[1]);
    }
    case Tag::Tensor: return build_tensor(content);
    case Tag::String: return std::string(content.text(0));
    case Tag::List: return Value::list(items(0));
    case Tag::Tuple: return Value::tuple(items(0));
    case Tag::Dict: {
      const std::vector<Value> keys = items(0);
      return dict_of(keys, items(1));
    }
    case Tag::Object: return build_object(content, depth);
    case Tag::IntList: return list_of<int64_t>(content);
    case Tag::DoubleList: return list_of<double>(content);
    case Tag::BoolList: return list_of<uint8_t, bool>(content);
    case Tag::Device: return Value::device();
    case Tag::Enum: return objects_.make_enum(std::string(content.text(0)), build(content.get<uint32_t>(1), depth));
    default: fail(ErrorCode::InvalidModel, "the file has a value of the unknown kind {}", entry.get<uint8_t>(kTag));
  }
}

Value FlatValues::build_object(const FlatTable& object, int depth) {
  const auto index = object.get<uint32_t>(kTypeIndex);
  require_valid(index < object_types_.size(), "the file names class {}, but has only {}", index, object_types_.size());
  const FlatTable& type = object_types_[index];
  const std::string name(type.text(kTypeName));
  if (type.get<uint8_t>(kTypeKind) != kClassWithFields) {
    return objects_.make_object(name, build(object.get<uint32_t>(kState), depth));
  }
  std::vector<Value> names;
  for (const std::string_view attribute : type.texts(kAttributeNames)) names.emplace_back(std::string(attribute));
  return objects_.make_object(name, dict_of(names, build_all(object.values<uint32_t>(kAttributes), depth)));
}

Tensor FlatValues::build_tensor(const FlatTable& tensor) {
  const auto code = tensor.get<int8_t>(kDType);
  const FlatTable quantization = tensor.table(kQuantization);
  if (!quantization)
    return as_saved(plain_tensor(tensor, dtype_from_code(code)), tensor.get<uint8_t>(kRequiresGrad) != 0);
  if (code == kFourBitCode) {
    fail_with_hint(ErrorCode::Unsupported, "save the model in the zip form, without _use_flatbuffer",
                   "the flatbuffer holds a tensor of 4-bit integers");
  }
  const Tensor integers = plain_tensor(tensor, dtype_from_quantized_code(code));
  if (!quantization.has(kScales)) {
    return per_tensor(integers, quantization.get<double>(kScale), quantization.get<int32_t>(kZeroPoint));
  }
  const auto vector = [&](int slot) {
    const FlatTable table = quantization.table(slot);
    return plain_tensor(table, dtype_from_code(table.get<int8_t>(kDType)));
  };
  return per_channel(integers, vector(kScales), vector(kZeroPoints), quantization.get<int32_t>(kAxis));
}

Tensor FlatValues::plain_tensor(const FlatTable& tensor, DType dtype) {
  const auto index = tensor.get<uint32_t>(kStorage);
  require_valid(index < storage_bytes_.size(), "the file names storage {}, but has only {}", index,
                storage_bytes_.size());
  std::shared_ptr<Storage>& storage = storages_[{index, real_dtype(dtype)}];
  if (storage == nullptr) {
    storage = Storage::constant(dtype, storage_bytes_[index]);
    weight_bytes_ += storage_bytes_[index].size();
  }
  const View view{to_dims(tensor.values<int32_t>(kSizes)), to_dims(tensor.values<int32_t>(kStrides)),
                  tensor.get<int32_t>(kOffset)};
  return {storage, dtype, view};
}

}  // namespace penlight::impl::lite
