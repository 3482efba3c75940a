/// <reference lib="esnext.disposable" preserve="true" />

import type { Engine, ResultOf, Watchers } from "./engine.js";
import { PenlightError } from "./error.js";
import type { Handle, Operations } from "./protocol.js";

/** A module or a task, in the worker that has it. */
export interface Opened {
  engine: Engine;
  handle: Handle;
  threads: number;
  relaxedSimd: boolean;
}

type AfterHandle<Name extends keyof Operations> =
  Parameters<Operations[Name]> extends [Handle, ...infer Rest] ? Rest : never;

function closedError(): PenlightError {
  return new PenlightError("closed", "the model is closed");
}

function letGo(engine: Engine): void {
  if (--engine.sessions === 0) engine.end(closedError());
}

async function release({ engine, handle }: Opened): Promise<void> {
  // It fails only if the worker has ended, which freed everything.
  await engine.request("free", [handle]).catch(() => undefined);
  letGo(engine);
}

const forgotten = new FinalizationRegistry<Opened>((opened) => void release(opened));

/** What modules and tasks share. The sessions of one model have one worker, where their calls take turns. */
export abstract class Session implements Disposable, AsyncDisposable {
  /** How many one call uses. It is 1 on a page that is not cross-origin isolated. */
  readonly threads: number;
  /** Whether it has the build with fused multiply-adds and products of bytes. */
  readonly relaxedSimd: boolean;
  readonly #opened: Opened;
  #closing: Promise<void> | undefined;

  /** @internal */
  protected constructor(opened: Opened) {
    this.threads = opened.threads;
    this.relaxedSimd = opened.relaxedSimd;
    this.#opened = opened;
    ++opened.engine.sessions;
    forgotten.register(this, opened, this);
  }

  /** The size of the WebAssembly memory that the model and all its sessions have. */
  async memoryBytes(): Promise<number> {
    if (this.#closing) throw closedError();
    return await this.#opened.engine.request("memoryBytes", []);
  }

  /** Frees it once the calls that have been made are done. Later ones fail. The worker ends with its last session. */
  close(): Promise<void> {
    forgotten.unregister(this);
    return (this.#closing ??= release(this.#opened));
  }

  [Symbol.dispose](): void {
    void this.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  protected request<Name extends keyof Operations>(
    operation: Name,
    args: AfterHandle<Name>,
    watchers?: Watchers,
  ): Promise<ResultOf<Name>> {
    if (this.#closing) return Promise.reject(closedError());
    const { engine, handle } = this.#opened;
    return engine.request(operation, [handle, ...args] as unknown as Parameters<Operations[Name]>, watchers);
  }

  /** @internal */
  protected async another<T>(operation: "newSession" | "fork", wrap: (opened: Opened) => T): Promise<T> {
    // Counted from now, so that closing this one meanwhile does not end the worker.
    const { engine } = this.#opened;
    ++engine.sessions;
    try {
      return wrap({ ...this.#opened, handle: await this.request(operation, []) });
    } finally {
      letGo(engine);
    }
  }
}
