/// In the order of the C interface's codes. Later releases may add some.
enum ErrorCode {
  io,
  invalidModel,
  unsupported,
  invalidArgument,
  raised,
  outOfMemory,
  internal,
  cancelled,
  closed,
  device
}

/// The message has the cause, where in the model it happened, and what to do about it.
final class PenlightException implements Exception {
  const PenlightException(this.code, this.message);

  final ErrorCode code;
  final String message;

  @override
  String toString() => 'PenlightException: $message';
}
