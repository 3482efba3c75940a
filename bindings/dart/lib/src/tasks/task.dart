import 'dart:async';
import 'dart:ffi';
import 'dart:isolate';
import 'dart:typed_data';

import '../c.dart' as c;
import '../cancellation.dart';
import '../exception.dart';
import '../handle.dart';
import '../module.dart';
import '../scratch.dart';
import '../values.dart';

/// In the order of the C interface's.
enum TaskKind { languageModel, speechRecognizer, textEmbedder }

typedef Fields = Map<Object?, Object?>;

/// A task of tasks/c_api.h, whose calls run in another isolate.
final class Task {
  Task._(c.Address address) : _owner = Handle(address, 'model', c.taskFinalizer);

  final Handle _owner;

  static Future<Task> load(TaskKind kind, String path, int threads, Quantize quantize, Fields settings) async {
    _requireTasks();
    RangeError.checkValueInInterval(threads, 0, 1 << 30, 'threads');
    final scratch = Scratch();
    final options = scratch.checked(c.optionsNew);
    try {
      c.optionsSetThreads(options, threads);
      c.optionsSetQuantize(options, quantize.index);
      return Task._(await _load(kind.index, scratch.name(path), options, toNative(settings, scratch)));
    } finally {
      c.optionsFree(options);
      scratch.free();
    }
  }

  static Future<Task> from(TaskKind kind, Module module, Map<String, TypedData> files) {
    _requireTasks();
    final owner = handleOfModule(module);
    return owner.using((scratch) async {
      final contents = toNative(files.map((name, bytes) => MapEntry(name, RawText(bytes))), scratch);
      return Task._(await _fromModule(kind.index, owner.address, contents));
    });
  }

  /// What `onPart` throws ends the call.
  Future<Object?> run(String method, Object? input, Fields settings,
          {void Function(Object? part)? onPart, Cancellation? cancellation}) =>
      _owner.using((scratch) {
        final request = (scratch.name(method), toNative(input, scratch), toNative(settings, scratch));
        return cancellably(cancellation ?? Cancellation(), (signal) async {
          final port = ReceivePort();
          final call = _run(_owner.address, request, port.sendPort, signal).then(scratch.own);
          // The last message is null. This one is for a worker that could not start.
          final ended = call.then<void>((_) {}, onError: (Object _) => port.sendPort.send(null));
          try {
            await for (final part in port.takeWhile((part) => part != null)) {
              onPart?.call(part);
            }
          } catch (_) {
            c.cancel(signal);
            await ended;
            rethrow;
          }
          return fromNative(await call, scratch);
        });
      });

  Future<Task> newSession() => _owner.using((_) async => Task._(await _newSession(_owner.address)));

  void dispose() {
    if (!_owner.isDisposed) c.taskClose(_owner.address);
    _owner.dispose();
  }
}

/// What `call` gives its callback. It starts when the stream is listened to, and ends when that is cancelled.
Stream<T> streamed<T>(Future<void> Function(void Function(T part) onPart, Cancellation cancellation) call) {
  final cancellation = Cancellation();
  final parts = StreamController<T>(onCancel: cancellation.cancel);
  parts.onListen = () => call(parts.add, cancellation).onError<Object>(parts.addError).whenComplete(parts.close);
  return parts.stream;
}

void _requireTasks() {
  if (c.hasTasks) return;
  throw const PenlightException(
      ErrorCode.unsupported,
      'this Penlight was built without text generation, speech recognition and embeddings\n'
      '  hint: build it with PENLIGHT_BUILD_TASKS=ON, or in Gradle with penlightTasks=true');
}

// Each of these is a function of its own, so that the closure that goes to the other isolate holds only its arguments.

Future<c.Address> _load(int kind, c.Text path, c.Address options, c.Address settings) =>
    elsewhere((error) => c.taskLoad(kind, path, options, settings, error));

Future<c.Address> _fromModule(int kind, c.Address module, c.Address files) =>
    elsewhere((error) => c.taskFromModule(kind, module, files, nullptr, error));

Future<c.Address> _newSession(c.Address task) => elsewhere((error) => c.taskNewSession(task, error));

Future<c.Address> _run(c.Address task, (c.Text, c.Address, c.Address) request, SendPort parts, c.Address signal) =>
    elsewhere((error) {
      final listener = NativeCallable<c.Listener>.isolateLocal(
          (c.Address _, c.Address part) => parts.send(Scratch.use((scratch) => fromNative(part, scratch))));
      final (method, input, settings) = request;
      final result = c.taskRun(task, method, input, settings, listener.nativeFunction, nullptr, signal, error);
      listener.close();
      parts.send(null);
      return result;
    });
