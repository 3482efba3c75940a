typedef _Fields = Map<Object?, Object?>;

enum Device {
  cpu,

  /// It is an error if there is none, or if it fails.
  vulkan,

  /// A GPU once it has proved right and faster, and otherwise the CPU.
  auto,
}

/// Which device a module is on now, and what it has done there since it was loaded.
final class DeviceStatus {
  DeviceStatus._(_Fields fields)
      : device = Device.values.byName(fields['device'] as String),
        name = fields['name'] as String,
        reason = fields['reason'] as String,
        submits = fields['submits'] as int,
        cpuFallbackNodes = fields['cpu_fallback_nodes'] as int;

  /// Never [Device.auto].
  final Device device;

  /// Of the GPU.
  final String name;

  /// Why [Device.auto] is on the CPU.
  final String reason;
  final int submits;

  /// Primitives that ran on the CPU between the GPU's.
  final int cpuFallbackNodes;
}

/// The first primitive whose result on the GPU is not the CPU's.
final class DeviceMismatch {
  DeviceMismatch._(_Fields fields)
      : layer = fields['layer'] as String,
        op = fields['op'] as String,
        primitive = fields['primitive'] as String,
        error = fields['error'] as double;

  final String layer;

  /// Such as "aten::conv2d".
  final String op;
  final String primitive;

  /// The largest difference, over the largest magnitude of the CPU's result.
  final double error;

  @override
  String toString() => "$primitive of $op in '$layer' differs by $error";
}

DeviceStatus readStatus(Object? fields) => DeviceStatus._(fields as _Fields);

DeviceMismatch? readMismatch(Object? fields) => fields == null ? null : DeviceMismatch._(fields as _Fields);
