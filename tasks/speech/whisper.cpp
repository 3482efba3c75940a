#include "speech/whisper.h"

#include <algorithm>

#include "models/methods.h"
#include "support/failure.h"

namespace penlight::tasks {
namespace {

const std::vector<ParameterInfo>& parameters_of(const Module& module, const char* name, size_t count,
                                                size_t first_rank) {
  const MethodInfo* method = method_named(module, name);
  const auto is_declared = [](const ParameterInfo& each) { return each.dtype && each.largest_shape; };
  if (method != nullptr && method->parameters.size() == count && std::ranges::all_of(method->parameters, is_declared) &&
      method->parameters[0].largest_shape.value_or(Shape()).size() == first_rank)
    return method->parameters;
  throw Error(ErrorCode::Unsupported,
              "the model is no speech model that Penlight can drive: it must have encoder(features) and "
              "text_decoder(token, encoded, position)",
              {}, "export Whisper with penlight.export_language_model, or with optimum-executorch");
}

const ParameterInfo& features_of(const Module& module) { return parameters_of(module, "encoder", 1, 3)[0]; }

LogMel log_mel_for(const ParameterInfo& features) {
  const Shape shape = features.largest_shape.value_or(Shape(3));
  require_valid(shape[1] > 0 && shape[1] <= 1024 && shape[2] > 1 && shape[2] <= 100'000,
                "the encoder's features must be [1, bands, frames]");
  return {shape[1], shape[2]};
}

Tensor one_integer(int64_t number, const ParameterInfo& parameter) {
  return Tensor::borrow(std::span<const int64_t>(&number, 1),
                        Shape(parameter.largest_shape.value_or(Shape()).size(), 1))
      .to(parameter.dtype.value_or(DType::Int64));
}

}  // namespace

Whisper::Whisper(const Module& module)
    : module_(module),
      decoder_(parameters_of(module, "text_decoder", 3, 2)),
      features_dtype_(features_of(module).dtype.value_or(DType::Float32)),
      log_mel_(log_mel_for(features_of(module))) {
  constexpr int64_t kUsualContext = 448;
  context_length_ = std::min(cache_length(module).value_or(kUsualContext), kUsualContext);
}

void Whisper::listen(std::span<const float> samples, const std::optional<Cancellation>& cancellation) {
  heard_ = {};
  position_ = 0;
  module_.reset();
  const std::vector<Tensor> results =
      module_.call("encoder", {log_mel_(samples).to(features_dtype_)}, {.cancellation = cancellation}).tensors();
  require_valid(!results.empty(), "the encoder gives no tensor");
  heard_ = results[0];
}

Tensor Whisper::step(TokenId token, const std::optional<Cancellation>& cancellation) {
  const std::vector<Value> arguments = {one_integer(token, decoder_[0]), heard_, one_integer(position_++, decoder_[2])};
  return floats_in(module_.call("text_decoder", arguments, {.cancellation = cancellation, .steady_argument = 1}),
                   "the logits");
}

std::optional<int64_t> Whisper::probe_vocabulary() {
  const std::optional<std::vector<Value>> examples = module_.example_arguments("text_decoder");
  if (!examples) return std::nullopt;
  heard_ = (*examples)[1];
  const int64_t size = step(0, {}).numel();
  heard_ = {};
  return size;
}

}  // namespace penlight::tasks
