import 'dart:typed_data';

import '../cancellation.dart';
import '../module.dart';
import 'task.dart';

/// One turn of a conversation. Its content stays text, whatever special tokens it spells.
final class Message {
  const Message(this.role, this.content, {this.fields});
  const Message.system(String content) : this('system', content);
  const Message.user(String content) : this('user', content);
  const Message.assistant(String content) : this('assistant', content);

  final String role;
  final String content;

  /// A JSON object with the message's other fields, such as `tool_calls`.
  final String? fields;
}

/// A setting of the sampling that is left out comes from the model's generation_config.json.
final class GenerationOptions {
  GenerationOptions(
      {int? maxTokens,
      double? temperature,
      int? topK,
      double? topP,
      double? minP,
      double? repetitionPenalty,
      int? seed,
      List<String>? stopStrings,
      String? jsonSchema,
      bool dropOldestTurns = false,
      String? templateVariables})
      : _settings = {
          'max_tokens': maxTokens,
          'temperature': temperature,
          'top_k': topK,
          'top_p': topP,
          'min_p': minP,
          'repetition_penalty': repetitionPenalty,
          'seed': seed,
          'stop_strings': stopStrings,
          'json_schema': jsonSchema,
          'drop_oldest_turns': dropOldestTurns,
          'template_variables': templateVariables,
        };

  final Fields _settings;
}

/// Later releases may add reasons.
enum Stop { finished, maxTokens, contextFull, cancelled }

final class Generation {
  Generation._(Fields fields)
      : text = fields['text'] as String,
        stop = Stop
            .values[const ['finished', 'max_tokens', 'context_full', 'cancelled'].indexOf(fields['stop'] as String)],
        ids = (fields['ids'] as List<Object?>).cast(),
        promptIds = (fields['prompt_ids'] as List<Object?>).cast(),
        reusedTokens = fields['reused_tokens'] as int,
        droppedMessages = fields['dropped_messages'] as int,
        prefillTokensPerSecond = fields['prefill_tokens_per_second'] as double,
        decodeTokensPerSecond = fields['decode_tokens_per_second'] as double;

  final String text;
  final Stop stop;
  final List<int> ids;
  final List<int> promptIds;

  /// How many of the prompt's first tokens the cache still had from the call before.
  final int reusedTokens;
  final int droppedMessages;
  final double prefillTokensPerSecond;
  final double decodeTokensPerSecond;
}

/// A decoder with its tokenizer, its chat template and one cache. Its calls take turns.
final class LanguageModel {
  LanguageModel._(this._task);

  final Task _task;

  /// From a model's folder, or its file. The tokenizer is looked for beside it, unless its path is given.
  static Future<LanguageModel> load(String path,
          {String? tokenizer, int threads = 0, Quantize quantize = Quantize.none, int? contextLength}) async =>
      LanguageModel._(await Task.load(
          TaskKind.languageModel, path, threads, quantize, {'tokenizer': tokenizer, 'context_length': contextLength}));

  /// For assets. `files` has the folder's small files by their names there, such as 'tokenizer.json'.
  static Future<LanguageModel> from(Module module, Map<String, TypedData> files) async =>
      LanguageModel._(await Task.from(TaskKind.languageModel, module, files));

  /// The answer to a conversation, piece by piece. Cancelling the subscription stops it.
  Stream<String> streamChat(List<Message> messages, {GenerationOptions? options}) =>
      streamed((onText, cancellation) => chat(messages, options: options, onText: onText, cancellation: cancellation));

  /// What the cache has of the conversation from the call before is not computed again. A cancelled call gives what has
  /// been written so far.
  Future<Generation> chat(List<Message> messages,
      {GenerationOptions? options, void Function(String text)? onText, Cancellation? cancellation}) {
    final given = [
      for (final message in messages) {'role': message.role, 'content': message.content, 'fields': message.fields}
    ];
    return _run('chat', given, options, onText, cancellation);
  }

  Stream<String> stream(String prompt, {GenerationOptions? options}) => streamed(
      (onText, cancellation) => generate(prompt, options: options, onText: onText, cancellation: cancellation));

  /// Continues a text, in which special tokens may be spelled.
  Future<Generation> generate(String prompt,
          {GenerationOptions? options, void Function(String text)? onText, Cancellation? cancellation}) =>
      _run('generate', prompt, options, onText, cancellation);

  /// The same model with an empty cache of its own, for another conversation at the same time.
  Future<LanguageModel> newSession() async => LanguageModel._(await _task.newSession());

  /// An answer in progress, and later calls, fail with `ErrorCode.closed`.
  void dispose() => _task.dispose();

  Future<Generation> _run(String method, Object input, GenerationOptions? options, void Function(String)? onText,
      Cancellation? cancellation) async {
    final result = await _task.run(method, input, options?._settings ?? {},
        onPart: (text) => onText?.call(text as String), cancellation: cancellation);
    return Generation._(result as Fields);
  }
}
