#include "models/methods.h"

#include <algorithm>

#include "support/failure.h"

namespace penlight::tasks {
namespace {

void add_integers(const Value& value, std::vector<int64_t>& numbers) {
  if (value.kind() == Value::Kind::Int) numbers.push_back(value.to_int());
  if (value.kind() == Value::Kind::List || value.kind() == Value::Kind::Tuple) {
    for (const Value& item : value.items()) add_integers(item, numbers);
  }
  if (value.kind() != Value::Kind::Tensor) return;
  const Tensor integers = value.to_tensor().to(DType::Int64);
  std::ranges::copy(integers.data<int64_t>(), std::back_inserter(numbers));
}

}  // namespace

const MethodInfo* method_named(const Module& module, std::string_view name) {
  const std::vector<MethodInfo>& methods = module.info().methods;
  const auto found = std::ranges::find(methods, name, &MethodInfo::name);
  return found == methods.end() ? nullptr : &*found;
}

std::vector<int64_t> constants_of(const Module& module, std::string_view method) {
  std::vector<int64_t> numbers;
  const MethodInfo* info = method_named(module, method);
  if (info != nullptr && info->parameters.empty()) add_integers(module.call(method, {}), numbers);
  return numbers;
}

// ExecuTorch's exporters say it. transformers' caches are [batch, heads, positions, depth].
std::optional<int64_t> cache_length(const Module& module) {
  for (const char* method : {"get_max_context_len", "get_max_seq_len"}) {
    if (const std::vector<int64_t> length = constants_of(module, method); !length.empty()) return length[0];
  }
  std::optional<int64_t> longest;
  for (const BufferInfo& buffer : module.info().buffers) {
    if (buffer.shape.size() == 4) longest = std::max({longest.value_or(0), buffer.shape[1], buffer.shape[2]});
  }
  return longest;
}

Tensor floats_in(const Value& result, std::string_view what) {
  const std::vector<Tensor> tensors = result.tensors();
  const DType dtype = tensors.empty() ? DType::Bool : tensors[0].dtype();
  require_valid((dtype == DType::Float32 || dtype == DType::Float16 || dtype == DType::BFloat16) &&
                    !tensors[0].shape().empty() && tensors[0].numel() > 0,
                "the model's first result must be ", what, ", as floats, but it gives ", result.describe());
  return dtype == DType::Float32 && tensors[0].strides().back() == 1 ? tensors[0] : tensors[0].to(DType::Float32);
}

}  // namespace penlight::tasks
