// The functions of c_api.h and tasks/c_api.h, which explain them. The symbols.c under darwin/ must name each.
import 'dart:ffi';
import 'dart:io';

typedef Address = Pointer<Void>;
typedef Slot = Pointer<Address>;
typedef Text = Pointer<Uint8>;

final _library = Platform.isIOS || Platform.isMacOS ? DynamicLibrary.process() : _bundledLibrary();

// An app has one of the two. The first is the second with the tasks.
DynamicLibrary _bundledLibrary() {
  try {
    return DynamicLibrary.open('libpenlight_tasks.so');
  } on ArgumentError {
    return DynamicLibrary.open('libpenlight.so');
  }
}

final calloc =
    DynamicLibrary.process().lookupFunction<Address Function(Size, Size), Address Function(int, int)>('calloc');
final free = DynamicLibrary.process().lookupFunction<Void Function(Address), void Function(Address)>('free');

final valueFinalizer = _library.lookup<NativeFinalizerFunction>('penlight_value_free');
final moduleFinalizer = _library.lookup<NativeFinalizerFunction>('penlight_module_free');
final trainerFinalizer = _library.lookup<NativeFinalizerFunction>('penlight_trainer_free');

final errorCode = _library.lookupFunction<Int32 Function(Address), int Function(Address)>('penlight_error_code');
final errorMessage = _library.lookupFunction<Text Function(Address), Text Function(Address)>('penlight_error_message');
final errorFree = _library.lookupFunction<Void Function(Address), void Function(Address)>('penlight_error_free');
final newNone = _library.lookupFunction<Address Function(Slot), Address Function(Slot)>('penlight_none');
final newBool = _library.lookupFunction<Address Function(Bool, Slot), Address Function(bool, Slot)>('penlight_bool');
final newInt = _library.lookupFunction<Address Function(Int64, Slot), Address Function(int, Slot)>('penlight_int');
final newFloat =
    _library.lookupFunction<Address Function(Double, Slot), Address Function(double, Slot)>('penlight_float');
final newString =
    _library.lookupFunction<Address Function(Text, Size, Slot), Address Function(Text, int, Slot)>('penlight_string');
final newList =
    _library.lookupFunction<Address Function(Slot, Size, Slot), Address Function(Slot, int, Slot)>('penlight_list');
final newDict = _library
    .lookupFunction<Address Function(Slot, Slot, Size, Slot), Address Function(Slot, Slot, int, Slot)>('penlight_dict');
final valueShare =
    _library.lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_value_share');
final valueFree = _library.lookupFunction<Void Function(Address), void Function(Address)>('penlight_value_free');
final valueKind = _library.lookupFunction<Int32 Function(Address), int Function(Address)>('penlight_value_kind');
final toBool =
    _library.lookupFunction<Bool Function(Address, Pointer<Bool>, Slot), bool Function(Address, Pointer<Bool>, Slot)>(
        'penlight_to_bool');
final toInt =
    _library.lookupFunction<Bool Function(Address, Pointer<Int64>, Slot), bool Function(Address, Pointer<Int64>, Slot)>(
        'penlight_to_int');
final toFloat = _library.lookupFunction<Bool Function(Address, Pointer<Double>, Slot),
    bool Function(Address, Pointer<Double>, Slot)>('penlight_to_float');
final toText =
    _library.lookupFunction<Text Function(Address, Pointer<Size>, Slot), Text Function(Address, Pointer<Size>, Slot)>(
        'penlight_to_string');
final valueCount = _library.lookupFunction<Size Function(Address), int Function(Address)>('penlight_value_count');
final valueItem = _library
    .lookupFunction<Address Function(Address, Size, Slot), Address Function(Address, int, Slot)>('penlight_value_item');
final valueKey = _library
    .lookupFunction<Address Function(Address, Size, Slot), Address Function(Address, int, Slot)>('penlight_value_key');
final tensorZeros = _library.lookupFunction<Address Function(Int32, Pointer<Int64>, Size, Slot),
    Address Function(int, Pointer<Int64>, int, Slot)>('penlight_tensor_zeros');
final tensorConvert =
    _library.lookupFunction<Address Function(Address, Int32, Slot), Address Function(Address, int, Slot)>(
        'penlight_tensor_convert');
final tensorQuantized = _library.lookupFunction<Address Function(Address, Double, Int64, Slot),
    Address Function(Address, double, int, Slot)>('penlight_tensor_quantized');
final tensorDtype = _library.lookupFunction<Int32 Function(Address), int Function(Address)>('penlight_tensor_dtype');
final tensorRank = _library.lookupFunction<Size Function(Address), int Function(Address)>('penlight_tensor_rank');
final tensorShape = _library
    .lookupFunction<Pointer<Int64> Function(Address), Pointer<Int64> Function(Address)>('penlight_tensor_shape');
final tensorData = _library.lookupFunction<Pointer<Uint8> Function(Address, Pointer<Size>),
    Pointer<Uint8> Function(Address, Pointer<Size>)>('penlight_tensor_data');
final tensorQuantization = _library.lookupFunction<Bool Function(Address, Pointer<Double>, Pointer<Int64>),
    bool Function(Address, Pointer<Double>, Pointer<Int64>)>('penlight_tensor_quantization');
final optionsNew = _library.lookupFunction<Address Function(Slot), Address Function(Slot)>('penlight_options_new');
final optionsFree = _library.lookupFunction<Void Function(Address), void Function(Address)>('penlight_options_free');
final optionsSetThreads =
    _library.lookupFunction<Void Function(Address, Int32), void Function(Address, int)>('penlight_options_set_threads');
final optionsSetDevice =
    _library.lookupFunction<Void Function(Address, Int32), void Function(Address, int)>('penlight_options_set_device');
final optionsSetFloat16Arithmetic = _library.lookupFunction<Void Function(Address, Bool), void Function(Address, bool)>(
    'penlight_options_set_float16_arithmetic');
final optionsSetFloat16Weights = _library
    .lookupFunction<Void Function(Address, Bool), void Function(Address, bool)>('penlight_options_set_float16_weights');
final optionsSetPipelineCache =
    _library.lookupFunction<Bool Function(Address, Text, Size, Slot), bool Function(Address, Text, int, Slot)>(
        'penlight_options_set_pipeline_cache');
final optionsAddDataFile =
    _library.lookupFunction<Bool Function(Address, Text, Slot), bool Function(Address, Text, Slot)>(
        'penlight_options_add_data_file');
final optionsSetLimit =
    _library.lookupFunction<Bool Function(Address, Text, Int64, Slot), bool Function(Address, Text, int, Slot)>(
        'penlight_options_set_limit');
final optionsSetVerifyChecksums = _library.lookupFunction<Void Function(Address, Bool), void Function(Address, bool)>(
    'penlight_options_set_verify_checksums');
final optionsSetMapFiles = _library
    .lookupFunction<Void Function(Address, Bool), void Function(Address, bool)>('penlight_options_set_map_files');
final optionsSetQuantize = _library
    .lookupFunction<Void Function(Address, Int32), void Function(Address, int)>('penlight_options_set_quantize');
final optionsSetEval =
    _library.lookupFunction<Void Function(Address, Bool), void Function(Address, bool)>('penlight_options_set_eval');
final moduleNewSession = _library
    .lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_module_new_session');
final moduleFork =
    _library.lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_module_fork');
final moduleReset =
    _library.lookupFunction<Bool Function(Address, Slot), bool Function(Address, Slot)>('penlight_module_reset');
final moduleReleaseMemory = _library
    .lookupFunction<Bool Function(Address, Slot), bool Function(Address, Slot)>('penlight_module_release_memory');
final cancellationNew =
    _library.lookupFunction<Address Function(Slot), Address Function(Slot)>('penlight_cancellation_new');
final cancel = _library.lookupFunction<Void Function(Address), void Function(Address)>('penlight_cancel');
final cancellationFree =
    _library.lookupFunction<Void Function(Address), void Function(Address)>('penlight_cancellation_free');
final load = _library
    .lookupFunction<Address Function(Text, Address, Slot), Address Function(Text, Address, Slot)>('penlight_load');
final loadBytes =
    _library.lookupFunction<Address Function(Text, Size, Address, Slot), Address Function(Text, int, Address, Slot)>(
        'penlight_load_bytes');
final call = _library.lookupFunction<Address Function(Address, Text, Slot, Size, Address, Slot),
    Address Function(Address, Text, Slot, int, Address, Slot)>('penlight_call');
final moduleInfo =
    _library.lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_module_info');
final moduleDeviceStatus = _library
    .lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_module_device_status');
final moduleCheckDevice = _library.lookupFunction<Address Function(Address, Text, Slot, Size, Double, Slot),
    Address Function(Address, Text, Slot, int, double, Slot)>('penlight_module_check_device');
final modulePipelineCache = _library
    .lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_module_pipeline_cache');
final moduleSeed = _library
    .lookupFunction<Bool Function(Address, Uint64, Slot), bool Function(Address, int, Slot)>('penlight_module_seed');
final trainerNew =
    _library.lookupFunction<Address Function(Address, Address, Slot), Address Function(Address, Address, Slot)>(
        'penlight_trainer_new');
final trainerStatus = _library
    .lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_trainer_status');
final trainerWeights = _library
    .lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_trainer_weights');
final trainerWeight =
    _library.lookupFunction<Address Function(Address, Text, Slot), Address Function(Address, Text, Slot)>(
        'penlight_trainer_weight');
final trainerSetWeight =
    _library.lookupFunction<Bool Function(Address, Text, Address, Slot), bool Function(Address, Text, Address, Slot)>(
        'penlight_trainer_set_weight');
final trainerSetTrainable =
    _library.lookupFunction<Bool Function(Address, Text, Bool, Slot), bool Function(Address, Text, bool, Slot)>(
        'penlight_trainer_set_trainable');
final trainerSetTraining =
    _library.lookupFunction<Bool Function(Address, Text, Bool, Slot), bool Function(Address, Text, bool, Slot)>(
        'penlight_trainer_set_training');
final trainerSetLearningRate =
    _library.lookupFunction<Bool Function(Address, Double, Slot), bool Function(Address, double, Slot)>(
        'penlight_trainer_set_learning_rate');
final trainerRun = _library.lookupFunction<Address Function(Address, Int32, Slot, Size, Address, Slot),
    Address Function(Address, int, Slot, int, Address, Slot)>('penlight_trainer_run');
final trainerGradient =
    _library.lookupFunction<Address Function(Address, Text, Slot), Address Function(Address, Text, Slot)>(
        'penlight_trainer_gradient');
final trainerUpdate =
    _library.lookupFunction<Bool Function(Address, Slot), bool Function(Address, Slot)>('penlight_trainer_update');
final trainerClearGradients = _library
    .lookupFunction<Bool Function(Address, Slot), bool Function(Address, Slot)>('penlight_trainer_clear_gradients');
final trainerSaveWeights =
    _library.lookupFunction<Bool Function(Address, Text, Slot), bool Function(Address, Text, Slot)>(
        'penlight_trainer_save_weights');
final trainerLoadWeights =
    _library.lookupFunction<Bool Function(Address, Text, Slot), bool Function(Address, Text, Slot)>(
        'penlight_trainer_load_weights');
final trainerSaveCheckpoint =
    _library.lookupFunction<Bool Function(Address, Text, Address, Slot), bool Function(Address, Text, Address, Slot)>(
        'penlight_trainer_save_checkpoint');
final trainerLoadCheckpoint =
    _library.lookupFunction<Address Function(Address, Text, Slot), Address Function(Address, Text, Slot)>(
        'penlight_trainer_load_checkpoint');

typedef Listener = Void Function(Address context, Address part);

final hasTasks = _library.providesSymbol('penlight_task_load');
final taskFinalizer = _library.lookup<NativeFinalizerFunction>('penlight_task_free');
final taskLoad = _library.lookupFunction<Address Function(Int32, Text, Address, Address, Slot),
    Address Function(int, Text, Address, Address, Slot)>('penlight_task_load');
final taskFromModule = _library.lookupFunction<Address Function(Int32, Address, Address, Address, Slot),
    Address Function(int, Address, Address, Address, Slot)>('penlight_task_from_module');
final taskNewSession = _library
    .lookupFunction<Address Function(Address, Slot), Address Function(Address, Slot)>('penlight_task_new_session');
final taskRun = _library.lookupFunction<
    Address Function(Address, Text, Address, Address, Pointer<NativeFunction<Listener>>, Address, Address, Slot),
    Address Function(Address, Text, Address, Address, Pointer<NativeFunction<Listener>>, Address, Address,
        Slot)>('penlight_task_run');
final taskClose = _library.lookupFunction<Void Function(Address), void Function(Address)>('penlight_task_close');
