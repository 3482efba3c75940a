#include "report/leaves.h"

#include <algorithm>

namespace penlight::cli {
namespace {

template <class T>
Tensor scalar(T value) {
  Tensor tensor = Tensor::zeros(dtype_of<T>(), {});
  tensor.mutable_data<T>()[0] = value;
  return tensor;
}

Tensor bytes_of(const std::string& text) {
  Tensor tensor = Tensor::zeros(DType::UInt8, {std::ssize(text)});
  std::ranges::copy(std::as_bytes(std::span(text)), tensor.mutable_bytes().begin());
  return tensor;
}

Tensor for_numpy(const Tensor& tensor) {
  return tensor.dtype() == DType::BFloat16 || tensor.quantization() ? tensor.to(DType::Float32) : tensor;
}

// The library bounds the nesting of results.
void collect(const Value& value, std::vector<Tensor>& found) {
  switch (value.kind()) {
    case Value::Kind::None: break;
    case Value::Kind::Bool: found.push_back(scalar(value.to_bool())); break;
    case Value::Kind::Int: found.push_back(scalar(value.to_int())); break;
    case Value::Kind::Float: found.push_back(scalar(value.to_float())); break;
    case Value::Kind::Complex: found.push_back(scalar(value.to_complex())); break;
    case Value::Kind::String: found.push_back(bytes_of(value.to_string())); break;
    case Value::Kind::Tensor: found.push_back(for_numpy(value.to_tensor())); break;
    case Value::Kind::List:
    case Value::Kind::Tuple:
      for (const Value& item : value.items()) collect(item, found);
      break;
    case Value::Kind::Dict:
      for (const auto& entry : value.entries()) collect(entry.second, found);
      break;
  }
}

}  // namespace

std::vector<Tensor> leaves(const Value& result) {
  std::vector<Tensor> found;
  collect(result, found);
  return found;
}

}  // namespace penlight::cli
