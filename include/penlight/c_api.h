#pragma once

// The C interface, on which every binding stands. docs/reference/c.md has an example.
//
// - A function that can fail takes `error` last. On failure it returns NULL or false and, unless `error` is NULL, sets
//   `*error` to an error that the caller frees. On success `*error` is left alone. Nothing throws or aborts.
// - A pointer that is returned without `const` belongs to the caller, who frees it. One with `const` belongs to the
//   object that it came from, and lives as long. No function takes over its arguments.
// - A NULL handle is an error, or gives 0 or NULL where a function can't fail. Freeing NULL does nothing.
// - Text is UTF-8. Any thread may call any function; only options and freeing need the caller's own locking.

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "penlight/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Grows when functions or constants are added. None is ever changed or removed.
#define PENLIGHT_INTERFACE_VERSION 5

/// The library's PENLIGHT_INTERFACE_VERSION, which must be at least the one that the program was built with.
PENLIGHT_API int32_t penlight_interface_version(void);
/// Such as "0.1.0".
PENLIGHT_API const char* penlight_version(void);

// Errors

typedef struct penlight_error penlight_error;

typedef int32_t penlight_code;
enum {
  PENLIGHT_ERROR_IO = 1,                ///< The operating system would not give the file.
  PENLIGHT_ERROR_INVALID_MODEL = 2,     ///< The file is damaged, or is no runnable model.
  PENLIGHT_ERROR_UNSUPPORTED = 3,       ///< The model needs something that this build lacks.
  PENLIGHT_ERROR_INVALID_ARGUMENT = 4,  ///< An argument does not fit the function or the model.
  PENLIGHT_ERROR_RAISED = 5,            ///< The model's own code raised an exception.
  PENLIGHT_ERROR_OUT_OF_MEMORY = 6,
  PENLIGHT_ERROR_INTERNAL = 7,  ///< A bug in Penlight.
  PENLIGHT_ERROR_CANCELLED = 8,
  PENLIGHT_ERROR_CLOSED = 9,
  PENLIGHT_ERROR_DEVICE = 10,  ///< The GPU is missing, was lost, or has no room.
};

/// For a custom operator to report a failure with.
PENLIGHT_API penlight_error* penlight_error_new(penlight_code code, const char* message);
PENLIGHT_API penlight_code penlight_error_code(const penlight_error* error);
/// The whole explanation: the cause, where in the model it happened, and what to do about it.
PENLIGHT_API const char* penlight_error_message(const penlight_error* error);
PENLIGHT_API void penlight_error_free(penlight_error* error);

// Values: arguments and results. They never change, but for the elements of their tensors.

typedef struct penlight_value penlight_value;

typedef int32_t penlight_kind;
enum {
  PENLIGHT_KIND_NONE = 0,
  PENLIGHT_KIND_BOOL = 1,
  PENLIGHT_KIND_INT = 2,
  PENLIGHT_KIND_FLOAT = 3,
  PENLIGHT_KIND_COMPLEX = 4,
  PENLIGHT_KIND_STRING = 5,
  PENLIGHT_KIND_TENSOR = 6,
  PENLIGHT_KIND_LIST = 7,
  PENLIGHT_KIND_TUPLE = 8,
  PENLIGHT_KIND_DICT = 9,
};

PENLIGHT_API penlight_value* penlight_none(penlight_error** error);
PENLIGHT_API penlight_value* penlight_bool(bool value, penlight_error** error);
PENLIGHT_API penlight_value* penlight_int(int64_t value, penlight_error** error);
PENLIGHT_API penlight_value* penlight_float(double value, penlight_error** error);
PENLIGHT_API penlight_value* penlight_complex(double real, double imaginary, penlight_error** error);
/// Copies `size` bytes, which need not end in a zero.
PENLIGHT_API penlight_value* penlight_string(const char* text, size_t size, penlight_error** error);
/// As an argument, a list also serves where the method asks for a tuple, and the other way round.
PENLIGHT_API penlight_value* penlight_list(const penlight_value* const* items, size_t count, penlight_error** error);
PENLIGHT_API penlight_value* penlight_tuple(const penlight_value* const* items, size_t count, penlight_error** error);
PENLIGHT_API penlight_value* penlight_dict(const penlight_value* const* keys, const penlight_value* const* items,
                                           size_t count, penlight_error** error);
/// Another handle to the same value, which keeps its tensors' memory alive by itself. No elements are copied.
PENLIGHT_API penlight_value* penlight_value_share(const penlight_value* value, penlight_error** error);
PENLIGHT_API void penlight_value_free(penlight_value* value);

PENLIGHT_API penlight_kind penlight_value_kind(const penlight_value* value);
/// The structure in words, such as "a tuple of (float32[1,1000], int)", as a string value.
PENLIGHT_API penlight_value* penlight_value_describe(const penlight_value* value, penlight_error** error);

// Each of these fails if the value is of another kind, with the real structure in the message.
PENLIGHT_API bool penlight_to_bool(const penlight_value* value, bool* result, penlight_error** error);
PENLIGHT_API bool penlight_to_int(const penlight_value* value, int64_t* result, penlight_error** error);
PENLIGHT_API bool penlight_to_float(const penlight_value* value, double* result, penlight_error** error);
PENLIGHT_API bool penlight_to_complex(const penlight_value* value, double* real, double* imaginary,
                                      penlight_error** error);
/// The text ends in a zero, which `*size` does not count. `size` may be NULL.
PENLIGHT_API const char* penlight_to_string(const penlight_value* value, size_t* size, penlight_error** error);

/// The items of a list or a tuple, or the entries of a dict. 0 for any other value.
PENLIGHT_API size_t penlight_value_count(const penlight_value* value);
/// An item of a list or a tuple, or the value of a dict's entry. Dicts keep their order.
PENLIGHT_API const penlight_value* penlight_value_item(const penlight_value* value, size_t index,
                                                       penlight_error** error);
PENLIGHT_API const penlight_value* penlight_value_key(const penlight_value* dict, size_t index, penlight_error** error);
/// What a dict has under a string key.
PENLIGHT_API const penlight_value* penlight_value_find(const penlight_value* dict, const char* key,
                                                       penlight_error** error);

// Tensors, which are values. A result is contiguous and owns its memory: it outlives later calls and its module.

/// The numbers are PyTorch's.
typedef int32_t penlight_dtype;
enum {
  PENLIGHT_UINT8 = 0,
  PENLIGHT_INT8 = 1,
  PENLIGHT_INT16 = 2,
  PENLIGHT_INT32 = 3,
  PENLIGHT_INT64 = 4,
  PENLIGHT_FLOAT16 = 5,
  PENLIGHT_FLOAT32 = 6,
  PENLIGHT_FLOAT64 = 7,
  PENLIGHT_COMPLEX64 = 9,
  PENLIGHT_COMPLEX128 = 10,
  PENLIGHT_BOOL = 11,
  PENLIGHT_BFLOAT16 = 15,
  PENLIGHT_UINT16 = 27,
  PENLIGHT_UINT32 = 28,
};

/// A contiguous tensor with memory of its own.
PENLIGHT_API penlight_value* penlight_tensor_zeros(penlight_dtype dtype, const int64_t* shape, size_t rank,
                                                   penlight_error** error);
/// A tensor over `size` bytes of the caller's, which are read at each call and never kept past it, so one buffer can be
/// refilled for every frame. What a model writes into its argument appears there if `writable`, and otherwise in a
/// copy. `strides` count elements; NULL means contiguous. Fails if the memory is too short or misaligned for `dtype`.
PENLIGHT_API penlight_value* penlight_tensor_borrow(const void* data, size_t size, bool writable, penlight_dtype dtype,
                                                    const int64_t* shape, const int64_t* strides, size_t rank,
                                                    penlight_error** error);
/// A contiguous copy with memory of its own, converted to `dtype` as PyTorch's `Tensor.to` would.
/// A quantized tensor stays so if `dtype` is its own, and is dequantized for any other.
PENLIGHT_API penlight_value* penlight_tensor_convert(const penlight_value* tensor, penlight_dtype dtype,
                                                     penlight_error** error);
/// The same uint8, int8 or int32 elements as a quantized tensor, in which q stands for (q - zero_point) * scale.
PENLIGHT_API penlight_value* penlight_tensor_quantized(const penlight_value* integers, double scale, int64_t zero_point,
                                                       penlight_error** error);
/// The same floating-point elements as an argument whose `requires_grad` is set, for a model that calls `backward()`.
PENLIGHT_API penlight_value* penlight_tensor_requiring_grad(const penlight_value* tensor, penlight_error** error);

// These give 0, NULL or false for a value that is no tensor. The dtype is then -1.
PENLIGHT_API penlight_dtype penlight_tensor_dtype(const penlight_value* tensor);
PENLIGHT_API size_t penlight_tensor_rank(const penlight_value* tensor);
PENLIGHT_API const int64_t* penlight_tensor_shape(const penlight_value* tensor);
PENLIGHT_API const int64_t* penlight_tensor_strides(const penlight_value* tensor);
/// The memory from the first element to the last, which lives as long as the tensor. It may be written unless it was
/// borrowed read-only. `size`, which may be NULL, receives its bytes.
PENLIGHT_API void* penlight_tensor_data(const penlight_value* tensor, size_t* size);
/// Whether the tensor is quantized. If so, its dtype and data are those of the integers.
PENLIGHT_API bool penlight_tensor_quantization(const penlight_value* tensor, double* scale, int64_t* zero_point);

// Options for a load. The load copies what it needs, and checks it.

typedef struct penlight_options penlight_options;

typedef int32_t penlight_device;
enum {
  PENLIGHT_DEVICE_CPU = 0,
  PENLIGHT_DEVICE_VULKAN = 1,  ///< It is an error if there is none, or if it fails.
  PENLIGHT_DEVICE_AUTO = 2,    ///< A GPU once it has proved right and faster, and otherwise the CPU.
};

/// What the weights of linear layers and embeddings become as a model loads. See docs/guides/quantization.md.
typedef int32_t penlight_quantize;
enum {
  PENLIGHT_QUANTIZE_NONE = 0,
  PENLIGHT_QUANTIZE_FLOAT16 = 1,
  PENLIGHT_QUANTIZE_INT8 = 2,
  PENLIGHT_QUANTIZE_INT4 = 3,
};

PENLIGHT_API penlight_options* penlight_options_new(penlight_error** error);
PENLIGHT_API void penlight_options_free(penlight_options* options);
/// The threads that one call may use, the caller's included. 0, the default, means the cores that the process may use.
PENLIGHT_API void penlight_options_set_threads(penlight_options* options, int32_t threads);
PENLIGHT_API void penlight_options_set_device(penlight_options* options, penlight_device device);
/// The most memory to spend on larger, faster forms of the weights, beyond the weights' own size.
PENLIGHT_API void penlight_options_set_extra_weight_bytes(penlight_options* options, size_t bytes);
/// Loads a model even if none of its methods can run, so that its info can tell why.
PENLIGHT_API void penlight_options_set_allow_unrunnable(penlight_options* options, bool allow);
/// Hands over a result that is channels-last in PyTorch in that order, with its strides, instead of contiguous.
PENLIGHT_API void penlight_options_set_keep_channels_last(penlight_options* options, bool keep);
/// On a GPU, keeps the weights of convolutions, products and LSTMs as float16. Arithmetic stays in float32.
PENLIGHT_API void penlight_options_set_float16_weights(penlight_options* options, bool as_float16);
/// Multiplies 16-bit floats there, where the GPU or the CPU can. That is faster, and keeps two or three digits. float16
/// overflows above 65,504. On a GPU it implies the option above.
PENLIGHT_API void penlight_options_set_float16_arithmetic(penlight_options* options, bool in_float16);
/// Copies what `penlight_module_pipeline_cache` gave in an earlier run. If that is damaged or out of date, it is
/// ignored.
PENLIGHT_API bool penlight_options_set_pipeline_cache(penlight_options* options, const void* data, size_t size,
                                                      penlight_error** error);
/// A `.ptd` file that holds an ExecuTorch program's weights.
PENLIGHT_API bool penlight_options_add_data_file(penlight_options* options, const char* path, penlight_error** error);
/// Sets a member of penlight/limits.h by its name, such as "memory_bytes", or "milliseconds" for a call's time.
PENLIGHT_API bool penlight_options_set_limit(penlight_options* options, const char* name, int64_t value,
                                             penlight_error** error);
/// Compares the weights with their checksums, in the formats that have them. It is on by default.
PENLIGHT_API void penlight_options_set_verify_checksums(penlight_options* options, bool verify);
/// Puts the model in eval mode as it loads. Otherwise it is in the mode that it was saved in, as in PyTorch.
PENLIGHT_API void penlight_options_set_eval(penlight_options* options, bool eval);
/// The methods of a `.pte` take the leaves of their tuples, lists and dicts one by one, as in ExecuTorch.
PENLIGHT_API void penlight_options_set_flat_arguments(penlight_options* options, bool flat);
/// Maps the model's own files, and not private copies of them. They must then not change while the module is open.
PENLIGHT_API void penlight_options_set_map_files(penlight_options* options, bool map);
PENLIGHT_API void penlight_options_set_quantize(penlight_options* options, penlight_quantize quantize);

// Cancellation

typedef struct penlight_cancellation penlight_cancellation;

PENLIGHT_API penlight_cancellation* penlight_cancellation_new(penlight_error** error);
/// Makes the calls that were or will be given it fail with PENLIGHT_ERROR_CANCELLED, at their next kernel or loop step.
PENLIGHT_API void penlight_cancel(penlight_cancellation* cancellation);
PENLIGHT_API void penlight_cancellation_free(penlight_cancellation* cancellation);

// Modules. The format is told from the content. `options` may be NULL.

typedef struct penlight_module penlight_module;

/// The file may be changed or deleted on return.
PENLIGHT_API penlight_module* penlight_load(const char* path, const penlight_options* options, penlight_error** error);
/// Copies the bytes, which may have any alignment.
PENLIGHT_API penlight_module* penlight_load_bytes(const void* data, size_t size, const penlight_options* options,
                                                  penlight_error** error);
/// Maps `size` bytes at `offset` of an open file, such as an Android asset. The descriptor may be closed on return.
PENLIGHT_API penlight_module* penlight_load_descriptor(int descriptor, uint64_t offset, uint64_t size,
                                                       const penlight_options* options, penlight_error** error);

/// A further session of the module's model, with the state that the file has. It shares the weights, the plans, the
/// threads and the limits, and runs at the same time as the others. It is closed and freed on its own.
PENLIGHT_API penlight_module* penlight_module_new_session(penlight_module* module, penlight_error** error);
/// The same with a copy of the module's state, modes, trained weights and random numbers, as they are now.
PENLIGHT_API penlight_module* penlight_module_fork(penlight_module* module, penlight_error** error);
/// Gives the module the file's state and modes again. Its random numbers go on.
PENLIGHT_API bool penlight_module_reset(penlight_module* module, penlight_error** error);

/// Calls a method, or "forward" if `method` is NULL. Trailing arguments that have defaults may be left out.
/// `cancellation` may be NULL. After an error the module is still usable.
PENLIGHT_API penlight_value* penlight_call(penlight_module* module, const char* method,
                                           const penlight_value* const* arguments, size_t count,
                                           const penlight_cancellation* cancellation, penlight_error** error);

/// Makes the call, and returns the kernels that it ran, in order, in place of its result:
/// [{layer: str, kernel: str, milliseconds: float}]. Later releases may add keys.
PENLIGHT_API penlight_value* penlight_module_profile(penlight_module* module, const char* method,
                                                     const penlight_value* const* arguments, size_t count,
                                                     penlight_error** error);

/// A list of arguments that fit what a .pt2 or .pte file declares for a method, with tensors of zeros. None for other
/// files.
PENLIGHT_API penlight_value* penlight_module_example_arguments(penlight_module* module, const char* method,
                                                               penlight_error** error);

/// What is known of the model before any call, as a dict. Later releases may add keys.
///
///   format: str                  weight_bytes: int            warnings: [str]
///   extra_files: {name: str}     whose contents may be any bytes
///   operators: [{name: str, supported: bool}]
///   methods: [{name: str, result_type: str, is_constant: bool,
///              parameters: [{name: str, type: str, default_value: str, dtype: int or None, shape: [int] or None,
///                            declared: str}],
///              obstacles: [{cause: str, hint: str, layers: [str], is_certain: bool}]}]
///
/// Types and defaults are spelt as in Python. A size that the file leaves open is -1.
PENLIGHT_API penlight_value* penlight_module_info(penlight_module* module, penlight_error** error);

/// Which device the module is on now, and what it has done there, as a dict. Later releases may add keys.
///
///   device: "cpu" or "vulkan"    name: str, of the GPU    reason: str, why PENLIGHT_DEVICE_AUTO is on the CPU
///   submits: int    waits: int    allocations: int    cpu_fallback_nodes: int
PENLIGHT_API penlight_value* penlight_module_device_status(penlight_module* module, penlight_error** error);

/// Makes a call on the CPU, and computes everything on the GPU as well. It returns None if they agree, and otherwise
/// the first primitive that differs: {layer: str, op: str, primitive: str, error: float}. The error, which `tolerance`
/// limits, is the largest difference over the largest magnitude; 1e-3 suits most models.
PENLIGHT_API penlight_value* penlight_module_check_device(penlight_module* module, const char* method,
                                                          const penlight_value* const* arguments, size_t count,
                                                          double tolerance, penlight_error** error);

/// The shaders that the driver has compiled so far, as a tensor of uint8 for the app to store. It is empty on the CPU.
PENLIGHT_API penlight_value* penlight_module_pipeline_cache(penlight_module* module, penlight_error** error);

/// PyTorch's `train(mode)`. A traced, frozen or exported model has its mode built in, and stays as it is.
PENLIGHT_API bool penlight_module_train(penlight_module* module, bool mode, penlight_error** error);
PENLIGHT_API bool penlight_module_is_training(penlight_module* module, bool* result, penlight_error** error);

/// Restarts the module's random numbers, as `torch.manual_seed` does.
PENLIGHT_API bool penlight_module_seed(penlight_module* module, uint64_t seed, penlight_error** error);

/// Frees the CPU's plans, packed weights and working memory, for when the system runs short. The next call makes them
/// again.
PENLIGHT_API bool penlight_module_release_memory(penlight_module* module, penlight_error** error);

/// Frees the model as soon as the calls in progress have ended. The handle stays valid: using it fails with
/// PENLIGHT_ERROR_CLOSED, and closing it again does nothing.
PENLIGHT_API void penlight_module_close(penlight_module* module);
/// Closes the module and frees the handle, which no other thread may be using.
PENLIGHT_API void penlight_module_free(penlight_module* module);

// Training. penlight/trainer.h says what each function does. A trainer keeps its model alive, even once that is closed.

typedef struct penlight_trainer penlight_trainer;

/// `options` is NULL or a dict with any of the members of TrainerOptions, such as {"optimizer": "adamw",
/// "learning_rate": 0.01}. The optimizer is "sgd", "adam" or "adamw". The loss is "cross_entropy",
/// "negative_log_likelihood", "binary_cross_entropy", "mean_squared_error", "l1", "huber" or "output".
PENLIGHT_API penlight_trainer* penlight_trainer_new(penlight_module* module, const penlight_value* options,
                                                    penlight_error** error);
PENLIGHT_API void penlight_trainer_free(penlight_trainer* trainer);

/// {updates: int, learning_rate: float, warnings: [str]}. Later releases may add keys, here and below.
PENLIGHT_API penlight_value* penlight_trainer_status(penlight_trainer* trainer, penlight_error** error);
/// [{name: str, dtype: int, shape: [int], is_parameter: bool, is_trainable: bool}]
PENLIGHT_API penlight_value* penlight_trainer_weights(penlight_trainer* trainer, penlight_error** error);
PENLIGHT_API penlight_value* penlight_trainer_weight(penlight_trainer* trainer, const char* name,
                                                     penlight_error** error);
PENLIGHT_API bool penlight_trainer_set_weight(penlight_trainer* trainer, const char* name, const penlight_value* tensor,
                                              penlight_error** error);
PENLIGHT_API bool penlight_trainer_set_trainable(penlight_trainer* trainer, const char* layer, bool trainable,
                                                 penlight_error** error);
PENLIGHT_API bool penlight_trainer_set_training(penlight_trainer* trainer, const char* layer, bool training,
                                                penlight_error** error);
PENLIGHT_API bool penlight_trainer_set_learning_rate(penlight_trainer* trainer, double rate, penlight_error** error);

typedef int32_t penlight_pass;
enum {
  PENLIGHT_PASS_STEP = 0,
  PENLIGHT_PASS_BACKWARD = 1,
  PENLIGHT_PASS_EVALUATE = 2,
  PENLIGHT_PASS_INPUT_GRADIENTS = 3,
};

/// Runs one batch, and returns the loss as a float, or the inputs' gradients as a list. `target` may be NULL.
PENLIGHT_API penlight_value* penlight_trainer_run(penlight_trainer* trainer, penlight_pass pass,
                                                  const penlight_value* const* arguments, size_t count,
                                                  const penlight_value* target, penlight_error** error);
/// A tensor, or None.
PENLIGHT_API penlight_value* penlight_trainer_gradient(penlight_trainer* trainer, const char* name,
                                                       penlight_error** error);
PENLIGHT_API bool penlight_trainer_update(penlight_trainer* trainer, penlight_error** error);
PENLIGHT_API bool penlight_trainer_clear_gradients(penlight_trainer* trainer, penlight_error** error);

PENLIGHT_API bool penlight_trainer_save_weights(penlight_trainer* trainer, const char* path, penlight_error** error);
PENLIGHT_API bool penlight_trainer_load_weights(penlight_trainer* trainer, const char* path, penlight_error** error);
/// `notes` is NULL or a dict from strings to strings, which `penlight_trainer_load_checkpoint` returns.
PENLIGHT_API bool penlight_trainer_save_checkpoint(penlight_trainer* trainer, const char* path,
                                                   const penlight_value* notes, penlight_error** error);
PENLIGHT_API penlight_value* penlight_trainer_load_checkpoint(penlight_trainer* trainer, const char* path,
                                                              penlight_error** error);

// Custom operators

/// Gets every argument of the schema, and returns a new value: a tuple for several results. Penlight frees it. To fail,
/// it sets `*error` from `penlight_error_new` and returns NULL. Several threads may call it at once.
/// Tensors arrive contiguous and are good until it returns. It may write only to those marked as in `Tensor(a!) x`.
typedef penlight_value* (*penlight_operator)(void* context, const penlight_value* const* arguments, size_t count,
                                             penlight_error** error);

/// Adds an operator, such as "my::scale(Tensor x, float by) -> Tensor", for the modules that are loaded afterwards.
/// `context` must stay valid for good.
PENLIGHT_API bool penlight_register_operator(const char* schema, penlight_operator function, void* context,
                                             penlight_error** error);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming)
