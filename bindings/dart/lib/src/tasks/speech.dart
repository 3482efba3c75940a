import 'dart:typed_data';

import '../cancellation.dart';
import '../module.dart';
import '../tensor.dart';
import 'task.dart';

final class Sound {
  Sound.wav(String path)
      : _input = path,
        _sampleRate = null;

  /// A Float32List from -1 to 1, or an Int16List, with the channels in turn. It is copied.
  Sound.samples(TypedData samples, int sampleRate, {int channels = 1})
      : _input = Tensor.fromList(samples, [samples.lengthInBytes ~/ samples.elementSizeInBytes ~/ channels, channels]),
        _sampleRate = sampleRate;

  final Object _input;
  final int? _sampleRate;
}

/// A phrase, with its times in seconds.
final class Segment {
  Segment._(Fields fields)
      : start = fields['start'] as double,
        end = fields['end'] as double,
        text = fields['text'] as String;

  final double start;
  final double end;

  /// With the space before it, if the language has one.
  final String text;
}

final class Transcript {
  Transcript._(Fields fields)
      : text = fields['text'] as String,
        language = fields['language'] as String,
        isCancelled = fields['is_cancelled'] as bool,
        segments = [for (final each in fields['segments'] as List<Object?>) Segment._(each as Fields)];

  final String text;
  final String language;
  final bool isCancelled;
  final List<Segment> segments;
}

/// Whisper, with all that goes before and after it. Its calls take turns.
final class SpeechRecognizer {
  SpeechRecognizer._(this._task);

  final Task _task;

  /// From a model's folder, or its file. The tokenizer is looked for beside it, unless its path is given.
  static Future<SpeechRecognizer> load(String path,
          {String? tokenizer, int threads = 0, Quantize quantize = Quantize.none}) async =>
      SpeechRecognizer._(await Task.load(TaskKind.speechRecognizer, path, threads, quantize, {'tokenizer': tokenizer}));

  /// For assets. `files` has the folder's small files by their names there, such as 'tokenizer.json'.
  static Future<SpeechRecognizer> from(Module module, Map<String, TypedData> files) async =>
      SpeechRecognizer._(await Task.from(TaskKind.speechRecognizer, module, files));

  /// `language` is a code such as 'en', and is detected by default. `translate` is into English. `timestamps` cuts even a
  /// clip of under 30 seconds into timed phrases.
  Future<Transcript> transcribe(Sound sound,
      {String? language,
      bool translate = false,
      bool timestamps = false,
      void Function(Segment segment)? onSegment,
      Cancellation? cancellation}) async {
    final settings = {
      'sample_rate': sound._sampleRate,
      'language': language,
      'translate': translate,
      'timestamps': timestamps
    };
    final result = await _task.run('transcribe', sound._input, settings,
        onPart: (part) => onSegment?.call(Segment._(part as Fields)), cancellation: cancellation);
    return Transcript._(result as Fields);
  }

  /// The segments as they come. Cancelling the subscription stops it.
  Stream<Segment> stream(Sound sound, {String? language, bool translate = false}) =>
      streamed((onSegment, cancellation) => transcribe(sound,
          language: language,
          translate: translate,
          timestamps: true,
          onSegment: onSegment,
          cancellation: cancellation));

  /// A transcription in progress, and later calls, fail with `ErrorCode.closed`.
  void dispose() => _task.dispose();
}
