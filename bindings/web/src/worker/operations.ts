// Each of the page's requests, as calls of the C interface.

import { PenlightError } from "../error.js";
import type { Handle, NamedBytes, Operations, Stop, Wire, WireOptions } from "../protocol.js";
import type { Pointer } from "./c.js";
import type { Runtime } from "./runtime.js";
import { watch } from "./stops.js";
import { ArgumentWriter, itemsOf, keyOf, readBytes, readValue } from "./values.js";

type Outcome = ReturnType<Operations["call"]>;

export class Server implements Omit<Operations, "start"> {
  /** Of the request in progress. */
  stop: Stop | undefined;
  readonly #tasks = new Set<Handle>();
  #listener: Pointer | undefined;

  constructor(
    readonly runtime: Runtime,
    private readonly sendPart: (part: Wire) => void,
  ) {}

  memoryBytes(): number {
    return this.runtime.memory.buffer.byteLength;
  }

  free(handle: Handle): void {
    if (this.#tasks.delete(handle)) this.runtime.c._penlight_task_free(handle);
    else this.runtime.c._penlight_module_free(handle);
  }

  newSession(handle: Handle): Handle {
    const { runtime } = this;
    if (!this.#tasks.has(handle)) return runtime.checked((e) => runtime.c._penlight_module_new_session(handle, e));
    return this.#newTask((error) => runtime.c._penlight_task_new_session(handle, error));
  }

  loadModule(file: NamedBytes, dataFiles: NamedBytes[], options: WireOptions): Handle {
    const path = this.#store("", file);
    const dataPaths = dataFiles.map((each, index) => this.#store(`data ${index + 1}/`, each));
    const { runtime } = this;
    return runtime.checked((e) => runtime.c._penlight_load(runtime.name(path), this.#options(options, dataPaths), e));
  }

  info(module: Handle): ReturnType<Operations["info"]> {
    const { runtime } = this;
    const info = runtime.temporary((error) => runtime.c._penlight_module_info(module, error));
    // They may be any bytes.
    const files = runtime.checked((error) => runtime.c._penlight_value_find(info, runtime.name("extra_files"), error));
    const contents = itemsOf(runtime, files).map((content) => readBytes(runtime, content));
    return {
      info: readValue(runtime, info),
      extraFiles: new Map(contents.map((content, i) => [keyOf(runtime, files, i) as string, content])),
    };
  }

  call(module: Handle, method: string, args: Wire[]): Outcome {
    const { runtime } = this;
    return this.#withArguments(args, (given, error) =>
      runtime.c._penlight_call(module, runtime.name(method), given, args.length, this.#cancellation(), error),
    );
  }

  profile(module: Handle, method: string, args: Wire[]): Outcome {
    const { runtime } = this;
    return this.#withArguments(args, (given, error) =>
      runtime.c._penlight_module_profile(module, runtime.name(method), given, args.length, error),
    );
  }

  exampleArguments(module: Handle, method: string): Wire {
    const { runtime } = this;
    return this.#result((error) => runtime.c._penlight_module_example_arguments(module, runtime.name(method), error));
  }

  fork(module: Handle): Handle {
    return this.runtime.checked((error) => this.runtime.c._penlight_module_fork(module, error));
  }

  reset(module: Handle): void {
    this.runtime.checked((error) => this.runtime.c._penlight_module_reset(module, error));
  }

  train(module: Handle, mode: boolean): void {
    this.runtime.checked((error) => this.runtime.c._penlight_module_train(module, Number(mode), error));
  }

  isTraining(module: Handle): boolean {
    const { runtime } = this;
    runtime.checked((error) => runtime.c._penlight_module_is_training(module, runtime.results[0], error));
    return runtime.words().getUint8(runtime.results[0]) !== 0;
  }

  seed(module: Handle, seed: bigint): void {
    this.runtime.checked((error) => this.runtime.c._penlight_module_seed(module, seed, error));
  }

  loadTask(kind: number, files: NamedBytes[], options: WireOptions, settings: Wire): Handle {
    const { runtime } = this;
    const folder = "the folder";
    runtime.c.FS.mkdirTree(folder);
    const dataPaths = files.map((file) => this.#store(`${folder}/`, file)).filter((path) => path.endsWith(".ptd"));
    const given = new ArgumentWriter(runtime).write(settings);
    return this.#newTask((error) =>
      runtime.c._penlight_task_load(kind, runtime.name(folder), this.#options(options, dataPaths), given, error),
    );
  }

  runTask(task: Handle, method: string, input: Wire, settings: Wire, listens: boolean): Wire {
    const { runtime } = this;
    const writer = new ArgumentWriter(runtime);
    const args = [task, runtime.name(method), writer.write(input), writer.write(settings)] as const;
    this.#listener ??= runtime.c.addFunction((_, part) => this.sendPart(readValue(runtime, part)), "vpp");
    const listener = listens ? this.#listener : 0;
    return this.#result((error) => runtime.c._penlight_task_run(...args, listener, 0, this.#cancellation(), error));
  }

  #result(make: (error: Pointer) => Pointer): Wire {
    return readValue(this.runtime, this.runtime.temporary(make));
  }

  #withArguments(args: Wire[], call: (given: Pointer, error: Pointer) => Pointer): Outcome {
    const writer = new ArgumentWriter(this.runtime);
    const given = writer.writeAll(args);
    return { result: this.#result((error) => call(given, error)), written: writer.written() };
  }

  #newTask(make: (error: Pointer) => Pointer): Handle {
    const task = this.runtime.checked(make);
    this.#tasks.add(task);
    return task;
  }

  // In Emscripten's file system, whose files lie outside the WebAssembly memory, so that a load copies them only once.
  #store(folder: string, { name, bytes }: NamedBytes): string {
    const { FS } = this.runtime.c;
    const path = folder + name;
    try {
      FS.mkdirTree(path.slice(0, path.lastIndexOf("/") + 1));
      FS.writeFile(path, bytes, { canOwn: true });
    } catch {
      throw new PenlightError("invalidArgument", `a file can't have the name "${name}"`);
    }
    this.runtime.defer(() => FS.unlink(path));
    return path;
  }

  #options(given: WireOptions, dataPaths: string[]): Pointer {
    const { runtime } = this;
    const { c } = runtime;
    const options = runtime.checked((error) => c._penlight_options_new(error));
    runtime.defer(() => c._penlight_options_free(options));
    c._penlight_options_set_threads(options, given.threads);
    c._penlight_options_set_quantize(options, given.quantize);
    c._penlight_options_set_eval(options, Number(given.eval));
    c._penlight_options_set_verify_checksums(options, Number(given.verifyChecksums));
    c._penlight_options_set_allow_unrunnable(options, Number(given.allowUnrunnable));
    if (given.extraWeightBytes !== undefined)
      c._penlight_options_set_extra_weight_bytes(options, given.extraWeightBytes);
    for (const [name, value] of given.limits) {
      runtime.checked((error) => c._penlight_options_set_limit(options, runtime.name(name), value, error));
    }
    for (const path of dataPaths) {
      runtime.checked((error) => c._penlight_options_add_data_file(options, runtime.name(path), error));
    }
    return options;
  }

  #cancellation(): Pointer {
    if (this.stop === undefined) return 0;
    const { c } = this.runtime;
    const cancellation = this.runtime.checked((error) => c._penlight_cancellation_new(error));
    const isPulled = watch(this.stop);
    c.onPoll = () => {
      if (isPulled()) c._penlight_cancel(cancellation);
    };
    this.runtime.defer(() => {
      c.onPoll = undefined;
      c._penlight_cancellation_free(cancellation);
    });
    return cancellation;
  }
}
