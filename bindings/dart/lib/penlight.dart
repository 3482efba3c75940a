/// Runs PyTorch model files (.pt, .ptl, .pt2, .pte) without libtorch.
///
/// ```dart
/// final model = await Module.load('model.pt');
/// final input = Tensor.fromList(pixels, [1, 3, 224, 224]);
/// final scores = (await model.forward([input]) as Tensor).asFloat32List();
/// ```
library;

export 'src/cancellation.dart' show Cancellation;
export 'src/device.dart' show Device, DeviceMismatch, DeviceStatus;
export 'src/exception.dart' show ErrorCode, PenlightException;
export 'src/info.dart' show MethodInfo, ModelInfo, ParameterInfo;
export 'src/module.dart' show Module, Quantize;
export 'src/tasks/embedding.dart' show TextEmbedder;
export 'src/tasks/language.dart' show Generation, GenerationOptions, LanguageModel, Message, Stop;
export 'src/tasks/speech.dart' show Segment, Sound, SpeechRecognizer, Transcript;
export 'src/tensor.dart' show DType, Tensor;
export 'src/trainer.dart' show Loss, Optimizer, Trainer, TrainerStatus, WeightInfo;
