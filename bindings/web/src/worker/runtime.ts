// The running WebAssembly: its memory, and the conventions of the C interface.

import { startableScript } from "#host";

import { copyBytes, errorCodes, messageOf, PenlightError } from "../error.js";
import type { CreateInstance, Instance, Pointer } from "./c.js";

// Of 64 KiB.
const firstPages = 256; // INITIAL_MEMORY in CMakeLists.txt.
const mostPages = 1 << 16;

// Any page may make a shared memory, though only an isolated one may share it. Its addresses are reserved at once, and
// a phone may not have all 4 GiB of them to spare.
function newMemory(): WebAssembly.Memory {
  for (let maximum = mostPages; ; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial: firstPages, maximum, shared: true });
    } catch (cause) {
      if (maximum > 4 * firstPages) continue;
      const message = `out of memory: the browser has no room for another model: ${messageOf(cause)}`;
      throw new PenlightError("outOfMemory", `${message}\n  hint: close the models that are no longer used`);
    }
  }
}

const encoder = new TextEncoder();
export const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class Runtime {
  /** Two words of 64 bits, for what a function gives through pointers. */
  readonly results: [Pointer, Pointer];
  readonly #error: Pointer;
  readonly #cleanups: (() => void)[] = [];

  private constructor(
    readonly c: Instance,
    readonly memory: WebAssembly.Memory,
  ) {
    const block = c._malloc(24);
    this.results = [block, block + 8];
    this.#error = block + 16;
  }

  static async start(script: string, code: WebAssembly.Module, helperThreads: number): Promise<Runtime> {
    const loading = import(/* @vite-ignore */ /* webpackIgnore: true */ script).catch((cause: unknown) => {
      throw new PenlightError("io", `cannot load ${script}: ${messageOf(cause)}`);
    });
    const { default: create } = (await loading) as { default: CreateInstance };
    const wasmMemory = newMemory();
    const instance = await create({
      wasmMemory,
      helperThreads,
      mainScriptUrlOrBlob: startableScript(script),
      instantiateWasm: (imports, done) => done(new WebAssembly.Instance(code, imports), code),
    });
    // An empty folder, where no name of a model's file is taken.
    instance.FS.chdir("/tmp");
    return new Runtime(instance, wasmMemory);
  }

  /** Calls a function that takes `error` last, and throws what it reports. */
  checked(call: (error: Pointer) => number): number {
    const result = call(this.#error) >>> 0;
    if (result) return result;
    const error = this.words().getUint32(this.#error, true);
    const start = this.c._penlight_error_message(error) >>> 0;
    const message = decoder.decode(this.copyOut(start, new Uint8Array(this.memory.buffer, start).indexOf(0)));
    const code = errorCodes.at(this.c._penlight_error_code(error) - 1) ?? "internal";
    this.c._penlight_error_free(error);
    throw new PenlightError(code, message);
  }

  /** Runs `cleanup` when the request ends. */
  defer(cleanup: () => void): void {
    this.#cleanups.push(cleanup);
  }

  endRequest(): void {
    for (const cleanup of this.#cleanups.splice(0).reverse()) cleanup();
  }

  /** A value that lives until the request ends. */
  temporary(make: (error: Pointer) => Pointer): Pointer {
    const value = this.checked(make);
    this.defer(() => this.c._penlight_value_free(value));
    return value;
  }

  /** Any call may grow the memory, which leaves older views too short. */
  words(): DataView {
    return new DataView(this.memory.buffer);
  }

  bytes(start: Pointer, size: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, start >>> 0, size);
  }

  copyOut(start: Pointer, size: number): Uint8Array<ArrayBuffer> {
    return copyBytes(this.bytes(start, size), "a result");
  }

  /** A copy that lives until the request ends, with a zero after it. */
  copyIn(view: ArrayBufferView): Pointer {
    const size = view.byteLength;
    const block = size < 2 ** 31 ? this.c._malloc(size + 1) >>> 0 : 0;
    if (!block) throw new PenlightError("outOfMemory", `out of memory: cannot allocate ${size} bytes for an argument`);
    this.defer(() => this.c._free(block));
    this.bytes(block, size).set(new Uint8Array(view.buffer, view.byteOffset, size));
    this.words().setUint8(block + size, 0);
    return block;
  }

  text(text: string): [start: Pointer, size: number] {
    const bytes = encoder.encode(text);
    return [this.copyIn(bytes), bytes.length];
  }

  /** For a function that reads up to a zero. */
  name(name: string): Pointer {
    if (typeof name !== "string" || name.includes("\0")) {
      throw new PenlightError("invalidArgument", "a name must be a string, with no null character");
    }
    return this.text(name)[0];
  }
}
