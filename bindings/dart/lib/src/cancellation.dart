import 'c.dart' as c;
import 'scratch.dart';

/// Stops the calls that it is given to, with `ErrorCode.cancelled`.
final class Cancellation {
  // Each call has a native handle of its own, so none outlives its call.
  final _calls = <c.Address>{};
  var _isCancelled = false;

  /// It lasts: later calls that are given this object fail at once.
  void cancel() {
    _isCancelled = true;
    _calls.forEach(c.cancel);
  }
}

/// Runs `call` with a handle that `cancellation` signals.
Future<T> cancellably<T>(Cancellation cancellation, Future<T> Function(c.Address signal) call) async {
  final signal = Scratch.use((scratch) => scratch.checked(c.cancellationNew));
  cancellation._calls.add(signal);
  if (cancellation._isCancelled) c.cancel(signal);
  try {
    return await call(signal);
  } finally {
    cancellation._calls.remove(signal);
    c.cancellationFree(signal);
  }
}
