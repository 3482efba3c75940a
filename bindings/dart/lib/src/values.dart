// Between Dart's values and the C interface's.
import 'dart:convert';
import 'dart:ffi';
import 'dart:typed_data';

import 'c.dart' as c;
import 'exception.dart';
import 'scratch.dart';
import 'tensor.dart';

enum _Kind { none, bool, int, float, complex, string, tensor, list, tuple, dict }

const _maxDepth = 100;

/// A string that need not be UTF-8.
final class RawText {
  const RawText(this.bytes);

  final TypedData bytes;
}

/// The handle belongs to `scratch`.
c.Address toNative(Object? value, Scratch scratch, [int depth = 0]) {
  if (depth > _maxDepth) throw ArgumentError('an argument holds itself, or nests more than $_maxDepth deep');
  c.Slot all(Iterable<Object?> items) => scratch.array([for (final item in items) toNative(item, scratch, depth + 1)]);
  c.Address text(Uint8List bytes, c.Slot error) => c.newString(scratch.bytes(bytes), bytes.length, error);

  return scratch.own(scratch.checked((error) => switch (value) {
        null => c.newNone(error),
        bool() => c.newBool(value, error),
        int() => c.newInt(value, error),
        double() => c.newFloat(value, error),
        String() => text(utf8.encode(value), error),
        RawText() => text(Uint8List.sublistView(value.bytes), error),
        Tensor() => c.valueShare(handleOf(value), error),
        TypedData() =>
          throw ArgumentError('a ${value.runtimeType} has no shape; pass Tensor.fromList of it, or its toList()'),
        List<Object?>() => c.newList(all(value), value.length, error),
        Map<Object?, Object?>() => c.newDict(all(value.keys), all(value.values), value.length, error),
        _ => throw ArgumentError("a model can't take a ${value.runtimeType}"),
      }));
}

/// With `keepBytes`, strings other than keys stay Uint8Lists.
Object? fromNative(c.Address value, Scratch scratch, {bool keepBytes = false}) {
  Object? item(int index) => fromNative(c.valueItem(value, index, nullptr), scratch, keepBytes: keepBytes);
  Pointer<T> read<T extends NativeType>(bool Function(c.Address, Pointer<T>, c.Slot) getter) {
    final result = scratch.allocate<T>();
    getter(value, result, nullptr);
    return result;
  }

  switch (_Kind.values[c.valueKind(value)]) {
    case _Kind.none:
      return null;
    case _Kind.bool:
      return read(c.toBool).value;
    case _Kind.int:
      return read(c.toInt).value;
    case _Kind.float:
      return read(c.toFloat).value;
    case _Kind.complex:
      throw const PenlightException(
          ErrorCode.unsupported, 'the result holds a complex number, which Dart has no type for; return a tensor');
    case _Kind.string:
      final size = scratch.allocate<Size>();
      final bytes = c.toText(value, size, nullptr).asTypedList(size.value);
      return keepBytes ? Uint8List.fromList(bytes) : decode(bytes);
    case _Kind.tensor:
      return adoptTensor(scratch.checked((error) => c.valueShare(value, error)));
    case _Kind.list || _Kind.tuple:
      return List<Object?>.generate(c.valueCount(value), item);
    case _Kind.dict:
      return <Object?, Object?>{
        for (var i = 0; i < c.valueCount(value); i++) fromNative(c.valueKey(value, i, nullptr), scratch): item(i)
      };
  }
}
