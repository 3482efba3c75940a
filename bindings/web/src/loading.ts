// From a model's sources to a worker that has loaded it.

import { canShareMemory, coreCount } from "#host";

import { type Builds, compileOnce, hasRelaxedSimd } from "./builds.js";
import { Engine } from "./engine.js";
import { cancellationBy, PenlightError } from "./error.js";
import type { Handle, NamedBytes, WireOptions } from "./protocol.js";
import type { Opened } from "./session.js";
import { type Progress, readSources, type Source } from "./sources.js";
import { toInt64 } from "./value.js";

const quantizations = ["none", "float16", "int8", "int4"] as const;

export type Limit =
  "memory_bytes" | "milliseconds" | "load_steps" | "inflated_bytes" | "nesting" | "call_depth" | "rank";

export interface CommonLoadOptions {
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: Progress) => void) | undefined;
  /** The most for one call. By default one for each core, up to four. Without isolation there is one, whatever it is. */
  threads?: number | undefined;
  /** What the weights of linear layers and embeddings become. That changes the results a little. */
  quantize?: (typeof quantizations)[number] | undefined;
  /** What the model may ask for. Past a limit, the load or the call fails with an error that names it. */
  limits?: Partial<Record<Limit, number>> | undefined;
  /** Compares the weights with their checksums, in the formats that have them. It is on by default. */
  verifyChecksums?: boolean | undefined;
  /** The most memory to spend on larger, faster forms of the weights. */
  extraWeightBytes?: number | undefined;
  /** False keeps to the instructions that round alike on every device, and are slower. */
  relaxedSimd?: boolean | undefined;
}

export interface Loader {
  builds: Builds;
  sources: [name: string, source: Source][];
  load(engine: Engine, files: NamedBytes[], options: WireOptions): Promise<Handle>;
}

function wholeNumber(name: string, value: number, most: number): number {
  if (Number.isInteger(value) && value >= 0 && value <= most) return value;
  throw new PenlightError("invalidArgument", `${name} must be a whole number from 0 to ${most}, got ${value}`);
}

function toWireOptions(options: CommonLoadOptions): WireOptions {
  const { quantize = "none", extraWeightBytes } = options;
  if (!quantizations.includes(quantize)) {
    throw new PenlightError("invalidArgument", `quantize must be one of ${quantizations.join(", ")}, got ${quantize}`);
  }
  // A page can't tell a phone's slow cores from its fast ones, of which there are seldom more than four.
  const threads = wholeNumber("threads", options.threads ?? 0, 64) || Math.min(coreCount(), 4);
  return {
    threads: canShareMemory() ? threads : 1,
    quantize: quantizations.indexOf(quantize),
    limits: Object.entries(options.limits ?? {}).map(([name, value]) => [name, toInt64(value, `the limit ${name}`)]),
    eval: false,
    verifyChecksums: options.verifyChecksums ?? true,
    allowUnrunnable: false,
    extraWeightBytes: extraWeightBytes && wholeNumber("extraWeightBytes", extraWeightBytes, 2 ** 31 - 1),
  };
}

/** `finish` makes the session. If anything fails, the worker and the downloads end. */
export async function openInWorker<T>(
  loader: Loader,
  options: CommonLoadOptions,
  finish: (opened: Opened) => Promise<T>,
): Promise<T> {
  const { signal } = options;
  if (signal?.aborted) throw cancellationBy(signal);
  const wireOptions = toWireOptions(options);
  const { threads } = wireOptions;
  const relaxedSimd = options.relaxedSimd !== false && hasRelaxedSimd();
  const build = relaxedSimd ? loader.builds.relaxed : loader.builds.plain;
  const engine = new Engine(threads - 1);
  const reading = new AbortController();
  let abort = (): void => undefined;
  const aborted = new Promise<never>((_, reject) => {
    abort = () => signal && reject(cancellationBy(signal));
  });
  signal?.addEventListener("abort", abort);

  const start = async (): Promise<void> => {
    await engine.request("start", [build.script.href, await compileOnce(build.code), threads - 1]);
  };
  const load = async (): Promise<T> => {
    const [files] = await Promise.all([readSources(loader.sources, reading.signal, options.onProgress), start()]);
    return finish({ engine, threads, relaxedSimd, handle: await loader.load(engine, files, wireOptions) });
  };
  try {
    return await Promise.race([load(), aborted]);
  } catch (error) {
    reading.abort();
    engine.end(new PenlightError("closed", "the load failed"));
    throw error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}
