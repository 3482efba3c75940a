import 'dart:typed_data';

import '../cancellation.dart';
import '../module.dart';
import '../tensor.dart';
import 'task.dart';

/// A sentence-transformers model, with its tokenizer and its pooling.
final class TextEmbedder {
  TextEmbedder._(this._task);

  final Task _task;

  /// From a model's folder, or its file. The tokenizer is looked for beside it, unless its path is given.
  static Future<TextEmbedder> load(String path,
          {String? tokenizer, int threads = 0, Quantize quantize = Quantize.none}) async =>
      TextEmbedder._(await Task.load(TaskKind.textEmbedder, path, threads, quantize, {'tokenizer': tokenizer}));

  /// For assets. `files` has the folder's small files by their names there, such as 'tokenizer.json'.
  static Future<TextEmbedder> from(Module module, Map<String, TypedData> files) async =>
      TextEmbedder._(await Task.from(TaskKind.textEmbedder, module, files));

  /// A vector for each text. `promptName` is one of the model's own prompts, such as 'query'.
  Future<List<Float32List>> embed(List<String> texts, {String? promptName, Cancellation? cancellation}) async {
    final result = await _task.run('embed', texts, {'prompt_name': promptName}, cancellation: cancellation) as Tensor;
    final (all, width) = (result.asFloat32List(), result.shape[1]);
    return [for (var row = 0; row < result.shape[0]; row++) all.sublist(row * width, (row + 1) * width)];
  }

  void dispose() => _task.dispose();
}
