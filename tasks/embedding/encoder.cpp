#include "embedding/encoder.h"

#include <algorithm>

#include "models/methods.h"
#include "support/failure.h"

namespace penlight::tasks {
namespace {

[[noreturn]] void refuse_encoder() {
  throw Error(ErrorCode::Unsupported,
              "the model is no text encoder that Penlight can drive: forward must take token ids [B,T], and then their "
              "attention mask",
              {}, "export a sentence-transformers model with penlight.export_language_model");
}

}  // namespace

Encoder::Encoder(Module module) : module_(std::move(module)) {
  const MethodInfo* method = method_named(module_, "forward");
  if (method == nullptr) refuse_encoder();
  for (const ParameterInfo& parameter : method->parameters) {
    const auto is_named = [&](const char* word) { return parameter.name.find(word) != std::string::npos; };
    if (!parameter.default_value.empty() && (has_mask_ || !is_named("mask"))) break;
    if (parameter.shape ? parameter.shape->size() != 2
                        : parameter.type.find("Tensor") == std::string::npos || inputs_.size() > 3)
      refuse_encoder();
    const Role role = inputs_.empty()                                        ? Role::Ids
                      : is_named("pos")                                      ? Role::Positions
                      : is_named("type") || is_named("segment") || has_mask_ ? Role::Types
                                                                             : Role::Mask;
    inputs_.emplace_back(role, parameter.dtype.value_or(DType::Int64));
    has_mask_ |= role == Role::Mask;
  }
  if (inputs_.empty() || (inputs_[0].second != DType::Int64 && inputs_[0].second != DType::Int32)) refuse_encoder();
  const ParameterInfo& ids = method->parameters[0];
  if (!ids.shape || !ids.largest_shape) return;
  has_fixed_texts_ = (*ids.shape)[0] > 0;
  has_fixed_tokens_ = (*ids.shape)[1] > 0;
  if ((*ids.largest_shape)[0] > 0) most_texts = (*ids.largest_shape)[0];
  if ((*ids.largest_shape)[1] > 0) most_tokens = (*ids.largest_shape)[1];
  if (has_fixed_tokens_ && !has_mask_) refuse_encoder();
}

Tensor Encoder::run(Batch texts, TokenId padding, const std::optional<Cancellation>& cancellation) const {
  int64_t length = 0;
  for (const std::vector<TokenId>* ids : texts) length = std::max<int64_t>(length, std::ssize(*ids));
  // Each new shape costs a plan.
  constexpr int64_t kStep = 4;
  if (has_mask_) length = has_fixed_tokens_ ? most_tokens : std::min((length + kStep - 1) / kStep * kStep, most_tokens);
  const int64_t rows = has_fixed_texts_ ? most_texts : std::ssize(texts);

  std::vector<Value> arguments;
  for (const auto& [role, dtype] : inputs_) {
    std::vector<int64_t> numbers;
    for (int64_t row = 0; row < rows; ++row) {
      const std::vector<TokenId>& ids = *texts[std::min<int64_t>(row, std::ssize(texts) - 1)];
      for (int64_t i = 0; i < length; ++i) {
        const bool is_real = i < std::ssize(ids);
        numbers.push_back(role == Role::Ids               ? (is_real ? ids[i] : padding)
                          : role == Role::Mask && is_real ? 1
                          : role == Role::Positions       ? i
                                                          : 0);
      }
    }
    arguments.emplace_back(Tensor::borrow(numbers, {rows, length}).to(dtype));
  }
  Tensor result =
      floats_in(module_.forward(arguments, {.cancellation = cancellation}), "a vector for each token or each text");
  const Shape& shape = result.shape();
  require_valid(shape[0] == rows && (shape.size() == 2 || (shape.size() == 3 && shape[1] == length)),
                "the model's first result must have a vector for each token or each text");
  return result;
}

}  // namespace penlight::tasks
