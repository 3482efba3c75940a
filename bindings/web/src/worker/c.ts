// The C interface, as Emscripten exports it. CMakeLists.txt keeps the functions that are declared here.

/** An address in the WebAssembly memory. Past 2 GB a function returns it as a negative number. */
export type Pointer = number;
/** 0 or 1. */
type Flag = number;

export interface C {
  _malloc(size: number): Pointer;
  _free(block: Pointer): void;

  _penlight_error_code(error: Pointer): number;
  _penlight_error_message(error: Pointer): Pointer;
  _penlight_error_free(error: Pointer): void;

  _penlight_none(error: Pointer): Pointer;
  _penlight_bool(value: Flag, error: Pointer): Pointer;
  _penlight_int(value: bigint, error: Pointer): Pointer;
  _penlight_float(value: number, error: Pointer): Pointer;
  _penlight_complex(real: number, imaginary: number, error: Pointer): Pointer;
  _penlight_string(text: Pointer, size: number, error: Pointer): Pointer;
  _penlight_list(items: Pointer, count: number, error: Pointer): Pointer;
  _penlight_dict(keys: Pointer, items: Pointer, count: number, error: Pointer): Pointer;
  _penlight_value_free(value: Pointer): void;
  _penlight_value_kind(value: Pointer): number;
  _penlight_to_bool(value: Pointer, result: Pointer, error: Pointer): Flag;
  _penlight_to_int(value: Pointer, result: Pointer, error: Pointer): Flag;
  _penlight_to_float(value: Pointer, result: Pointer, error: Pointer): Flag;
  _penlight_to_complex(value: Pointer, real: Pointer, imaginary: Pointer, error: Pointer): Flag;
  _penlight_to_string(value: Pointer, size: Pointer, error: Pointer): Pointer;
  _penlight_value_count(value: Pointer): number;
  _penlight_value_item(value: Pointer, index: number, error: Pointer): Pointer;
  _penlight_value_key(dict: Pointer, index: number, error: Pointer): Pointer;
  _penlight_value_find(dict: Pointer, key: Pointer, error: Pointer): Pointer;

  _penlight_tensor_borrow(
    data: Pointer,
    size: number,
    writable: Flag,
    dtype: number,
    shape: Pointer,
    strides: Pointer,
    rank: number,
    error: Pointer,
  ): Pointer;
  _penlight_tensor_quantized(integers: Pointer, scale: number, zeroPoint: bigint, error: Pointer): Pointer;
  _penlight_tensor_requiring_grad(tensor: Pointer, error: Pointer): Pointer;
  _penlight_tensor_dtype(tensor: Pointer): number;
  _penlight_tensor_rank(tensor: Pointer): number;
  _penlight_tensor_shape(tensor: Pointer): Pointer;
  _penlight_tensor_data(tensor: Pointer, size: Pointer): Pointer;
  _penlight_tensor_quantization(tensor: Pointer, scale: Pointer, zeroPoint: Pointer): Flag;

  _penlight_options_new(error: Pointer): Pointer;
  _penlight_options_free(options: Pointer): void;
  _penlight_options_set_threads(options: Pointer, threads: number): void;
  _penlight_options_set_extra_weight_bytes(options: Pointer, bytes: number): void;
  _penlight_options_set_allow_unrunnable(options: Pointer, allow: Flag): void;
  _penlight_options_add_data_file(options: Pointer, path: Pointer, error: Pointer): Flag;
  _penlight_options_set_limit(options: Pointer, name: Pointer, value: bigint, error: Pointer): Flag;
  _penlight_options_set_verify_checksums(options: Pointer, verify: Flag): void;
  _penlight_options_set_eval(options: Pointer, evaluate: Flag): void;
  _penlight_options_set_quantize(options: Pointer, quantize: number): void;

  _penlight_cancellation_new(error: Pointer): Pointer;
  _penlight_cancel(cancellation: Pointer): void;
  _penlight_cancellation_free(cancellation: Pointer): void;

  _penlight_load(path: Pointer, options: Pointer, error: Pointer): Pointer;
  _penlight_call(
    module: Pointer,
    method: Pointer,
    args: Pointer,
    count: number,
    cancellation: Pointer,
    error: Pointer,
  ): Pointer;
  _penlight_module_profile(module: Pointer, method: Pointer, args: Pointer, count: number, error: Pointer): Pointer;
  _penlight_module_example_arguments(module: Pointer, method: Pointer, error: Pointer): Pointer;
  _penlight_module_info(module: Pointer, error: Pointer): Pointer;
  _penlight_module_new_session(module: Pointer, error: Pointer): Pointer;
  _penlight_module_fork(module: Pointer, error: Pointer): Pointer;
  _penlight_module_reset(module: Pointer, error: Pointer): Flag;
  _penlight_module_train(module: Pointer, mode: Flag, error: Pointer): Flag;
  _penlight_module_is_training(module: Pointer, result: Pointer, error: Pointer): Flag;
  _penlight_module_seed(module: Pointer, seed: bigint, error: Pointer): Flag;
  _penlight_module_free(module: Pointer): void;

  // Only the builds with the tasks have these.
  _penlight_task_load(kind: number, path: Pointer, options: Pointer, settings: Pointer, error: Pointer): Pointer;
  _penlight_task_new_session(task: Pointer, error: Pointer): Pointer;
  _penlight_task_run(
    task: Pointer,
    method: Pointer,
    input: Pointer,
    settings: Pointer,
    listener: Pointer,
    context: Pointer,
    cancellation: Pointer,
    error: Pointer,
  ): Pointer;
  _penlight_task_free(task: Pointer): void;
}

/** What Emscripten's script gives. */
export interface Instance extends C {
  FS: {
    mkdirTree(path: string): void;
    chdir(path: string): void;
    writeFile(path: string, bytes: Uint8Array, options: { canOwn: true }): void;
    unlink(path: string): void;
  };
  addFunction(callback: (context: Pointer, part: Pointer) => void, signature: "vpp"): Pointer;
  /** The runtime calls it between the kernels of a call that can be cancelled. */
  onPoll: (() => void) | undefined;
}

export type CreateInstance = (settings: {
  wasmMemory: WebAssembly.Memory;
  helperThreads: number;
  mainScriptUrlOrBlob: string | undefined;
  instantiateWasm(
    imports: WebAssembly.Imports,
    done: (instance: WebAssembly.Instance, module: WebAssembly.Module) => void,
  ): void;
}) => Promise<Instance>;
