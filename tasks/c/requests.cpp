#include "c/requests.h"

#include <algorithm>

namespace penlight::tasks {
namespace {

Value list_of(const std::vector<TokenId>& ids) { return Value::list({ids.begin(), ids.end()}); }

template <class T>
T input_as(const Request& request) {
  T input;
  guarded("the input", [&] { convert(request.input, input); });
  return input;
}

std::vector<Message> messages_in(const Request& request) {
  std::vector<Message> messages;
  guarded("a message", [&] {
    for (const Value& given : request.input.items()) {
      Message& message = messages.emplace_back();
      Settings(given)
          .take("role", message.role)
          .take("content", message.content)
          .take("fields", message.fields)
          .require_all_taken();
      require(!message.role.empty(), "it has no role");
    }
  });
  return messages;
}

[[noreturn]] void refuse_method(const Request& request, const char* task) {
  fail(ErrorCode::InvalidArgument, task, " has no method ", request.method);
}

Value tokenize(const Tokenizer& tokenizer, Request& request, const char* task) {
  if (request.method == "decode") {
    bool skips = true;
    request.settings.take("skip_special_tokens", skips).require_all_taken();
    return tokenizer.decode(input_as<std::vector<TokenId>>(request), skips);
  }
  if (request.method != "encode") refuse_method(request, task);
  EncodeOptions options;
  request.settings.take("add_special_tokens", options.add_special_tokens)
      .take("parse_special_tokens", options.parse_special_tokens)
      .take("apply_lengths", options.apply_lengths)
      .require_all_taken();
  return list_of(tokenizer.encode(input_as<std::string>(request), options));
}

Value run(const TokenizerTask& task, Request& request) {
  if (request.method != "render" && request.method != "encode_chat")
    return tokenize(task.tokenizer, request, "a tokenizer");
  ChatOptions options;
  request.settings.take("add_generation_prompt", options.add_generation_prompt)
      .take("variables", options.variables)
      .require_all_taken();
  const ChatTemplate chat = ChatTemplate::load(task.path);
  return request.method == "render" ? chat.render(messages_in(request), options)
                                    : list_of(chat.encode(task.tokenizer, messages_in(request), options));
}

GenerationOptions generation_options(Request& request) {
  GenerationOptions options{.cancellation = request.cancellation,
                            .on_text = [&](std::string_view text) { request.listener(std::string(text)); }};
  request.settings.take("max_tokens", options.max_tokens)
      .take("temperature", options.temperature)
      .take("top_k", options.top_k)
      .take("top_p", options.top_p)
      .take("min_p", options.min_p)
      .take("repetition_penalty", options.repetition_penalty)
      .take("seed", options.seed)
      .take("stop_strings", options.stop_strings)
      .take("stop_tokens", options.stop_tokens)
      .take("json_schema", options.json_schema)
      .take("drop_oldest_turns", options.drop_oldest_turns)
      .take("template_variables", options.template_variables)
      .require_all_taken();
  return options;
}

Value::Entries entries_of(const Generation& result) {
  return {{"text", result.text},
          {"stop", name_of(result.stop)},
          {"ids", list_of(result.ids)},
          {"prompt_ids", list_of(result.prompt_ids)},
          {"reused_tokens", result.reused_tokens},
          {"dropped_messages", result.dropped_messages},
          {"prefill_tokens_per_second", result.prefill_tokens_per_second},
          {"decode_tokens_per_second", result.decode_tokens_per_second}};
}

// As ExecuTorch's runners do it, for the classes that stand in for them.
Value continue_history(const LanguageModel& model, Request& request) {
  std::vector<TokenId> ids;
  int32_t starts = 0;
  int32_t ends = 0;
  int64_t total = 0;
  request.settings.take("history", ids)
      .take("start_tokens", starts)
      .take("end_tokens", ends)
      .take("total_tokens", total);
  GenerationOptions options = generation_options(request);
  options.top_p = options.top_p.value_or(0.9);
  options.top_k = options.top_k.value_or(0);
  require(std::min(starts, ends) >= 0 && std::max(starts, ends) <= model.context_length(),
          "the numbers of start and end tokens must be from 0 to the context's length");
  const std::vector<TokenId>& stops = model.stop_tokens();
  const std::vector<TokenId> prompt =
      model.tokenizer().encode(input_as<std::string>(request), {.add_special_tokens = false, .apply_lengths = false});
  // ExecuTorch loses the token that ended the last answer, so an app may spell it again.
  if (!ids.empty() && !prompt.empty() && ids.back() == prompt[0] && std::ranges::count(stops, prompt[0]) > 0)
    ids.pop_back();
  const size_t held = ids.size();
  if (const std::optional<TokenId> start = model.start_token()) ids.insert(ids.end(), starts, *start);
  ids.insert(ids.end(), prompt.begin(), prompt.end());
  if (!stops.empty()) ids.insert(ids.end(), ends, stops[0]);
  if (total > 0) {
    require(std::ssize(ids) < total, "the context is full: it has ", ids.size(),
            " tokens, and the sequence's length is ", total);
    options.max_tokens = std::min(options.max_tokens.value_or(total), total - std::ssize(ids));
  }
  const Generation result = model.generate(ids, options);
  Value::Entries entries = entries_of(result);
  entries.emplace_back("prompt_tokens", static_cast<int64_t>(ids.size() - held));
  ids.insert(ids.end(), result.ids.begin(), result.ids.end());
  if (result.stop_token) {
    ids.push_back(*result.stop_token);
    request.listener(model.tokenizer().decode({&ids.back(), 1}, false));
  }
  entries.emplace_back("history", list_of(ids));
  return Value::dict(std::move(entries));
}

Value run(const LanguageModel& model, Request& request) {
  if (request.method == "info") return Value::dict({{"context_length", model.context_length()}});
  if (request.method == "continue") return continue_history(model, request);
  if (request.method != "chat" && request.method != "generate")
    return tokenize(model.tokenizer(), request, "a language model");
  const GenerationOptions options = generation_options(request);
  if (request.method == "chat") return Value::dict(entries_of(model.chat(messages_in(request), options)));
  return Value::dict(entries_of(request.input.kind() == Value::Kind::String
                                    ? model.generate(request.input.to_string(), options)
                                    : model.generate(input_as<std::vector<TokenId>>(request), options)));
}

// It is converted a part at a time.
Sound sound_in(const Tensor& samples, std::optional<int32_t> sample_rate) {
  const Shape& shape = samples.shape();
  require(sample_rate.has_value(), "samples need their sample_rate");
  require((shape.size() == 1 || (shape.size() == 2 && shape[1] >= 1 && shape[1] <= 256)) &&
              (samples.dtype() == DType::Float32 || samples.dtype() == DType::Int16),
          "samples must be float32 or int16, and [frames] or [frames, channels], got ", Value(samples).describe());
  const auto channels = static_cast<int>(shape.size() == 2 ? shape[1] : 1);
  return {sample_rate.value_or(0), channels, [samples, channels, frame = int64_t{0}](std::span<float> room) mutable {
            size_t count = 0;
            for (; frame < samples.shape()[0] && count + channels <= room.size(); ++frame) {
              for (int channel = 0; channel < channels; ++channel) {
                const auto at = static_cast<size_t>(frame * samples.strides()[0] + channel * samples.strides().back());
                room[count++] = samples.dtype() == DType::Int16
                                    ? static_cast<float>(samples.data<int16_t>()[at]) * 0x1p-15F
                                    : samples.data<float>()[at];
              }
            }
            return count;
          }};
}

Value dict_of(const Segment& segment) {
  return Value::dict({{"start", segment.start}, {"end", segment.end}, {"text", segment.text}});
}

Value run(const SpeechRecognizer& recognizer, Request& request) {
  if (request.method != "transcribe") refuse_method(request, "a speech recognizer");
  TranscriptionOptions options{.cancellation = request.cancellation,
                               .on_segment = [&](const Segment& segment) { request.listener(dict_of(segment)); },
                               .on_progress = [&](double /*seconds*/) { request.listener({}); }};
  std::optional<int32_t> sample_rate;
  request.settings.take("sample_rate", sample_rate)
      .take("language", options.language)
      .take("translate", options.translate)
      .take("timestamps", options.timestamps)
      .take("max_tokens", options.max_tokens)
      .require_all_taken();
  const bool is_path = request.input.kind() == Value::Kind::String;
  require(!is_path || request.input.to_string().find('\0') == std::string::npos, "the path has a null character");
  const Transcript result = recognizer.transcribe(
      is_path ? Sound::open_wav(request.input.to_string()) : sound_in(request.input.to_tensor(), sample_rate), options);
  std::vector<Value> segments;
  segments.reserve(result.segments.size());
  for (const Segment& segment : result.segments) segments.push_back(dict_of(segment));
  return Value::dict({{"text", result.text},
                      {"language", result.language},
                      {"is_cancelled", result.is_cancelled},
                      {"segments", Value::list(std::move(segments))}});
}

Value run(const TextEmbedder& embedder, Request& request) {
  if (request.method == "info")
    return Value::dict({{"dimensions", embedder.dimensions()}, {"max_tokens", embedder.max_tokens()}});
  if (request.method != "embed") refuse_method(request, "a text embedder");
  EmbeddingOptions options{.cancellation = request.cancellation};
  request.settings.take("prompt_name", options.prompt_name).take("normalize", options.normalize).require_all_taken();
  return embedder.embed(input_as<std::vector<std::string>>(request), options);
}

}  // namespace

Value answer(const Task& task, Request& request) {
  return std::visit([&](const auto& each) { return run(each, request); }, task);
}

}  // namespace penlight::tasks
