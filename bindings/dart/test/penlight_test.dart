// Run from the repository's root, by bindings/dart/make. It needs no package but the SDK. The expected numbers are
// PyTorch's, from tests/fixtures/api/bindings.calls, noise.calls and training_mode.calls.
import 'dart:async';
import 'dart:convert';
import 'dart:io';
import 'dart:isolate';
import 'dart:typed_data';

import 'package:penlight/penlight.dart';

import 'expectations.dart';

const fixtures = 'tests/fixtures';
const values = <double>[1, 2, 3, 4, 0, -4];
const scores = [0.531209409, 0.46879065, 0.999447167, 0.000552778598];

Tensor input() => Tensor.fromList(Float32List.fromList(values), [2, 3]);

void expectClose(Object? tensor, List<double> expected) {
  final got = (tensor as Tensor).asFloat32List();
  expect(got.length, expected.length);
  for (final (index, value) in got.indexed) {
    if (!((value - expected[index]).abs() < 1e-6)) expect(got, expected);
  }
}

Future<void> givesPyTorchsResults(Module module) async {
  expectClose(await module.forward([input()]), scores);
  final result = await module.call('nested', [
    {'x': input()},
    [
      7,
      [1.5, -2.0]
    ],
    'café',
    null
  ]) as List<Object?>;
  expect(result, '[{logits: [float32[2,2]], best: [int64[2]]}, [8, [3.0, -4.0]], café!, true, null]');
  expectClose(((result[0] as Map<Object?, Object?>)['logits'] as List<Object?>)[0], [0.875, 0.75, 2, -5.5]);

  final noise = await Module.loadBytes(File('$fixtures/api/noise.pt').readAsBytesSync(), threads: 1);
  await noise.seed(42);
  expectClose(await noise.forward([3]), [0.882269263, 0.915003955, 0.38286376]);
}

Future<void> tensorsShareAndConvert(Module module) async {
  final frame = Tensor.zeros(DType.float32, [2, 3]);
  final pixels = frame.asFloat32List()..setAll(0, values);
  expectClose(await module.forward([frame]), scores);
  await module.call('double_in_place', [frame]);
  expect(pixels.last, -8.0);

  for (final dtype in [DType.float16, DType.bfloat16, DType.int64, DType.complex64]) {
    final echoed = await module.call('echo', [input().to(dtype)]) as Tensor;
    expect(echoed.dtype, dtype);
    expectClose(echoed.to(DType.float32), values);
  }
  expect(
      (await module.call('echo', [
        Tensor.fromList(Uint8List.fromList([1, 0]), [2], dtype: DType.bool)
      ]) as Tensor)
          .asUint8List(),
      [1, 0]);
  expectClose(
      await module.call('echo', [
        Tensor.zeros(DType.float32, [0, 2])
      ]),
      []);
  final quantized = await module.call('quantize', [input()]) as Tensor;
  expect(quantized.quantization, (scale: 0.5, zeroPoint: 10));
  expectClose(
      await module.call('dequantize', [
        Tensor.fromList(quantized.bytes, [6]).quantized(0.5, 10)
      ]),
      values);
}

Future<void> failuresAreExceptions(Module module) async {
  await expectFailure(ErrorCode.io, 'absent.pt', () => Module.load('absent.pt'));
  await expectFailure(ErrorCode.invalidModel, 'no known format', () => Module.load('$fixtures/api/bindings.calls'));
  await expectFailure(
      ErrorCode.invalidArgument,
      '[1,4]',
      () => module.forward([
            Tensor.zeros(DType.float32, [1, 4])
          ]));
  await expectFailure(ErrorCode.raised, 'not today', () => module.call('complain', ['not today']));
  await expectFailure(ArgumentError, 'Tensor.fromList', () => module.forward([Float32List(3)]));
  await expectFailure(ArgumentError, '28 bytes', () => Tensor.fromList(Float32List(6), [7]));
  await expectFailure(StateError, 'float32[2,3]', () => input().asInt64List());
  expectClose(await module.forward([input()]), scores);
}

Future<void> tellsWhatItHolds(Module module) async {
  expect(utf8.decode(module.info.extraFiles['labels.txt']!), 'cat\ndog\n');
  final scale = module.info.methods['forward']!.parameters[1];
  expect([scale.name, scale.type, scale.defaultValue, scale.shape], '[scale, float, 1.0, null]');
  final program =
      await Module.load('$fixtures/executorch/external.pte', dataFiles: ['$fixtures/executorch/external.ptd']);
  final image = program.info.methods['forward']!.parameters[0];
  expect([
    image.dtype,
    image.shape
  ], [
    DType.float32,
    [1, 3, 4, 4]
  ]);
}

Future<void> aLongCallLeavesTheIsolateFree(Module module) async {
  final cancellation = Cancellation();
  // Timers fire only if the call is elsewhere.
  Timer(const Duration(milliseconds: 20), module.dispose);
  Timer(const Duration(milliseconds: 40), cancellation.cancel);
  await expectFailure(
      ErrorCode.cancelled, 'cancelled', () => module.call('spin', [1 << 62], cancellation: cancellation));
}

Future<void> limitsReachTheRuntime(Module _) async {
  final module = await Module.load('$fixtures/api/bindings.pt', limits: {'milliseconds': 1000}, verifyChecksums: false);
  await expectFailure(ErrorCode.cancelled, 'raise the limit milliseconds', () => module.call('spin', [1 << 62]));
  await module.releaseMemory();
  expectClose(await module.forward([input()]), scores);
  module.dispose();
}

Future<void> evalSwitchesTheMode(Module _) async {
  final module = await Module.load('$fixtures/api/training_mode.pt', eval: true);
  expectClose(await module.forward([input()]), [-0.572064281, -0.664647043, -0.748737097, -0.266277999]);
  module.dispose();
}

Future<void> inAnotherIsolate() => Isolate.run(() async {
      expectClose(await (await Module.load('$fixtures/api/bindings.pt')).forward([input()]), scores);
    });

Future<void> callsOverlap(Module module) async {
  for (final result in await Future.wait([
    for (var i = 0; i < 20; i++) module.forward([input()])
  ])) {
    expectClose(result, scores);
  }
  await inAnotherIsolate();
}

Future<void> disposingIsSafe(Module module) async {
  final tensor = input();
  final view = tensor.asFloat32List();
  final pending = module.forward([tensor]);
  for (var i = 0; i < 2; i++) {
    tensor.dispose();
    module.dispose();
  }
  expectClose(await pending, scores);
  expect(view, values);
  await expectFailure(StateError, 'disposed', tensor.asFloat32List);
  await expectFailure(ErrorCode.closed, 'disposed', () => module.forward([input()]));
}

Future<void> runsOnVulkan(Module onCpu) async {
  const network = 'examples/fashion/model.pt';
  final picture = Tensor.zeros(DType.float32, [1, 1, 28, 28]);
  final exact = await Module.load(network, device: Device.vulkan);
  expect(await exact.checkDevice([picture], tolerance: 2e-5), null);
  final status = await exact.deviceStatus();
  expect([status.device, status.submits > 0, (await onCpu.deviceStatus()).device], [Device.vulkan, true, Device.cpu]);

  final cache = await exact.pipelineCache();
  expect([cache.isEmpty, (await onCpu.pipelineCache()).isEmpty], [false, true]);
  final rounded = await Module.load(network, device: Device.vulkan, float16Weights: true, pipelineCache: cache);
  expect((await rounded.checkDevice([picture], tolerance: 2e-5))!.error > 2e-5, true);
  final halved = await Module.load(network, device: Device.vulkan, float16Arithmetic: true);
  expect((await halved.checkDevice([picture], tolerance: 2e-5))!.error > 2e-5, true);
  exact.dispose();
  rounded.dispose();
  halved.dispose();
}

/// The numbers are PyTorch's, for SGD on the mean square of the scores.
Future<void> trains(Module module) async {
  final trainer = await Trainer.create(module, loss: Loss.meanSquaredError, learningRate: 0.5);
  final zeros = Tensor.zeros(DType.float32, [2, 2]);
  final folder = Directory.systemTemp.createTempSync();
  final path = '${folder.path}/saved.safetensors';
  await trainer.saveCheckpoint(path, {'epoch': '2'});
  expect((await trainer.inputGradients([input()], zeros))[0].asFloat32List()[0].toStringAsFixed(5), 0.01166);
  await trainer.backward([input()], zeros);
  await trainer.clearGradients();
  expect(await trainer.gradient('layer.bias'), null);
  expect((await trainer.backward([input()], zeros)).toStringAsFixed(5), 0.37521);
  expectClose(await trainer.gradient('layer.bias'), [0.0080479, -0.0080479]);
  await trainer.update();
  expect(await trainer.evaluate([input()], zeros), await trainer.step([input()], zeros));
  expectClose(await trainer.weight('layer.bias'), [0.4955207, -0.4955207]);

  await trainer.setLearningRate(2);
  expect([(await trainer.status()).updates, (await trainer.status()).learningRate], [2, 2.0]);
  expect(await trainer.loadCheckpoint(path), {'epoch': '2'});
  await trainer.saveWeights(path);
  await trainer.setWeight('layer.bias', Tensor.zeros(DType.float32, [2]));
  expectClose(await trainer.weight('layer.bias'), [0, 0]);
  await trainer.loadWeights(path);
  expectClose(await module.forward([input()]), scores);
  await trainer.setTraining('', true);
  await trainer.setTrainable('layer.weight', false);
  expect([for (final weight in (await trainer.weights()).values) weight.isTrainable], [false, true]);
  await expectFailure(ErrorCode.invalidArgument, 'needs a target', () => trainer.step([input()]));
  trainer.dispose();
  await expectFailure(ErrorCode.closed, 'trainer', trainer.update);
  folder.deleteSync(recursive: true);
}

Future<void> sessionsHaveTheirOwnState(Module module) async {
  expect(await module.call('count', []), 1);
  final fresh = await module.newSession();
  final fork = await module.fork();
  await module.reset();
  expect(await module.call('count', []), 1);
  module.dispose();
  expect([await fresh.call('count', []), await fork.call('count', [])], [1, 2]);
}

Future<void> main() async {
  final tests = [
    givesPyTorchsResults,
    tensorsShareAndConvert,
    failuresAreExceptions,
    tellsWhatItHolds,
    aLongCallLeavesTheIsolateFree,
    limitsReachTheRuntime,
    evalSwitchesTheMode,
    callsOverlap,
    sessionsHaveTheirOwnState,
    runsOnVulkan,
    trains,
    disposingIsSafe
  ];
  for (final test in tests) {
    await test(await Module.load('$fixtures/api/bindings.pt'));
  }
  stdout.writeln('${tests.length} tests passed');
}
