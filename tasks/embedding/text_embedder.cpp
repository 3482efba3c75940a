#include "penlight/tasks/text_embedder.h"

#include <algorithm>
#include <numeric>

#include "embedding/encoder.h"
#include "embedding/head.h"
#include "models/model_source.h"
#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/pipeline.h"

namespace penlight {

class TextEmbedder::State {
 public:
  explicit State(tasks::ModelSource&& source)
      : encoder_(tasks::guarded(source.name, [&] { return tasks::Encoder(source.module); })),
        head_(source.folder),
        settings_(source.folder.settings("config_sentence_transformers.json")),
        tokenizer_(source.take_tokenizer()),
        padding_(std::max(tasks::token_named(source.folder, "pad_token", tokenizer_), 0)) {
    const tasks::Json own = source.folder.settings("sentence_bert_config.json");
    lowers_ = tasks::flag_of(own, "do_lower_case", false);
    max_tokens = std::min(tasks::count_of(own, "max_seq_length", usual_length(source.folder)), encoder_.most_tokens);
    tasks::require_valid(max_tokens > std::ssize(pipeline().before) + std::ssize(pipeline().after),
                         "the model has no room for a text");
    if (const int64_t vocabulary = tasks::count_of(source.folder.settings("config.json"), "vocab_size", 0))
      tasks::require_fitting_tokenizer(tokenizer_, vocabulary);
    dimensions = tasks::guarded(source.name, [&] { return probe(); });
  }

  Tensor embed(const std::vector<std::string>& texts, const EmbeddingOptions& options) const {
    const std::string prompt = prompt_named(options.prompt_name);
    const size_t prompt_tokens = prompt.empty() ? 0 : ids_of(prompt).size() - pipeline().after.size();
    std::vector<std::vector<TokenId>> ids;
    ids.reserve(texts.size());
    for (const std::string& text : texts) ids.push_back(ids_of(prompt + text));
    std::vector<const std::vector<TokenId>*> by_length(ids.size());
    std::iota(by_length.begin(), by_length.end(), ids.data());
    std::ranges::stable_sort(by_length, std::greater(), [](const auto* each) { return each->size(); });

    Tensor vectors = Tensor::zeros(DType::Float32, {std::ssize(texts), dimensions});
    for (tasks::Encoder::Batch rest = by_length; !rest.empty();) {
      const tasks::Encoder::Batch batch = rest.first(batch_size(rest));
      rest = rest.subspan(batch.size());
      const Tensor hidden = encoder_.run(batch, padding_, options.cancellation);
      for (size_t row = 0; row < batch.size(); ++row) {
        std::vector<float> vector = vector_of(hidden, row, batch[row]->size(), prompt_tokens);
        tasks::require_valid(std::ssize(vector) == dimensions, "the model's vectors have no one size");
        if (options.normalize) tasks::normalize(vector);
        std::ranges::copy(vector, vectors.mutable_data<float>().begin() +
                                      static_cast<ptrdiff_t>((batch[row] - ids.data()) * dimensions));
      }
    }
    return vectors;
  }

  int64_t dimensions;
  int64_t max_tokens;

 private:
  const tasks::Pipeline& pipeline() const { return tasks::pipeline_of(tokenizer_); }

  // A tokenizer without a limit has a huge float for it.
  int64_t usual_length(const tasks::Folder& folder) const {
    const tasks::Json of_tokenizer = tasks::member(folder.settings("tokenizer_config.json"), "model_max_length");
    const int64_t length = tasks::count_of(folder.settings("config.json"), "max_position_embeddings", INT32_MAX);
    if (of_tokenizer.is_number_unsigned())
      return static_cast<int64_t>(std::min<uint64_t>(of_tokenizer.get<uint64_t>(), length));
    constexpr int64_t kBertsLength = 512;
    return std::min(length, encoder_.most_tokens) < INT32_MAX ? length : kBertsLength;
  }

  // Runs the tokenizer's last token, which a model with a smaller vocabulary does not have.
  int64_t probe() const {
    const std::vector<TokenId> ids(2, pipeline().model->vocabulary.size() - 1);
    const std::vector<TokenId>* const text = &ids;
    try {
      return std::ssize(vector_of(encoder_.run({&text, 1}, padding_, {}), 0, ids.size(), 0));
    } catch (const Error& error) {
      if (error.cause().find(tasks::joined("index ", ids[0], " ")) == std::string::npos) throw;
      throw Error(
          ErrorCode::InvalidArgument,
          tasks::joined("the tokenizer is another model's: it has ", ids[0] + 1, " tokens, and this model has fewer"),
          {}, "use the tokenizer that came with the model");
    }
  }

  std::string prompt_named(const std::string& given) const {
    const std::string name = given.empty() ? tasks::text_of(settings_, "default_prompt_name") : given;
    const tasks::Json& prompts = tasks::member(settings_, "prompts");
    tasks::require(name.empty() || prompts.contains(name), "the model has no prompt named ", name, "; it has ",
                   prompts.empty() ? "none" : prompts.dump());
    return name.empty() ? "" : tasks::text_of(prompts, name.c_str());
  }

  // A text may spell a token such as [SEP], as in sentence-transformers, whose vectors these are compared with.
  std::vector<TokenId> ids_of(const std::string& text) const {
    tasks::require_utf8(text, "a text");
    std::vector<TokenId> ids = pipeline().encode(lowers_ ? tasks::lowercase(text) : text);
    ids.resize(std::min<size_t>(ids.size(), max_tokens - pipeline().before.size() - pipeline().after.size()));
    pipeline().finish(ids, {.apply_lengths = false});
    if (ids.empty()) ids.push_back(padding_);
    ids.shrink_to_fit();
    return ids;
  }

  // Enough tokens to keep the products busy, and few enough to stay in the cache, with little padding among them.
  size_t batch_size(tasks::Encoder::Batch texts) const {
    constexpr size_t kBatchTokens = 192;
    const size_t longest = texts[0]->size();
    const size_t shortest = encoder_.can_pad() ? longest - std::min(longest, 2 + longest / 12) : longest;
    const size_t most = std::min({texts.size(), static_cast<size_t>(encoder_.most_texts), kBatchTokens / longest});
    size_t count = 1;
    while (count < most && texts[count]->size() >= shortest) ++count;
    return count;
  }

  std::vector<float> vector_of(const Tensor& hidden, size_t row, size_t tokens, size_t prompt_tokens) const {
    const auto width = static_cast<size_t>(hidden.shape().back());
    const std::span<const float> own = hidden.data<float>().subspan(row * (hidden.numel() / hidden.shape()[0]));
    return hidden.shape().size() == 2 ? head_.from_pooled(own.first(width))
                                      : head_.from_tokens(own.first(tokens * width), width, prompt_tokens);
  }

  tasks::Encoder encoder_;
  tasks::Head head_;
  tasks::Json settings_;
  Tokenizer tokenizer_;
  TokenId padding_;
  bool lowers_;
};

TextEmbedder TextEmbedder::load(const std::string& path, const TaskOptions& options) {
  return tasks::guarded({}, [&] { return TextEmbedder(std::make_shared<State>(tasks::ModelSource(path, options))); });
}

TextEmbedder TextEmbedder::from(const Module& module, ModelFiles files) {
  return tasks::guarded(
      {}, [&] { return TextEmbedder(std::make_shared<State>(tasks::ModelSource(module, std::move(files)))); });
}

Tensor TextEmbedder::embed(const std::vector<std::string>& texts, const EmbeddingOptions& options) const {
  return tasks::guarded({}, [&] { return state_->embed(texts, options); });
}

std::int64_t TextEmbedder::dimensions() const noexcept { return state_->dimensions; }

std::int64_t TextEmbedder::max_tokens() const noexcept { return state_->max_tokens; }

}  // namespace penlight
