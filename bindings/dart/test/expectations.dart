import 'dart:async';

import 'package:penlight/penlight.dart';

void expect(Object? got, Object? expected) {
  if ('$got' != '$expected') throw StateError('expected $expected, got $got');
}

/// `kind` is an ErrorCode, or a type of Dart's own errors.
Future<void> expectFailure(Object kind, String words, FutureOr<Object?> Function() action) async {
  try {
    await action();
  } catch (error) {
    expect(error is PenlightException ? error.code : error.runtimeType, kind);
    if (!'$error'.contains(words)) expect(error, words);
    return;
  }
  throw StateError('expected a failure with "$words"');
}
