// The page's side of a worker. Each model has one, so that closing it gives all its memory back, which WebAssembly
// never does otherwise.

import { canShareMemory, startWorker } from "#host";

import { cancellationBy, PenlightError } from "./error.js";
import type { Operations, Reply, Stop, Wire, WorkerPort } from "./protocol.js";

export interface Watchers {
  signal?: AbortSignal | undefined;
  /** What it throws stops the request, and is its failure. */
  onPart?: ((part: Wire) => void) | undefined;
}

export type ResultOf<Name extends keyof Operations> = Awaited<ReturnType<Operations[Name]>>;

interface Job extends Watchers {
  operation: keyof Operations;
  args: unknown[];
  stop?: Stop;
  thrown?: { error: unknown };
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

function newStop(): Stop {
  return canShareMemory() ? new Int32Array(new SharedArrayBuffer(4)) : URL.createObjectURL(new Blob());
}

function pull(stop: Stop | undefined): void {
  if (typeof stop === "string") URL.revokeObjectURL(stop);
  else if (stop) Atomics.store(stop, 0, 1);
}

export class Engine {
  readonly #port: WorkerPort;
  // They wait here and not in the worker, so that one can be withdrawn.
  readonly #waiting = new Set<Job>();
  #running: Job | undefined;
  #ended: PenlightError | undefined;
  /** The sessions that are open, or are being opened. */
  sessions = 0;

  constructor(helperThreads: number) {
    this.#port = startWorker(helperThreads, (reason) =>
      this.end(new PenlightError("io", `Penlight's worker failed: ${reason}`)),
    );
    this.#port.listen((reply) => this.#receive(reply));
  }

  request<Name extends keyof Operations>(
    operation: Name,
    args: Parameters<Operations[Name]>,
    watchers: Watchers = {},
  ): Promise<ResultOf<Name>> {
    const { signal } = watchers;
    if (this.#ended) return Promise.reject(this.#ended);
    if (signal?.aborted) return Promise.reject(cancellationBy(signal));
    let job: Job;
    const abort = (): void => {
      if (signal && this.#waiting.delete(job)) job.reject(cancellationBy(signal));
      pull(job.stop);
    };
    signal?.addEventListener("abort", abort);
    return new Promise<ResultOf<Name>>((resolve, reject) => {
      this.#waiting.add((job = { ...watchers, operation, args, resolve, reject }));
      this.#startNext();
    }).finally(() => signal?.removeEventListener("abort", abort));
  }

  /** Ends the worker at once. All requests, now and later, fail with `reason`. */
  end(reason: PenlightError): void {
    if (this.#ended) return;
    this.#ended = reason;
    this.#port.terminate();
    pull(this.#running?.stop);
    for (const job of [this.#running, ...this.#waiting]) job?.reject(reason);
    this.#running = undefined;
    this.#waiting.clear();
  }

  #startNext(): void {
    if (this.#running) return;
    const job = this.#waiting.values().next().value;
    this.#port.setAwaited(job !== undefined);
    if (!job) return;
    this.#waiting.delete(job);
    if (job.signal ?? job.onPart) job.stop = newStop();
    try {
      this.#port.send({ operation: job.operation, args: job.args, stop: job.stop });
      this.#running = job;
    } catch (cause) {
      pull(job.stop);
      job.reject(new PenlightError("invalidArgument", `the worker can't be given that: ${String(cause)}`, { cause }));
      this.#startNext();
    }
  }

  #receive(reply: Reply): void {
    const job = this.#running;
    if (!job) return;
    if ("part" in reply) {
      try {
        if (!job.thrown) job.onPart?.(reply.part);
      } catch (error) {
        job.thrown = { error };
        pull(job.stop);
      }
      return;
    }
    if ("code" in reply && reply.isFatal) return this.end(new PenlightError(reply.code, reply.message));
    pull(job.stop);
    this.#running = undefined;
    if (job.thrown) job.reject(job.thrown.error);
    else if ("result" in reply) job.resolve(reply.result);
    else if (reply.code === "cancelled" && job.signal?.aborted) job.reject(cancellationBy(job.signal));
    else job.reject(new PenlightError(reply.code, reply.message));
    this.#startNext();
  }
}
