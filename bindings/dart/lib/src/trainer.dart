import 'dart:ffi';

import 'c.dart' as c;
import 'handle.dart';
import 'module.dart';
import 'scratch.dart';
import 'tensor.dart';
import 'values.dart';

typedef _Fields = Map<Object?, Object?>;

/// It compares the first tensor of the method's result with the target, and is a mean.
enum Loss {
  crossEntropy,
  negativeLogLikelihood,

  /// Of logits.
  binaryCrossEntropy,
  meanSquaredError,
  l1,
  huber,

  /// The mean of the tensor itself. With a target, their dot product.
  output,
}

enum Optimizer { sgd, adam, adamw }

/// An entry of PyTorch's `state_dict`.
final class WeightInfo {
  WeightInfo._(_Fields fields)
      : dtype = dtypeWithCode(fields['dtype'] as int),
        shape = (fields['shape'] as List<Object?>).cast(),
        isParameter = fields['is_parameter'] as bool,
        isTrainable = fields['is_trainable'] as bool;

  final DType dtype;
  final List<int> shape;

  /// Otherwise it is a buffer, such as a running mean.
  final bool isParameter;
  final bool isTrainable;
}

final class TrainerStatus {
  TrainerStatus._(_Fields fields)
      : updates = fields['updates'] as int,
        learningRate = fields['learning_rate'] as double,
        warnings = (fields['warnings'] as List<Object?>).cast();

  final int updates;
  final double learningRate;

  /// What the file keeps from being trained as in PyTorch, such as a mode that is baked in.
  final List<String> warnings;
}

// In the order of the C interface's.
enum _Pass { step, backward, evaluate, inputGradients }

/// Trains a module's weights, which the module's own calls then use. It works in another isolate, so await each call
/// before the next. It keeps the model in memory until it is disposed of too.
///
/// A `layer` is one of PyTorch's names, such as "fc.weight", or the start of some up to a dot; "" is the whole model.
final class Trainer {
  Trainer._(c.Address address) : _owner = Handle(address, 'trainer', c.trainerFinalizer);

  final Handle _owner;

  /// The options mean what they do in PyTorch. A `maxGradientValue` or `maxGradientNorm` of 0 means no clipping.
  static Future<Trainer> create(Module module,
          {String method = 'forward',
          Loss loss = Loss.crossEntropy,
          double labelSmoothing = 0,
          Optimizer optimizer = Optimizer.sgd,
          double learningRate = 1e-3,
          double? weightDecay,
          double momentum = 0,
          bool nesterov = false,
          double beta1 = 0.9,
          double beta2 = 0.999,
          double epsilon = 1e-8,
          double maxGradientValue = 0,
          double maxGradientNorm = 0}) =>
      handleOfModule(module).using((scratch) async {
        final options = {
          'method': method,
          'loss': loss.name.replaceAllMapped(RegExp('[A-Z]'), (capital) => '_${capital[0]!.toLowerCase()}'),
          'optimizer': optimizer.name,
          'label_smoothing': labelSmoothing,
          'learning_rate': learningRate,
          'weight_decay': weightDecay,
          'momentum': momentum,
          'nesterov': nesterov,
          'beta1': beta1,
          'beta2': beta2,
          'epsilon': epsilon,
          'max_gradient_value': maxGradientValue,
          'max_gradient_norm': maxGradientNorm,
        };
        final address = await _invoke(_Function.create, [handleOfModule(module).address, toNative(options, scratch)]);
        return Trainer._(address as c.Address);
      });

  Future<TrainerStatus> status() async => TrainerStatus._(await _call(_Function.status));

  Future<Map<String, WeightInfo>> weights() async => {
        for (final fields in (await _call<List<Object?>>(_Function.weights)).cast<_Fields>())
          fields['name'] as String: WeightInfo._(fields)
      };

  /// A copy.
  Future<Tensor> weight(String name) => _call(_Function.weight, (scratch) => [scratch.name(name)]);

  Future<void> setWeight(String name, Tensor value) =>
      _call(_Function.setWeight, (scratch) => [scratch.name(name), toNative(value, scratch)]);

  Future<void> setTrainable(String layer, bool isTrainable) =>
      _call(_Function.setTrainable, (scratch) => [scratch.name(layer), isTrainable]);

  /// PyTorch's train and eval modes, for dropout and running statistics.
  Future<void> setTraining(String layer, bool isTraining) =>
      _call(_Function.setTraining, (scratch) => [scratch.name(layer), isTraining]);

  Future<void> setLearningRate(double rate) => _call(_Function.setLearningRate, (_) => [rate]);

  /// [backward] and [update] in one, which is faster. Gives the loss before the update.
  Future<double> step(List<Object?> arguments, [Tensor? target]) => _run(_Pass.step, arguments, target);

  /// Adds the gradients of one batch to those of earlier ones, and gives the loss.
  Future<double> backward(List<Object?> arguments, [Tensor? target]) => _run(_Pass.backward, arguments, target);

  /// The loss alone.
  Future<double> evaluate(List<Object?> arguments, [Tensor? target]) => _run(_Pass.evaluate, arguments, target);

  /// The gradient of the loss for each floating-point tensor in the arguments, depth first.
  Future<List<Tensor>> inputGradients(List<Object?> arguments, [Tensor? target]) async =>
      (await _run<List<Object?>>(_Pass.inputGradients, arguments, target)).cast();

  /// A copy of what [backward] has added up.
  Future<Tensor?> gradient(String name) => _call(_Function.gradient, (scratch) => [scratch.name(name)]);

  /// Moves the weights by their gradients, and clears those.
  Future<void> update() => _call(_Function.update);

  Future<void> clearGradients() => _call(_Function.clearGradients);

  /// The `state_dict`, as a safetensors file.
  Future<void> saveWeights(String path) => _call(_Function.saveWeights, (scratch) => [scratch.name(path)]);

  Future<void> loadWeights(String path) => _call(_Function.loadWeights, (scratch) => [scratch.name(path)]);

  /// The weights, with the optimiser's state, the learning rate, the random numbers and `notes`.
  Future<void> saveCheckpoint(String path, [Map<String, String> notes = const {}]) =>
      _call(_Function.saveCheckpoint, (scratch) => [scratch.name(path), toNative(notes, scratch)]);

  /// Gives the notes.
  Future<Map<String, String>> loadCheckpoint(String path) async =>
      (await _call<_Fields>(_Function.loadCheckpoint, (scratch) => [scratch.name(path)])).cast();

  /// Frees the trainer once the calls in progress have ended.
  void dispose() => _owner.dispose();

  Future<T> _run<T>(_Pass pass, List<Object?> arguments, Tensor? target) => _call(
      _Function.run,
      (scratch) => [
            pass.index,
            scratch.array([for (final argument in arguments) toNative(argument, scratch)]),
            arguments.length,
            toNative(target, scratch)
          ]);

  Future<T> _call<T>(_Function function, [List<Object?> Function(Scratch)? arguments]) => _owner.using((scratch) async {
        final result = await _invoke(function, [_owner.address, ...?arguments?.call(scratch)]);
        return (result is Pointer<Void> ? fromNative(scratch.own(result), scratch) : null) as T;
      });
}

// A function that was looked up can't go to another isolate, but its name can.
enum _Function {
  create,
  status,
  weights,
  weight,
  setWeight,
  setTrainable,
  setTraining,
  setLearningRate,
  run,
  gradient,
  update,
  clearGradients,
  saveWeights,
  loadWeights,
  saveCheckpoint,
  loadCheckpoint
}

Function _lookUp(_Function function) => switch (function) {
      _Function.create => c.trainerNew,
      _Function.status => c.trainerStatus,
      _Function.weights => c.trainerWeights,
      _Function.weight => c.trainerWeight,
      _Function.setWeight => c.trainerSetWeight,
      _Function.setTrainable => c.trainerSetTrainable,
      _Function.setTraining => c.trainerSetTraining,
      _Function.setLearningRate => c.trainerSetLearningRate,
      _Function.run => c.trainerRun,
      _Function.gradient => c.trainerGradient,
      _Function.update => c.trainerUpdate,
      _Function.clearGradients => c.trainerClearGradients,
      _Function.saveWeights => c.trainerSaveWeights,
      _Function.loadWeights => c.trainerLoadWeights,
      _Function.saveCheckpoint => c.trainerSaveCheckpoint,
      _Function.loadCheckpoint => c.trainerLoadCheckpoint,
    };

Future<Object?> _invoke(_Function function, List<Object?> arguments) =>
    elsewhere<Object?>((error) => Function.apply(_lookUp(function), [...arguments, error]));
