import 'dart:typed_data';

import 'c.dart' as c;
import 'cancellation.dart';
import 'device.dart';
import 'exception.dart';
import 'handle.dart';
import 'info.dart';
import 'scratch.dart';
import 'tensor.dart';
import 'values.dart';

/// What the weights of linear layers and embeddings become as a model loads. It changes the results a little.
enum Quantize { none, float16, int8, int4 }

/// A loaded model. Loads and calls run in another isolate, so they never block the UI; any number may run at once.
///
/// Arguments and results are null, bool, int, double, String, Tensor, List (for a tuple too) and Map. A failure is a
/// [PenlightException], after which the module is still usable.
final class Module {
  Module._(c.Address address)
      : _owner = Handle(address, 'module', c.moduleFinalizer),
        info = Scratch.use((scratch) {
          final fields = scratch.own(scratch.checked((error) => c.moduleInfo(address, error)));
          return readInfo(fromNative(fields, scratch, keepBytes: true));
        });

  final ModelInfo info;
  final Handle _owner;

  c.Address get _handle => _owner.address;

  /// Reads a .pt, .ptl, .pt2 or .pte file, whatever its name. With `mapFiles` the module uses the file itself, and not a
  /// private copy, so the file must not change while the module is open.
  ///
  /// With 0 `threads`, a call may use every core. `dataFiles` are the .ptd files of an ExecuTorch program. On a GPU,
  /// `float16Weights` halves the weights' memory, and `pipelineCache` is what [Module.pipelineCache] gave in an earlier
  /// run. `float16Arithmetic` multiplies 16-bit floats where the hardware can, which is faster and keeps 2 or 3 digits.
  /// `limits` bound what the model may ask of the app, as in `{'memory_bytes': 1 << 30, 'milliseconds': 2000}`.
  static Future<Module> load(String path,
          {int threads = 0,
          Device device = Device.cpu,
          List<String> dataFiles = const [],
          bool float16Weights = false,
          bool float16Arithmetic = false,
          Uint8List? pipelineCache,
          Map<String, int> limits = const {},
          bool verifyChecksums = true,
          bool eval = false,
          Quantize quantize = Quantize.none,
          bool mapFiles = false}) =>
      _load(threads, device, dataFiles, float16Weights, float16Arithmetic, pipelineCache, limits, verifyChecksums, eval,
          quantize, (scratch, options) {
        c.optionsSetMapFiles(options, mapFiles);
        return _loadFile(scratch.name(path), options);
      });

  /// For an asset: `Module.loadBytes(await rootBundle.load('assets/model.pt'))`. The bytes are copied.
  static Future<Module> loadBytes(TypedData bytes,
          {int threads = 0,
          Device device = Device.cpu,
          List<String> dataFiles = const [],
          bool float16Weights = false,
          bool float16Arithmetic = false,
          Uint8List? pipelineCache,
          Map<String, int> limits = const {},
          bool verifyChecksums = true,
          bool eval = false,
          Quantize quantize = Quantize.none}) =>
      _load(
          threads,
          device,
          dataFiles,
          float16Weights,
          float16Arithmetic,
          pipelineCache,
          limits,
          verifyChecksums,
          eval,
          quantize,
          (scratch, options) => _loadMemory(scratch.bytes(Uint8List.sublistView(bytes)), bytes.lengthInBytes, options));

  static Future<Module> _load(
      int threads,
      Device device,
      List<String> dataFiles,
      bool float16Weights,
      bool float16Arithmetic,
      Uint8List? pipelineCache,
      Map<String, int> limits,
      bool verifyChecksums,
      bool eval,
      Quantize quantize,
      Future<c.Address> Function(Scratch, c.Address options) load) async {
    RangeError.checkValueInInterval(threads, 0, 1 << 30, 'threads');
    final scratch = Scratch();
    final options = scratch.checked(c.optionsNew);
    try {
      c.optionsSetThreads(options, threads);
      c.optionsSetDevice(options, device.index);
      c.optionsSetFloat16Weights(options, float16Weights);
      c.optionsSetFloat16Arithmetic(options, float16Arithmetic);
      if (pipelineCache != null) {
        scratch.checked(
            (error) => c.optionsSetPipelineCache(options, scratch.bytes(pipelineCache), pipelineCache.length, error));
      }
      for (final path in dataFiles) {
        scratch.checked((error) => c.optionsAddDataFile(options, scratch.name(path), error));
      }
      for (final limit in limits.entries) {
        scratch.checked((error) => c.optionsSetLimit(options, scratch.name(limit.key), limit.value, error));
      }
      c.optionsSetVerifyChecksums(options, verifyChecksums);
      c.optionsSetEval(options, eval);
      c.optionsSetQuantize(options, quantize.index);
      return Module._(await load(scratch, options));
    } finally {
      c.optionsFree(options);
      scratch.free();
    }
  }

  Future<Object?> forward(List<Object?> arguments, {Cancellation? cancellation}) =>
      call('forward', arguments, cancellation: cancellation);

  /// Trailing arguments that have defaults may be left out.
  Future<Object?> call(String method, List<Object?> arguments, {Cancellation? cancellation}) =>
      _owner.using((scratch) async {
        final handles = scratch.array([for (final argument in arguments) toNative(argument, scratch)]);
        final result = await cancellably(cancellation ?? Cancellation(),
            (signal) => _call(_handle, scratch.name(method), handles, arguments.length, signal));
        return fromNative(scratch.own(result), scratch);
      });

  Future<DeviceStatus> deviceStatus() =>
      _owner.using((scratch) async => readStatus(fromNative(scratch.own(await _deviceStatus(_handle)), scratch)));

  /// Makes the call on the CPU, and computes everything on the GPU as well. It gives null if they agree.
  Future<DeviceMismatch?> checkDevice(List<Object?> arguments, {String method = 'forward', double tolerance = 1e-3}) =>
      _owner.using((scratch) async {
        final handles = scratch.array([for (final argument in arguments) toNative(argument, scratch)]);
        final found = await _checkDevice(_handle, scratch.name(method), handles, arguments.length, tolerance);
        return readMismatch(fromNative(scratch.own(found), scratch));
      });

  /// The shaders that the driver has compiled so far, for the app to store. It is empty on the CPU.
  Future<Uint8List> pipelineCache() => _owner
      .using((scratch) async => (fromNative(scratch.own(await _pipelineCache(_handle)), scratch) as Tensor).bytes);

  /// A further session of this model, with the state that the file has, as for a second stream or chat. It shares the
  /// weights and runs at the same time as the others. Dispose of each on its own.
  Future<Module> newSession() => _owner.using((_) async => Module._(await _newSession(_handle)));

  /// The same with a copy of this session's state and random numbers, as they are now.
  Future<Module> fork() => _owner.using((_) async => Module._(await _fork(_handle)));

  /// Gives this session the file's state again.
  Future<void> reset() => _owner.using((_) => _reset(_handle));

  /// Restarts the model's random numbers, as `torch.manual_seed` does.
  Future<void> seed(int seed) => _owner.using((_) => _seed(_handle, seed));

  /// Frees the CPU's plans, packed weights and working memory. The next call makes them again.
  Future<void> releaseMemory() => _owner.using((_) => _releaseMemory(_handle));

  bool get isDisposed => _owner.isDisposed;

  /// Frees the model once the calls in progress have ended. Later calls fail with [ErrorCode.closed].
  void dispose() => _owner.dispose();
}

Handle handleOfModule(Module module) => module._owner;

// Each of these is a function of its own, so that the closure that goes to the other isolate holds only its arguments.

Future<c.Address> _loadFile(c.Text path, c.Address options) => elsewhere((error) => c.load(path, options, error));

Future<c.Address> _loadMemory(c.Text bytes, int size, c.Address options) =>
    elsewhere((error) => c.loadBytes(bytes, size, options, error));

Future<c.Address> _call(c.Address module, c.Text method, c.Slot arguments, int count, c.Address signal) =>
    elsewhere((error) => c.call(module, method, arguments, count, signal, error));

Future<c.Address> _deviceStatus(c.Address module) => elsewhere((error) => c.moduleDeviceStatus(module, error));

Future<c.Address> _checkDevice(c.Address module, c.Text method, c.Slot arguments, int count, double tolerance) =>
    elsewhere((error) => c.moduleCheckDevice(module, method, arguments, count, tolerance, error));

Future<c.Address> _pipelineCache(c.Address module) => elsewhere((error) => c.modulePipelineCache(module, error));

Future<c.Address> _newSession(c.Address module) => elsewhere((error) => c.moduleNewSession(module, error));

Future<c.Address> _fork(c.Address module) => elsewhere((error) => c.moduleFork(module, error));

Future<void> _reset(c.Address module) => elsewhere((error) => c.moduleReset(module, error));

Future<void> _releaseMemory(c.Address module) => elsewhere((error) => c.moduleReleaseMemory(module, error));

Future<void> _seed(c.Address module, int seed) => elsewhere((error) => c.moduleSeed(module, seed, error));
