#include <unordered_set>

#include "api/boundary.h"
#include "graph/record.h"
#include "graph/recorder.h"
#include "ops/quantized/quantized_tensor.h"
#include "values/dict.h"

namespace penlight::impl {
namespace {

// Makes a result's tensors fit to hand over: contiguous, and alone in a storage that nothing else will see.
class Detacher {
 public:
  Value detach(const Value& value, int depth) {
    require(depth < kMaxNesting, "the result is nested more than {} deep", kMaxNesting);
    if (value.is_tensor()) return detach(value.to_tensor());
    if (value.kind() == Value::Kind::Dict) {
      Value dict = Value::dict();
      for (const auto& [key, item] : value.to_dict().entries()) {
        dict.to_dict().set(detach(key, depth + 1), detach(item, depth + 1));
      }
      return dict;
    }
    // An object can't leave the module, so the caller gets its fields.
    const bool is_object = value.kind() == Value::Kind::Object;
    if (!is_object && !value.is_sequence()) return value;
    std::vector<Value> items;
    for (const Value& item : is_object ? value.to_object().slots : value.items())
      items.push_back(detach(item, depth + 1));
    return value.kind() == Value::Kind::List ? Value::list(std::move(items)) : Value::tuple(std::move(items));
  }

 private:
  Tensor detach(const Tensor& tensor) {
    if (tensor.is_quantized()) return detach(dequantize(tensor));
    const Storage& storage = *tensor.storage();
    const bool fills_storage =
        tensor.view().is_contiguous() && tensor.numel() * (is_complex(tensor.dtype()) ? 2 : 1) == storage.numel();
    const bool is_fresh = !storage.is_state() && (storage.is_pending() || storage.buffer().is_writable());
    if (fills_storage && is_fresh && taken_.insert(&storage).second) return tensor;
    return copy_in_order(tensor, Dims::iota(tensor.rank()));
  }

  std::unordered_set<const Storage*> taken_;
};

penlight::Value to_public(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::Bool: return value.to_bool();
    case Value::Kind::Int: return value.to_int();
    case Value::Kind::Float: return value.to_double();
    case Value::Kind::Complex: return std::complex<double>(value.to_scalar().to_double(), value.to_scalar().imag());
    case Value::Kind::String: return value.to_text();
    case Value::Kind::Device: return to_string(value);
    case Value::Kind::Tensor: {
      const Tensor tensor = value.to_tensor();
      return Boundary::own(tensor.storage()->buffer(), tensor.dtype(), tensor.sizes());
    }
    case Value::Kind::List:
    case Value::Kind::Tuple: {
      std::vector<penlight::Value> items;
      for (const Value& item : value.items()) items.push_back(to_public(item));
      return value.kind() == Value::Kind::List ? penlight::Value::list(std::move(items))
                                               : penlight::Value::tuple(std::move(items));
    }
    case Value::Kind::Dict: {
      penlight::Value::Entries entries;
      for (const auto& [key, item] : value.to_dict().entries()) entries.emplace_back(to_public(key), to_public(item));
      return penlight::Value::dict(std::move(entries));
    }
    default: return {};
  }
}

}  // namespace

penlight::Value Boundary::export_value(Value result) {
  // The original goes before the flush, so that only the copies are computed.
  result = Detacher().detach(result, 0);
  Recorder::current().flush();
  return to_public(result);
}

}  // namespace penlight::impl
