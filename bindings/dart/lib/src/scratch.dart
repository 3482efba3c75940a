import 'dart:convert';
import 'dart:ffi';

import 'c.dart' as c;
import 'exception.dart';

/// Native memory and values that are freed together.
final class Scratch {
  final _blocks = <c.Address>[];
  final _values = <c.Address>[];

  static T use<T>(T Function(Scratch scratch) body) {
    final scratch = Scratch();
    try {
      return body(scratch);
    } finally {
      scratch.free();
    }
  }

  /// Zeros. The default is room for any one number or pointer.
  Pointer<T> allocate<T extends NativeType>([int bytes = 8]) {
    final block = c.calloc(bytes + 1, 1);
    if (block == nullptr) throw const OutOfMemoryError();
    _blocks.add(block);
    return block.cast();
  }

  /// With a zero after them.
  c.Text bytes(List<int> bytes) => allocate<Uint8>(bytes.length)..asTypedList(bytes.length).setAll(0, bytes);

  /// A path, or a method's name.
  c.Text name(String name) {
    if (name.contains('\x00')) throw ArgumentError.value(name, 'name', 'has a null character');
    return bytes(utf8.encode(name));
  }

  c.Slot array(List<c.Address> handles) {
    final array = allocate<c.Address>(handles.length * sizeOf<c.Address>());
    for (final (index, handle) in handles.indexed) {
      array[index] = handle;
    }
    return array;
  }

  c.Address own(c.Address value) {
    _values.add(value);
    return value;
  }

  /// Calls a function of the C interface that can fail, and throws its error.
  T checked<T>(T Function(c.Slot error) function) {
    final slot = allocate<c.Address>();
    final result = function(slot);
    if (slot.value == nullptr) return result;
    final message = c.errorMessage(slot.value);
    var length = 0;
    while (message[length] != 0) {
      length++;
    }
    final failure =
        PenlightException(ErrorCode.values[c.errorCode(slot.value) - 1], decode(message.asTypedList(length)));
    c.errorFree(slot.value);
    throw failure;
  }

  void free() {
    _values.forEach(c.valueFree);
    _blocks.forEach(c.free);
  }
}

String decode(List<int> text) => utf8.decode(text, allowMalformed: true);
