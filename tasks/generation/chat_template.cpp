#include "penlight/tasks/chat_template.h"

#include <algorithm>
#include <array>

#include "jinja/interpreter.h"
#include "support/failure.h"
#include "support/folder.h"
#include "support/unicode.h"
#include "tokenizer/pipeline.h"

namespace penlight {
namespace {

using tasks::Json;
namespace jinja = tasks::jinja;

// Templates make special tokens of these, as in '<|' + role + '|>'.
bool is_usual_role(std::string_view role) {
  static constexpr auto kRoles = std::to_array<std::string_view>(
      {"system", "developer", "user", "assistant", "model", "tool", "function", "ipython", "observation"});
  return std::ranges::count(kRoles, role) > 0;
}

jinja::Value value_of(jinja::Heap& heap, const Message& message) {
  tasks::require_utf8(message.role, "a message's role");
  tasks::require_utf8(message.content, "a message");
  jinja::Dict* dict = heap.dict();
  dict->entries = {{heap.text("role"), heap.from_json(message.role, !is_usual_role(message.role))},
                   {heap.text("content"), heap.from_json(message.content, true)}};
  for (const auto& [key, value] :
       heap.from_json(tasks::parse_object(message.fields, "a message's fields"), true).dict()->entries)
    heap.set(*dict, key, value);
  return dict;
}

// A token is its text, or an object that has that.
void add_special_tokens(const Json& settings, Json& tokens) {
  for (const auto& [name, token] : settings.items()) {
    const Json& text = token.is_object() ? tasks::member(token, "content") : token;
    if (name.ends_with("_token") && text.is_string() && tokens.size() < tasks::kMostSteps) tokens[name] = text;
  }
}

// There may be several, each with a name.
std::optional<std::string> source_in(const Json& settings, std::string_view name) {
  const Json& templates = tasks::member(settings, "chat_template");
  if (templates.is_string()) return name == "default" ? std::optional(templates.get<std::string>()) : std::nullopt;
  for (const Json& each : tasks::items_of(settings, "chat_template")) {
    if (tasks::text_of(each, "name") == name) return tasks::text_of(each, "template");
  }
  return std::nullopt;
}

}  // namespace

struct ChatTemplate::State {
  struct Parsed {
    explicit Parsed(std::string_view text)
        : source(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0)), root(jinja::parse_template(source)) {}

    std::string source;
    jinja::Node root;
  };

  std::pair<tasks::MarkedText, const Parsed*> render(const std::vector<Message>& messages,
                                                     const ChatOptions& options) const {
    jinja::Heap heap;
    jinja::Dict& variables = *heap.from_json(special_tokens, false).dict();
    std::vector<jinja::Value> turns;
    turns.reserve(messages.size());
    for (const Message& message : messages) turns.push_back(value_of(heap, message));
    variables.entries.insert(variables.entries.end(),
                             {{heap.text("tools"), jinja::None()}, {heap.text("documents"), jinja::None()}});
    const Json given = tasks::parse_object(options.variables, "the template's variables");
    std::ranges::copy(heap.from_json(given, true).dict()->entries, std::back_inserter(variables.entries));
    variables.entries.insert(variables.entries.end(),
                             {{heap.text("messages"), heap.list(std::move(turns))},
                              {heap.text("add_generation_prompt"), options.add_generation_prompt}});
    const Parsed& chosen = for_tools && !tasks::member(given, "tools").is_null() ? *for_tools : usual;
    return {jinja::render_template(chosen.root, heap, variables), &chosen};
  }

  Parsed usual;
  std::optional<Parsed> for_tools;
  Json special_tokens;
};

ChatTemplate ChatTemplate::load(const std::string& folder) {
  return tasks::load_chat_template(tasks::Folder(std::vector<std::filesystem::path>{folder}));
}

ChatTemplate tasks::load_chat_template(const Folder& folder) {
  using State = ChatTemplate::State;
  const Json settings = folder.settings("tokenizer_config.json");
  Json tokens = Json::object();
  add_special_tokens(folder.settings("special_tokens_map.json"), tokens);
  add_special_tokens(settings, tokens);
  const std::optional<std::string> file = folder.read("chat_template.jinja");
  return guarded(file ? folder.path_of("chat_template.jinja") : folder.describe(), [&] {
    std::optional<std::string> source = file ? file : source_in(settings, "default");
    if (!source) source = source_in(folder.settings("chat_template.json"), "default");
    if (!source) {
      throw Error(ErrorCode::Unsupported,
                  "there is no chat template, in chat_template.jinja or in tokenizer_config.json", {},
                  "a model that was not trained to chat has none; give it a plain prompt to continue");
    }
    const std::optional<std::string> for_tools = file ? std::nullopt : source_in(settings, "tool_use");
    return ChatTemplate(std::make_shared<State>(
        State{State::Parsed(*source), for_tools ? std::optional(State::Parsed(*for_tools)) : std::nullopt, tokens}));
  });
}

ChatTemplate ChatTemplate::parse(std::string_view source, std::string_view special_tokens) {
  return tasks::guarded({}, [&] {
    return ChatTemplate(std::make_shared<State>(
        State{State::Parsed(source), std::nullopt, tasks::parse_object(special_tokens, "the special tokens")}));
  });
}

std::string ChatTemplate::render(const std::vector<Message>& messages, const ChatOptions& options) const {
  return tasks::guarded({}, [&] { return state_->render(messages, options).first.bytes(); });
}

std::vector<TokenId> ChatTemplate::encode(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                                          const ChatOptions& options) const {
  return tasks::guarded({}, [&] {
    const auto [text, used] = state_->render(messages, options);
    std::string markup = used->source;
    for (const Json& token : state_->special_tokens) markup += token.is_string() ? " " + token.get<std::string>() : "";
    return tasks::pipeline_of(tokenizer).encode_guarded(text, markup);
  });
}

}  // namespace penlight
