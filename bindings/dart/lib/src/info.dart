import 'dart:typed_data';

import 'scratch.dart';
import 'tensor.dart';

typedef _Fields = Map<Object?, Object?>;

String _text(Object? bytes) => decode(bytes as Uint8List);

Iterable<_Fields> _each(Object? list) => (list as List<Object?>).cast();

/// What is known of a model before any call.
final class ModelInfo {
  ModelInfo._(_Fields fields)
      : format = _text(fields['format']),
        methods = {for (final method in _each(fields['methods'])) _text(method['name']): MethodInfo._(method)},
        extraFiles = (fields['extra_files'] as _Fields).cast(),
        warnings = [...(fields['warnings'] as List<Object?>).map(_text)];

  /// For people, such as "TorchScript, version 3".
  final String format;
  final Map<String, MethodInfo> methods;

  /// What the author saved with `_extra_files`, by name.
  final Map<String, Uint8List> extraFiles;

  /// What is likely a mistake of the author's, such as saving in training mode.
  final List<String> warnings;
}

/// Types are spelt as in Python, such as "Optional[Tensor]".
final class MethodInfo {
  MethodInfo._(_Fields fields)
      : parameters = [..._each(fields['parameters']).map(ParameterInfo._)],
        resultType = _text(fields['result_type']);

  final List<ParameterInfo> parameters;
  final String resultType;
}

final class ParameterInfo {
  ParameterInfo._(_Fields fields)
      : name = _text(fields['name']),
        type = _text(fields['type']),
        defaultValue = switch (_text(fields['default_value'])) { '' => null, final text => text },
        dtype = switch (fields['dtype']) { final int code => dtypeWithCode(code), _ => null },
        shape = (fields['shape'] as List<Object?>?)?.cast();

  final String name;
  final String type;

  /// As Python spells it, or null if the argument must be given.
  final String? defaultValue;

  /// These two are null if the file does not say. A size that it leaves open is -1.
  final DType? dtype;
  final List<int>? shape;
}

/// From the result of `penlight_module_info`, with its strings as bytes.
ModelInfo readInfo(Object? fields) => ModelInfo._(fields as _Fields);
