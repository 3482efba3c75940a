// A chat in the terminal: dart run chat.dart MODEL
import 'dart:convert';
import 'dart:io';

import 'package:penlight/penlight.dart';

Future<void> main(List<String> arguments) async {
  final model = await LanguageModel.load(arguments.single);
  final messages = <Message>[];
  await for (final line in stdin.transform(utf8.decoder).transform(const LineSplitter())) {
    messages.add(Message.user(line));
    final answer = StringBuffer();
    await for (final text in model.streamChat(messages, options: GenerationOptions(dropOldestTurns: true))) {
      stdout.write(text);
      answer.write(text);
    }
    stdout.writeln();
    messages.add(Message.assistant('$answer'));
  }
  model.dispose();
}
