// What passes between a page and its worker.

import type { ErrorCode } from "./error.js";
import type { Quantization } from "./tensor.js";

export interface WireTensor {
  /** The same for each mention of one tensor in a call's arguments. */
  id: number;
  bytes: Uint8Array<ArrayBuffer>;
  dtype: number;
  shape: readonly number[];
  strides?: readonly number[] | undefined;
  quantization?: Quantization | undefined;
  requiresGrad?: boolean;
}

/** A value of the C interface. An int is a bigint, and a float a number. */
export type Wire =
  | null
  | boolean
  | bigint
  | number
  | string
  | { real: number; imaginary: number }
  | WireTensor
  | Wire[]
  | Map<Wire, Wire>;

export interface NamedBytes {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

export interface WireOptions {
  threads: number;
  quantize: number;
  limits: [string, bigint][];
  eval: boolean;
  verifyChecksums: boolean;
  allowUnrunnable: boolean;
  extraWeightBytes: number | undefined;
}

/** A module or a task in the worker. */
export type Handle = number;

/** What a worker does for its page. */
export interface Operations {
  start(script: string, code: WebAssembly.Module, helperThreads: number): Promise<void>;
  memoryBytes(): number;
  free(handle: Handle): void;
  newSession(handle: Handle): Handle;

  loadModule(file: NamedBytes, dataFiles: NamedBytes[], options: WireOptions): Handle;
  info(module: Handle): { info: Wire; extraFiles: Map<string, Uint8Array> };
  call(module: Handle, method: string, args: Wire[]): { result: Wire; written: WireTensor[] };
  profile(module: Handle, method: string, args: Wire[]): { result: Wire; written: WireTensor[] };
  exampleArguments(module: Handle, method: string): Wire;
  fork(module: Handle): Handle;
  reset(module: Handle): void;
  train(module: Handle, mode: boolean): void;
  isTraining(module: Handle): boolean;
  seed(module: Handle, seed: bigint): void;

  loadTask(kind: number, files: NamedBytes[], options: WireOptions, settings: Wire): Handle;
  runTask(task: Handle, method: string, input: Wire, settings: Wire, listens: boolean): Wire;
}

/**
 * How a page stops a worker that is too busy for messages: by a word of shared memory, or, where a page may share
 * none, by revoking the URL of a blob, which the worker keeps asking for.
 */
export type Stop = Int32Array | string;

export interface Request {
  operation: keyof Operations;
  args: unknown[];
  stop: Stop | undefined;
}

/** Any number of parts come before a result or a failure. */
export type Reply = { part: Wire } | { result: unknown } | { code: ErrorCode; message: string; isFatal: boolean };

/** One end of the channel. */
export interface Port<Sent, Received> {
  send(message: Sent): void;
  listen(receive: (message: Received) => void): void;
}

export interface WorkerPort extends Port<Request, Reply> {
  /** In Node, only a worker that is waited for keeps the process alive. */
  setAwaited(isAwaited: boolean): void;
  terminate(): void;
}

/** The buffers in a message. All are the sender's own copies, so they are handed over and not copied again. */
export function buffersIn(value: unknown, found = new Set<ArrayBuffer>()): Set<ArrayBuffer> {
  if (value instanceof Uint8Array) {
    found.add(value.buffer as ArrayBuffer);
  } else if (typeof value === "object" && value !== null) {
    for (const item of value instanceof Map ? value : Object.values(value)) buffersIn(item, found);
  }
  return found;
}
