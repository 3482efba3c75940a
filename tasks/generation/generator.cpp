#include "generation/generator.h"

#include <algorithm>
#include <chrono>
#include <unordered_map>

#include "generation/text_stream.h"
#include "schema/recognizer.h"
#include "support/failure.h"

namespace penlight::tasks {
namespace {

using Clock = std::chrono::steady_clock;

double per_second(int64_t count, Clock::duration time) {
  return count > 0 && time.count() > 0 ? static_cast<double>(count) / std::chrono::duration<double>(time).count() : 0;
}

uint64_t random_seed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

// Lets through only the tokens with which the answer can still fit a schema.
class SchemaFilter {
 public:
  SchemaFilter(std::string_view schema, const Pipeline& tokenizer)
      : grammar_(schema), recognizer_(grammar_), tokenizer_(tokenizer) {}

  bool allows(TokenId id, bool is_stop) { return is_stop ? recognizer_.may_end() : recognizer_.accepts(bytes_of(id)); }
  /// Returns whether that ends the JSON.
  bool add(TokenId id) {
    recognizer_.add(bytes_of(id));
    return recognizer_.must_end();
  }
  bool may_end() const { return recognizer_.may_end(); }

 private:
  const std::string& bytes_of(TokenId id) {
    const auto [known, is_new] = bytes_.try_emplace(id);
    if (is_new) known->second = tokenizer_.bytes_of(id);
    return known->second;
  }

  Grammar grammar_;
  Recognizer recognizer_;
  const Pipeline& tokenizer_;
  std::unordered_map<TokenId, std::string> bytes_;
};

class Generator {
 public:
  Generator(CachedDecoder& decoder, const Pipeline& tokenizer, const Defaults& defaults, const Prompt& prompt,
            const GenerationOptions& options)
      : decoder_(decoder),
        prompt_(prompt),
        options_(options),
        stop_tokens_(options.stop_tokens.value_or(defaults.stop_tokens)),
        sampler_(defaults.sampling.with(options), options.seed ? *options.seed : random_seed()),
        stream_(tokenizer, prompt.is_continued && !prompt.ids.empty() ? prompt.ids.back() : kNoToken,
                options.stop_strings, options.on_text),
        tokens_(prompt.ids) {
    require(options.max_tokens.value_or(0) >= 0, "the most tokens must not be negative");
    require(!tokens_.empty(), "the prompt has no tokens");
    if (!options.json_schema.empty()) schema_.emplace(options.json_schema, tokenizer);
  }

  Generation run() {
    if (std::ssize(tokens_) > decoder_.context_length()) {
      throw Error(
          ErrorCode::InvalidArgument,
          joined("the context is full: the prompt has ", tokens_.size(), " tokens, and there is room for ",
                 decoder_.context_length()),
          {},
          prompt_.is_continued || prompt_.shorten
              ? "shorten it, or export the model with a longer context"
              : "start a new conversation, have the oldest turns dropped, or export the model with a longer context");
    }
    result_.prompt_ids = tokens_;
    result_.reused_tokens = decoder_.rewind_to(tokens_);
    for (const TokenId id : tokens_) sampler_.note(id);
    try {
      result_.stop = write_tokens();
    } catch (const Error& error) {
      // The time limit is a failure, though it has the same code.
      if (error.code() != ErrorCode::Cancelled || !options_.cancellation || !options_.cancellation->is_cancelled())
        throw;
      result_.stop = Generation::Stop::Cancelled;
    }
    result_.text = stream_.finish();
    result_.decode_tokens_per_second = per_second(decoded_, decoding_);
    return std::move(result_);
  }

 private:
  Generation::Stop write_tokens() {
    using Stop = Generation::Stop;
    while (std::ssize(result_.ids) != options_.max_tokens) {
      if (std::ssize(tokens_) > decoder_.context_length() && !make_room()) return Stop::ContextFull;
      const TokenId id = next_token();
      if (is_stop(id)) result_.stop_token = id;
      if (id == kNoToken || result_.stop_token) return Stop::Finished;
      tokens_.push_back(id);
      result_.ids.push_back(id);
      sampler_.note(id);
      if (stream_.add(id) || (schema_ && schema_->add(id))) return Stop::Finished;
    }
    return Stop::MaxTokens;
  }

  bool is_stop(TokenId id) const { return std::ranges::count(stop_tokens_, id) > 0; }

  TokenId next_token() {
    const Clock::time_point start = Clock::now();
    Tensor logits = decoder_.logits_after(tokens_, options_.cancellation);
    Sampler::Filter allows;
    if (schema_) allows = [&](TokenId id) { return schema_->allows(id, is_stop(id)); };
    const TokenId id = sampler_.choose(logits.mutable_data<float>(), allows);
    require(id != kNoToken || (schema_ && schema_->may_end()),
            "the model has no token with which its answer could still fit the JSON schema");
    if (result_.ids.empty()) {
      result_.prefill_tokens_per_second = per_second(std::ssize(tokens_) - result_.reused_tokens, Clock::now() - start);
    } else {
      decoding_ += Clock::now() - start;
      ++decoded_;
    }
    return id;
  }

  bool make_room() {
    const auto shorter = prompt_.shorten ? prompt_.shorten(std::ssize(result_.ids)) : std::nullopt;
    if (!shorter) return false;
    tokens_ = result_.prompt_ids = *shorter;
    tokens_.insert(tokens_.end(), result_.ids.begin(), result_.ids.end());
    decoder_.rewind_to(tokens_);
    return true;
  }

  CachedDecoder& decoder_;
  const Prompt& prompt_;
  const GenerationOptions& options_;
  std::vector<TokenId> stop_tokens_;
  Sampler sampler_;
  TextStream stream_;
  std::optional<SchemaFilter> schema_;
  std::vector<TokenId> tokens_;
  Generation result_;
  int64_t decoded_ = 0;
  Clock::duration decoding_{};
};

}  // namespace

Generation generate(CachedDecoder& decoder, const Pipeline& tokenizer, const Defaults& defaults, const Prompt& prompt,
                    const GenerationOptions& options) {
  return Generator(decoder, tokenizer, defaults, prompt, options).run();
}

}  // namespace penlight::tasks
