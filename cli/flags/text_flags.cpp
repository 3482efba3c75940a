#include "flags/text_flags.h"

namespace penlight::cli {
namespace {

constexpr const char* kChatFooter = R"(Example:
  penlight chat smollm2/ --system 'Answer in one sentence.')";

constexpr const char* kGenerateFooter = R"(Examples:
  penlight generate smollm2/ --chat --prompt 'Why is the sky blue?'
  penlight generate model.pt2 --quantize int4 --prompt 'Once upon a time' --max-tokens 100 --temperature 0.8
  penlight generate smollm2/ --chat --prompt 'Name a city, in JSON.' --schema city.json)";

void add_sampling_options(CLI::App& command, GenerationOptions& options) {
  constexpr const char* kGroup = "Sampling (by default as generation_config.json says, or else the likeliest token)";
  const auto add_amount = [&](const char* flag, const char* help, std::optional<double>& amount, double least,
                              double most) {
    add_text(command, flag, "X", help, [=, &amount](const std::string& text) {
      amount = parse_amount(flag, text);
      if (amount < least || amount > most)
        throw UsageError(fmt::format("{} takes a number from {} to {}, got {}", flag, least, most, excerpt(text)));
    })->group(kGroup);
  };
  add_amount("--temperature", "0 takes the likeliest token", options.temperature, 0, 1000);
  add_text(command, "--top-k", "N", "Keep the N likeliest tokens; 0 keeps all", [&](const std::string& text) {
    options.top_k = parse_count("--top-k", text, 0, kMaxCount);
  })->group(kGroup);
  add_amount("--top-p", "Keep the fewest tokens with this much of the probability", options.top_p, 0, 1);
  add_amount("--min-p", "Drop tokens with less than this share of the likeliest's probability", options.min_p, 0, 1);
  add_amount("--repetition-penalty", "Above 1, makes earlier tokens less likely", options.repetition_penalty, 0.001,
             1000);
  add_text(command, "--seed", "N", "By default a random one", [&](const std::string& text) {
    options.seed = parse_count("--seed", text, 0, INT64_MAX);
  })->group(kGroup);
}

CLI::App& add_task_command(CLI::App& app, const char* name, const char* help, Request& request) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_path(command, "MODEL", "A .pt2 or .pte file, or its folder", request.model);
  add_path(command, "--tokenizer", "The tokenizer's file or folder (default: beside the model)", request.text.tokenizer)
      ->type_name("PATH");
  add_load_options(command, request);
  add_device_options(command, request);
  return command;
}

void add_speech_and_embedding(CLI::App& app, CommandLine& line) {
  TextRequest& text = line.request.text;
  CLI::App& hearing = add_task_command(app, "transcribe", "Turn speech into text, with Whisper", line.request);
  hearing.callback([&] { line.command = transcribe; })->allow_extras();
  hearing.footer(
      "After MODEL comes a sound file: WAV, FLAC, Ogg, MP3 and others, or - for standard input.\n\nExample:\n  "
      "penlight transcribe whisper-tiny/ talk.flac --srt");
  add_text(hearing, "--language", "CODE", "Such as en or de (default: detected)",
           [&](const std::string& given) { text.transcription.language = given; });
  add_text(hearing, "--max-tokens", "N", "The most tokens for each 30 seconds", [&](const std::string& given) {
    text.transcription.max_tokens = parse_count("--max-tokens", given, 1, kMaxCount);
  });
  hearing.add_flag("--translate", text.transcription.translate, "Into English");
  hearing.add_flag("--timestamps", text.transcription.timestamps, "Cut even a short clip into timed phrases");
  hearing.add_flag("--srt", text.as_subtitles, "Print subtitles")
      ->excludes(hearing.add_flag("--json", line.request.json, "Print JSON"));

  CLI::App& embedding = add_task_command(app, "embed", "Print a vector for each text", line.request);
  embedding.callback([&] { line.command = embed; })->allow_extras();
  embedding.footer(
      "After MODEL come the texts.\n\nExample:\n  penlight embed minilm/ 'A cat sits.' 'A kitten is sitting.'");
  add_path(embedding, "--text-file", "A file with further texts, one to a line", text.text_file);
  add_text(embedding, "--prompt-name", "NAME", "One of the model's own prompts, such as query",
           [&](const std::string& given) { text.embedding.prompt_name = given; });
  embedding.add_flag("--normalize", text.embedding.normalize,
                     "Scale each vector to length 1, even if the model does not");
  embedding.add_flag("--json", line.request.json, "Print JSON");
}

CLI::App& add_generating_command(CLI::App& app, const char* name, const char* help, Request& request) {
  TextRequest& text = request.text;
  CLI::App& command = add_task_command(app, name, help, request);
  add_text(command, "--system", "TEXT", "The system's message", [&](const std::string& given) { text.system = given; });
  add_text(
      command, "--max-tokens", "N", "The most tokens in an answer (default: until it ends, or the context does)",
      [&](const std::string& given) { text.generation.max_tokens = parse_count("--max-tokens", given, 0, kMaxCount); });
  add_text(command, "--context", "N", "The most tokens in all (default: as the file says)",
           [&](const std::string& given) { text.context_length = parse_count("--context", given, 1, kMaxCount); });
  command.add_option("--stop", text.generation.stop_strings, "End an answer before this text; it may be given again")
      ->type_name("TEXT")
      ->expected(1)
      ->take_all();
  add_path(command, "--schema", "A JSON schema that answers must fit", text.schema_file);
  add_text(command, "--variables", "JSON", R"(For the chat template, such as {"enable_thinking": false})",
           [&](const std::string& given) { text.generation.template_variables = given; });
  add_sampling_options(command, text.generation);
  return command;
}

void add_given_text(CLI::App& command, const std::string& flag, const char* help, Request& request) {
  CLI::Option* const text =
      add_text(command, flag.c_str(), "TEXT", help, [&](const std::string& given) { request.text.text = given; });
  command.add_option(flag + "-file", request.text.text_file, "Or a file that has it")
      ->type_name("FILE")
      ->excludes(text);
  command.add_flag("--json", request.json, "Print JSON");
}

}  // namespace

void add_text_commands(CLI::App& app, CommandLine& line) {
  Request& request = line.request;
  CLI::App& chatting = add_generating_command(app, "chat", "Talk with a language model", request);
  chatting.callback([&] { line.command = chat; })->footer(kChatFooter);
  chatting.add_flag("--drop-oldest", request.text.generation.drop_oldest_turns,
                    "Forget the oldest turns when the context is full");

  CLI::App& generating =
      add_generating_command(app, "generate", "Have a language model continue a text, or answer it", request);
  generating.callback([&] { line.command = generate; })->footer(kGenerateFooter);
  add_given_text(generating, "--prompt", "The text", request);
  generating.add_flag("--chat", request.text.is_chat, "Answer the prompt as a user's message");

  CLI::App& tokenizing = *app.add_subcommand("tokenize", "Show a text's tokens");
  tokenizing.callback([&] { line.command = tokenize; })
      ->footer("Example:\n  penlight tokenize tokenizer.json --text 'Hello, world'");
  add_path(tokenizing, "TOKENIZER", "A tokenizer.json, a SentencePiece model or a tiktoken file, or its folder",
           request.model)
      ->required();
  add_given_text(tokenizing, "--text", "The text", request);
  add_speech_and_embedding(app, line);
}

void check_text_request(const CommandLine& line) {
  const TextRequest& text = line.request.text;
  const size_t count = line.request.arguments.size();
  if (line.command == transcribe && count != 1)
    throw UsageError(fmt::format("transcribe takes one sound file after MODEL, got {}", count));
  if (line.command == embed && count == 0 && text.text_file.empty())
    throw UsageError("embed needs a text after MODEL, or --text-file");
  if (line.command != chat && line.command != generate && line.command != tokenize) return;
  if (!line.request.arguments.empty())
    throw UsageError("there is one argument too many: " + excerpt(line.request.arguments[0]));
  if (line.command != chat && !text.text && text.text_file.empty())
    throw UsageError(line.command == generate ? "--prompt is required" : "--text is required");
  if (line.command == generate && !text.is_chat && (text.system || !text.generation.template_variables.empty()))
    throw UsageError("--system and --variables need --chat");
}

}  // namespace penlight::cli
