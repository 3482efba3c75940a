#include "generation/cached_decoder.h"

#include <algorithm>
#include <array>

#include "models/methods.h"
#include "support/failure.h"

namespace penlight::tasks {
namespace {

// Longer chunks are no faster, and take more memory.
constexpr int64_t kChunkTokens = 128;

const char* method_or(const Module& module, const char* wanted, const char* otherwise) {
  return method_named(module, wanted) != nullptr ? wanted : otherwise;
}

}  // namespace

CachedDecoder::CachedDecoder(Module module, std::optional<int64_t> context_length)
    : module_(std::move(module)),
      prefill_(module_, method_or(module_, "prefill", "forward")),
      decode_(module_, prefill_.method == "prefill" ? method_or(module_, "decode", "prefill") : "forward") {
  const std::optional<int64_t> declared =
      !prefill_.takes_positions() && prefill_.most_tokens ? prefill_.most_tokens : cache_length(module_);
  if (!declared && !context_length)
    throw Error(ErrorCode::InvalidArgument, "the model's file does not tell the length of its context", {},
                "give the context's length");
  context_length_ = context_length ? *context_length : declared.value_or(0);
  require(context_length_ > 0 && context_length_ <= declared.value_or(INT32_MAX),
          "the context's length must be from 1 to the model's ", declared.value_or(INT32_MAX), ", got ",
          context_length_);
  // Anything else of that rank is a recurrent state, or a ring that a window slides through.
  can_rewind_ = std::ranges::all_of(
                    module_.info().buffers,
                    [&](const BufferInfo& buffer) {
                      return buffer.shape.size() < 3 ||
                             (buffer.shape.size() == 4 && (buffer.shape[1] == declared || buffer.shape[2] == declared));
                    }) &&
                !module_.info().buffers.empty();
}

CachedDecoder::CachedDecoder(const CachedDecoder& original, Module session)
    : module_(std::move(session)),
      prefill_(original.prefill_),
      decode_(original.decode_),
      context_length_(original.context_length_),
      can_rewind_(original.can_rewind_) {}

int64_t CachedDecoder::warm_up() {
  constexpr std::array<TokenId, 1> kAnyToken = {0};
  const int64_t vocabulary = logits_after(kAnyToken, {}).numel();
  held_.clear();
  is_in_doubt_ = true;
  return vocabulary;
}

CachedDecoder CachedDecoder::new_session() const { return {*this, module_.new_session()}; }

int64_t CachedDecoder::rewind_to(std::span<const TokenId> tokens) {
  const auto end = std::ranges::mismatch(held_, tokens.first(tokens.size() - 1)).in1;
  if (!can_rewind_ && (is_in_doubt_ || end != held_.end())) {
    module_.reset();
    held_.clear();
  } else {
    held_.erase(end, held_.end());
  }
  is_in_doubt_ = false;
  return std::ssize(held_);
}

Tensor CachedDecoder::call(const Signature& signature, std::span<const TokenId> tokens,
                           const std::optional<Cancellation>& cancellation) const {
  const bool is_padded = signature.is_static && std::ssize(tokens) != signature.most_tokens;
  Tensor logits = floats_in(module_.call(signature.method, signature.arguments(tokens, std::ssize(held_)),
                                         {.cancellation = cancellation, .last_row_only = !is_padded}),
                            "the logits");
  const int64_t size = logits.shape().back();
  if (!is_padded && logits.numel() == size) return logits;
  require_valid(is_padded && logits.numel() / size == signature.most_tokens,
                "the model's logits do not have a row for each token");
  return Tensor::borrow(logits.data<float>().subspan((tokens.size() - 1) * size, size), {size}).to(DType::Float32);
}

Tensor CachedDecoder::logits_after(std::span<const TokenId> tokens, const std::optional<Cancellation>& cancellation) {
  if (!prefill_.takes_positions()) return call(prefill_, tokens, cancellation);
  while (true) {
    const int64_t longest = std::min(kChunkTokens, prefill_.most_tokens.value_or(kChunkTokens));
    const std::span<const TokenId> chunk =
        tokens.subspan(held_.size(), std::min<size_t>(tokens.size() - held_.size(), longest));
    is_in_doubt_ = true;
    Tensor logits = call(chunk.size() == 1 ? decode_ : prefill_, chunk, cancellation);
    held_.insert(held_.end(), chunk.begin(), chunk.end());
    is_in_doubt_ = false;
    if (held_.size() == tokens.size()) return logits;
  }
}

}  // namespace penlight::tasks
