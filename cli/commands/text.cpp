// chat, generate, tokenize and embed.

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "commands/commands.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/memory.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

using Stop = Generation::Stop;

LanguageModel load_language_model(const Request& request) {
  return LanguageModel::load(request.model, {request.load, request.text.tokenizer, request.text.context_length});
}

std::string text_in(const std::string& path) {
  return concerning(path, [&] { return decode_text(read_file(path)); });
}

GenerationOptions options_of(const TextRequest& request) {
  GenerationOptions options = request.generation;
  if (request.schema_file.empty()) return options;
  options.json_schema = text_in(request.schema_file);
  require(!options.json_schema.empty(), "{}: the schema is empty; {{}} allows any JSON", request.schema_file);
  return options;
}

std::vector<Message> start_of_conversation(const TextRequest& request) {
  return request.system ? std::vector<Message>{{"system", *request.system}} : std::vector<Message>();
}

std::string given_text(const TextRequest& request) { return request.text ? *request.text : text_in(request.text_file); }

std::string full_context(const LanguageModel& model) {
  return fmt::format("the context is full: the answer stopped at the model's {} tokens", model.context_length());
}

void print_json(const Generation& result) {
  const nlohmann::ordered_json json = {{"prompt_ids", result.prompt_ids},
                                       {"ids", result.ids},
                                       {"text", result.text},
                                       {"stop", name_of(result.stop)},
                                       {"prefill_tokens_per_second", result.prefill_tokens_per_second},
                                       {"decode_tokens_per_second", result.decode_tokens_per_second},
                                       {"peak_rss_mb", peak_resident_mib()}};
  print(json.dump(-1, ' ', true) + "\n");
}

// Ctrl-C keeps what has been said so far.
void answer(const LanguageModel& model, std::vector<Message>& messages, GenerationOptions options) {
  const CancelOnInterrupt interrupt;
  options.cancellation = interrupt.cancellation;
  options.on_text = print_text;
  Generation result = model.chat(messages, options);
  print(is_interactive() ? "\n\n" : "\n");
  messages.push_back({"assistant", std::move(result.text)});
  if (result.stop == Stop::ContextFull) print_notice(full_context(model));
}

}  // namespace

void chat(const Request& request) {
  const GenerationOptions options = options_of(request.text);
  const LanguageModel model = load_language_model(request);
  std::vector<Message> messages = start_of_conversation(request.text);
  // So that a missing template or a wrong option is an error at once.
  GenerationOptions trial = options;
  trial.max_tokens = 0;
  messages.push_back({"user", "Hi"});
  model.chat(messages, trial);
  messages.pop_back();
  if (is_interactive()) print("Ctrl-C stops an answer, /new starts again, and Ctrl-D or /exit ends the chat.\n\n");
  for (std::optional<std::string> line = read_line("> "); line && *line != "/exit"; line = read_line("> ")) {
    if (*line == "/new") messages = start_of_conversation(request.text);
    if (*line == "/new" || trim(*line).empty()) continue;
    messages.push_back({"user", *line});
    try {
      answer(model, messages, options);
    } catch (const Error& error) {
      if (!is_interactive()) throw;
      messages.pop_back();
      print_notice(error.what());
    }
  }
}

void generate(const Request& request) {
  const std::string prompt = given_text(request.text);
  GenerationOptions options = options_of(request.text);
  const LanguageModel model = load_language_model(request);
  const CancelOnInterrupt interrupt;
  options.cancellation = interrupt.cancellation;
  if (!request.json) options.on_text = print_text;
  std::vector<Message> messages = start_of_conversation(request.text);
  messages.push_back({"user", prompt});
  const Generation result = request.text.is_chat ? model.chat(messages, options) : model.generate(prompt, options);
  if (request.json) {
    print_json(result);
  } else {
    print("\n");
  }
  if (result.stop == Stop::Cancelled) throw Interrupted{SIGINT};
  // Without a number of tokens, the end of the context is where it was asked to stop.
  require(result.stop != Stop::ContextFull || (!options.max_tokens && options.json_schema.empty()), "{}",
          full_context(model));
  require(result.stop != Stop::MaxTokens || options.json_schema.empty(), "the JSON did not end within --max-tokens");
  if (result.stop == Stop::ContextFull) print_notice(full_context(model));
}

void tokenize(const Request& request) {
  const Tokenizer tokenizer = Tokenizer::load(request.model);
  const std::vector<TokenId> ids = tokenizer.encode(given_text(request.text));
  if (!request.json) return print(fmt::format("{}\n", fmt::join(ids, " ")));
  print(nlohmann::ordered_json{{"ids", ids}, {"text", tokenizer.decode(ids, false)}}.dump(-1, ' ', true) + "\n");
}

void embed(const Request& request) {
  std::vector<std::string> texts = request.arguments;
  const std::string lines = request.text.text_file.empty() ? "" : text_in(request.text.text_file);
  for (const std::string_view line : split(lines, '\n')) texts.emplace_back(line);
  while (texts.size() > request.arguments.size() && texts.back().empty()) texts.pop_back();
  const TextEmbedder embedder = TextEmbedder::load(request.model, {request.load, request.text.tokenizer});
  const Tensor vectors = embedder.embed(texts, request.text.embedding);
  require(std::ranges::all_of(vectors.data<float>(), [](float x) { return std::isfinite(x); }),
          "the model's vectors are not finite numbers");
  if (request.json) print(R"({"embeddings":[)");
  for (size_t row = 0; row < texts.size(); ++row) {
    const std::span<const float> vector =
        vectors.data<float>().subspan(row * embedder.dimensions(), embedder.dimensions());
    print(request.json ? fmt::format("{}[{}]", row > 0 ? "," : "", fmt::join(vector, ","))
                       : fmt::format("{}\n", fmt::join(vector, " ")));
  }
  if (request.json) print("]}\n");
}

}  // namespace penlight::cli
