#include "penlight/tasks/language_model.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "generation/generator.h"
#include "support/failure.h"
#include "support/turnstile.h"

namespace penlight {
namespace {

// What the files beside a model say. The sessions of one model share it.
struct TextFiles {
  // A model that is only to continue texts needs no template, so what is wrong with that is kept for `chat` to throw.
  explicit TextFiles(tasks::ModelSource& source) : tokenizer(source.take_tokenizer()), defaults(source, tokenizer) {
    try {
      chat_template = tasks::load_chat_template(source.folder);
    } catch (const Error& error) {
      template_error = error;
    }
  }

  Tokenizer tokenizer;
  tasks::Defaults defaults;
  std::optional<ChatTemplate> chat_template;
  std::optional<Error> template_error;
};

// A conversation that can lose its oldest turns.
class Turns {
 public:
  Turns(const TextFiles& files, const std::vector<Message>& messages, const GenerationOptions& options)
      : files_(files), messages_(messages), options_{.variables = options.template_variables} {
    tasks::require(!messages.empty(), "the conversation has no messages");
    while (kept_ < messages.size() && (messages[kept_].role == "system" || messages[kept_].role == "developer"))
      ++kept_;
  }

  std::vector<TokenId> ids() const {
    if (!files_.chat_template) throw Error(files_.template_error.value_or(Error(ErrorCode::Internal, {})));
    std::vector<Message> left = messages_;
    left.erase(left.begin() + static_cast<ptrdiff_t>(kept_), left.begin() + static_cast<ptrdiff_t>(kept_ + dropped));
    return files_.chat_template->encode(files_.tokenizer, left, options_);
  }

  // Whether a turn starts after that many messages.
  bool can_drop(size_t count) const {
    return kept_ + count < messages_.size() && messages_[kept_ + count].role == "user";
  }

  // Drops the fewest turns that leave at most `most` tokens, or else all but the last. It searches by halves.
  std::vector<TokenId> shortened(int64_t most) {
    std::vector<size_t> counts = {dropped};
    for (size_t count = dropped + 1; count < messages_.size(); ++count) {
      if (can_drop(count)) counts.push_back(count);
    }
    dropped = *std::partition_point(counts.begin(), counts.end() - 1, [&](size_t count) {
      dropped = count;
      return std::ssize(ids()) > most;
    });
    return ids();
  }

  size_t dropped = 0;

 private:
  const TextFiles& files_;
  const std::vector<Message>& messages_;
  ChatOptions options_;
  size_t kept_ = 0;
};

}  // namespace

class LanguageModel::State {
 public:
  State(std::shared_ptr<const TextFiles> text_files, tasks::CachedDecoder session)
      : files(std::move(text_files)), decoder(std::move(session)) {}

  static std::shared_ptr<State> load(tasks::ModelSource&& source, std::optional<int64_t> context_length) {
    tasks::CachedDecoder loaded =
        tasks::guarded(source.name, [&] { return tasks::CachedDecoder(source.module, context_length); });
    const int64_t vocabulary = tasks::guarded(source.name, [&] { return loaded.warm_up(); });
    auto text_files = std::make_shared<const TextFiles>(source);
    // An encoder takes the same arguments as a decoder that has no cache.
    tasks::require(loaded.has_cache() || static_cast<size_t>(4 * vocabulary) > text_files->tokenizer.size(),
                   "the model is no decoder, but perhaps an encoder: it gives ", vocabulary,
                   " numbers for a token, and the tokenizer has ", text_files->tokenizer.size(), " tokens");
    tasks::require_fitting_tokenizer(text_files->tokenizer, vocabulary);
    return std::make_shared<State>(std::move(text_files), std::move(loaded));
  }

  Generation generate(const tasks::Prompt& prompt, const GenerationOptions& options) {
    return tasks::generate(decoder, tasks::pipeline_of(files->tokenizer), files->defaults, prompt, options);
  }

  Generation chat(const std::vector<Message>& messages, const GenerationOptions& options) {
    Turns turns(*files, messages, options);
    tasks::Prompt prompt{turns.ids(), false};
    const int64_t context = decoder.context_length();
    const int64_t most = context - std::clamp<int64_t>(options.max_tokens.value_or(context), 0, context / 4);
    if (options.drop_oldest_turns && std::ssize(prompt.ids) > most) {
      // Each new cut costs all of the cache. So the last one stands while it can, and a new one leaves half the room.
      turns.dropped = turns.can_drop(last_dropped_) ? last_dropped_ : 0;
      prompt.ids = turns.ids();
      if (std::ssize(prompt.ids) > most) prompt.ids = turns.shortened(context / 2);
    }
    if (options.drop_oldest_turns) {
      prompt.shorten = [&](int64_t room) {
        std::vector<TokenId> ids = turns.shortened((context - room) / 2);
        return std::ssize(ids) + room <= context ? std::optional(std::move(ids)) : std::nullopt;
      };
    }
    Generation result = generate(prompt, options);
    last_dropped_ = turns.dropped;
    result.dropped_messages = static_cast<int64_t>(turns.dropped);
    return result;
  }

  const std::shared_ptr<const TextFiles> files;
  tasks::CachedDecoder decoder;
  tasks::Turnstile turnstile;

 private:
  size_t last_dropped_ = 0;
};

const char* name_of(Generation::Stop stop) noexcept {
  static constexpr std::array kNames = {"finished", "max_tokens", "context_full", "cancelled"};
  return kNames[static_cast<size_t>(stop)];
}

LanguageModel LanguageModel::load(const std::string& path, const LanguageModelOptions& options) {
  return tasks::guarded({}, [&] {
    return LanguageModel(State::load({path, {options.load, options.tokenizer}}, options.context_length));
  });
}

LanguageModel LanguageModel::from(const Module& module, ModelFiles files, std::optional<std::int64_t> context_length) {
  return tasks::guarded({}, [&] {
    return LanguageModel(State::load({module.new_session(), std::move(files)}, context_length));
  });
}

Generation LanguageModel::generate(std::string_view prompt, const GenerationOptions& options) const {
  std::vector<TokenId> ids = tokenizer().encode(prompt, {.apply_lengths = false});
  const TokenId start = state_->files->defaults.missing_start;
  if (start != tasks::kNoToken && (ids.empty() || ids[0] != start)) ids.insert(ids.begin(), start);
  return generate(ids, options);
}

Generation LanguageModel::generate(std::span<const TokenId> prompt, const GenerationOptions& options) const {
  const std::lock_guard lock(state_->turnstile);
  return tasks::guarded({}, [&] { return state_->generate({{prompt.begin(), prompt.end()}}, options); });
}

Generation LanguageModel::chat(const std::vector<Message>& messages, const GenerationOptions& options) const {
  const std::lock_guard lock(state_->turnstile);
  return tasks::guarded({}, [&] { return state_->chat(messages, options); });
}

LanguageModel LanguageModel::new_session() const {
  return tasks::guarded(
      {}, [&] { return LanguageModel(std::make_shared<State>(state_->files, state_->decoder.new_session())); });
}

const Tokenizer& LanguageModel::tokenizer() const noexcept { return state_->files->tokenizer; }
std::optional<TokenId> LanguageModel::start_token() const noexcept {
  const TokenId start = state_->files->defaults.start;
  return start == tasks::kNoToken ? std::nullopt : std::optional(start);
}

const std::vector<TokenId>& LanguageModel::stop_tokens() const noexcept { return state_->files->defaults.stop_tokens; }

const Module& LanguageModel::module() const noexcept { return state_->decoder.module(); }
std::int64_t LanguageModel::context_length() const noexcept { return state_->decoder.context_length(); }

}  // namespace penlight
