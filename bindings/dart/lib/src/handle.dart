import 'dart:ffi';
import 'dart:isolate';

import 'c.dart' as c;
import 'exception.dart';
import 'scratch.dart';

/// An object of the C interface that calls in other isolates use. It is freed when it has been disposed of and its last
/// call has ended, or else when it is collected.
final class Handle implements Finalizable {
  Handle(this.address, this._kind, this._free) : _finalizer = _finalizers[_kind] ??= NativeFinalizer(_free) {
    _finalizer.attach(this, address, detach: this);
  }

  static final _finalizers = <String, NativeFinalizer>{};

  final c.Address address;
  final String _kind;
  final Pointer<NativeFinalizerFunction> _free;
  final NativeFinalizer _finalizer;
  var _calls = 0;
  var _isDisposed = false;

  bool get isDisposed => _isDisposed;

  void dispose() {
    if (_isDisposed) return;
    _isDisposed = true;
    _finalizer.detach(this);
    if (_calls == 0) _freeNow();
  }

  Future<T> using<T>(Future<T> Function(Scratch) body) async {
    if (_isDisposed) throw PenlightException(ErrorCode.closed, 'the $_kind was disposed of');
    // If this isolate ends meanwhile, as in a hot restart, the object must leak rather than be freed under the call.
    if (_calls++ == 0) _finalizer.detach(this);
    final scratch = Scratch();
    try {
      return await body(scratch);
    } finally {
      scratch.free();
      if (--_calls == 0) _isDisposed ? _freeNow() : _finalizer.attach(this, address, detach: this);
    }
  }

  void _freeNow() => _free.asFunction<void Function(c.Address)>()(address);
}

/// Calls a function of the C interface in another isolate. The closure must hold nothing but its arguments, so make it
/// in a function of its own.
Future<T> elsewhere<T>(T Function(c.Slot error) function) =>
    Isolate.run(() => Scratch.use((scratch) => scratch.checked(function)));
