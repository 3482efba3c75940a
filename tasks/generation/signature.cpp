#include "generation/signature.h"

#include <algorithm>
#include <numeric>

#include "models/methods.h"
#include "support/failure.h"

namespace penlight::tasks {
namespace {

[[noreturn]] void refuse_signature(const std::string& method) {
  throw Error(ErrorCode::Unsupported,
              joined("the model is no decoder that Penlight can drive: ", method,
                     " must take token ids [1,T], and then their positions if it has a cache"),
              {}, "export it with penlight.export_language_model, or with its cache as buffers of the model");
}

// TorchScript declares no shapes, so its tensors are taken for the tokens and then the positions or the mask.
std::vector<Value> usual_arguments(const MethodInfo& method) {
  std::vector<Value> arguments;
  for (const ParameterInfo& parameter : method.parameters) {
    if (!parameter.default_value.empty()) break;
    const bool is_matrix = arguments.empty() || parameter.name.find("mask") != std::string::npos;
    arguments.emplace_back(Tensor::zeros(DType::Int64, is_matrix ? Shape{1, 2} : Shape{2}));
  }
  return arguments;
}

// An argument like the example, which is a tensor or a dict of one.
Value filled_like(const Value& example, const std::vector<int64_t>& numbers) {
  const Tensor model = example.tensors()[0];
  Shape shape(model.shape().size(), 1);
  if (!shape.empty()) shape.back() = std::ssize(numbers);
  const Tensor filled = Tensor::borrow(numbers, shape).to(model.dtype());
  return example.kind() == Value::Kind::Dict ? Value::dict({{example.entries()[0].first, filled}}) : filled;
}

}  // namespace

Signature::Signature(const Module& module, std::string name) : method(std::move(name)) {
  const MethodInfo* info = method_named(module, method);
  if (info == nullptr) refuse_signature(method);
  const std::optional<std::vector<Value>> declared = module.example_arguments(method);
  examples_ = declared ? *declared : usual_arguments(*info);
  for (size_t i = 0; i < examples_.size(); ++i) {
    const std::vector<Tensor> tensors = examples_[i].tensors();
    if (tensors.empty()) continue;
    const ParameterInfo& parameter = info->parameters[i];
    const Shape& shape = tensors[0].shape();
    const bool is_integers = tensors[0].dtype() == DType::Int64 || tensors[0].dtype() == DType::Int32;
    const bool is_mask = tokens_ && shape.size() == 2 && parameter.name.find("pos") == std::string::npos;
    std::optional<size_t>& role = !tokens_ ? tokens_ : is_mask ? mask_ : positions_;
    if (role || tensors.size() > 1 || shape.size() > 2 || (!is_integers && !is_mask) || (!tokens_ && shape.size() != 2))
      refuse_signature(method);
    role = i;
    const bool varies = parameter.shape && !shape.empty() && parameter.shape->back() < 0;
    if (role == positions_) takes_every_position_ = varies || tensors[0].numel() > 1;
    if (role != tokens_ || !parameter.largest_shape) continue;
    is_static = !varies;
    if (parameter.largest_shape->back() > 0) most_tokens = parameter.largest_shape->back();
  }
  if (!tokens_ || (positions_ && (mask_ || (is_static && most_tokens != 1)))) refuse_signature(method);
}

std::vector<Value> Signature::arguments(std::span<const TokenId> tokens, int64_t position) const {
  std::vector<Value> values = examples_;
  const auto fill = [&](const std::optional<size_t>& index, const std::vector<int64_t>& numbers) {
    if (index) values[*index] = filled_like(examples_[*index], numbers);
  };
  std::vector<int64_t> ids(tokens.begin(), tokens.end());
  if (is_static) ids.resize(most_tokens.value_or(1));
  fill(tokens_, ids);
  fill(mask_, std::vector<int64_t>(ids.size(), 1));
  std::vector<int64_t> positions(takes_every_position_ ? ids.size() : 1);
  std::iota(positions.begin(), positions.end(), position);
  fill(positions_, positions);
  return values;
}

}  // namespace penlight::tasks
