// The small models were trained on these answers. See tests/fixtures/tasks/trained_models.py.
import 'dart:io';
import 'dart:math';
import 'dart:typed_data';

import 'package:penlight/penlight.dart';

import 'expectations.dart';

const fixtures = 'tests/fixtures/tasks';
const count = [Message.user('Count')];

// Thousands of tokens, so that the answer is still going when the first piece has come to this isolate.
final endless =
    GenerationOptions(temperature: 0, jsonSchema: '{"type": "array", "minItems": 4000, "items": {"const": 7}}');

Future<void> streamsOtherScriptsAndEmoji(LanguageModel model) async {
  final parts = await model.streamChat([Message.user('Привет 👋')]).toList();
  expect(parts.join(), '你好 🌍, Ελένη!');
  expect(parts.length > 3, true);
  final answer = await (await model.newSession()).chat(count, options: GenerationOptions(stopStrings: [' four']));
  expect([answer.text, answer.stop], ['one two three', Stop.finished]);
}

Future<void> stopsMidway(LanguageModel model) async {
  final cancellation = Cancellation();
  final answer =
      await model.chat(count, options: endless, onText: (_) => cancellation.cancel(), cancellation: cancellation);
  expect([answer.stop, answer.ids.isEmpty], [Stop.cancelled, false]);
  expect(await model.streamChat(count, options: endless).firstWhere((text) => text.contains('7')), '7');
  await expectFailure(FormatException, 'Invalid', () => model.chat(count, options: endless, onText: int.parse));
  expect((await model.chat([Message.user('Hi')])).text, 'Hello! How are you?');
}

Future<void> disposingEndsAnAnswer(LanguageModel model) async {
  await expectFailure(
      ErrorCode.closed, 'closed', () => model.streamChat(count, options: endless).forEach((_) => model.dispose()));
  await expectFailure(ErrorCode.closed, 'disposed', () => model.chat(count));
}

Future<void> transcribes(LanguageModel _) async {
  final whisper = await SpeechRecognizer.load('$fixtures/speech');
  final tone = Float32List.fromList([for (var i = 0; i < 44100; i++) 0.3 * sin(2 * pi * 2000 * (i ~/ 2) / 22050)]);
  final sound = Sound.samples(tone, 22050, channels: 2);
  final transcript = await whisper.transcribe(sound);
  expect([transcript.text, transcript.language], ['höher 🎵', 'de']);
  expect(
      await whisper.stream(sound, translate: true).map((each) => (each.text, each.end)).toList(), [(' higher', 1.0)]);
  await expectFailure(ErrorCode.invalidArgument, 'not a WAV', () => whisper.transcribe(Sound.wav('README.md')));
  await expectFailure(ErrorCode.unsupported, 'no speech model', () => SpeechRecognizer.load('$fixtures/chat'));
}

Future<void> embedsFromBytesAsFromAFolder(LanguageModel _) async {
  const folder = '$fixtures/embedding/';
  final files = {
    for (final file in Directory(folder).listSync(recursive: true).whereType<File>())
      file.path.substring(folder.length): file.readAsBytesSync()
  };
  final embedder = await TextEmbedder.from(await Module.loadBytes(files.remove('model.pt2')!), files);
  final vectors = await embedder.embed(['a cat', '猫 🐈']);
  expect([vectors.length, vectors[0].length, vectors[0][0] == vectors[1][0]], [2, 8, false]);
  final rounded = (await (await TextEmbedder.load(folder, quantize: Quantize.int8)).embed(['a cat']))[0][0];
  expect(rounded != vectors[0][0] && (rounded - vectors[0][0]).abs() < 0.03, true);
  expect(await (await TextEmbedder.load(folder)).embed(['a cat', '猫 🐈']), vectors);
}

Future<void> main() async {
  final tests = [
    streamsOtherScriptsAndEmoji,
    stopsMidway,
    disposingEndsAnAnswer,
    transcribes,
    embedsFromBytesAsFromAFolder
  ];
  for (final test in tests) {
    await test(await LanguageModel.load('$fixtures/chat'));
  }
  stdout.writeln('${tests.length} tests passed');
}
