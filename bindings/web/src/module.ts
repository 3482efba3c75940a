import type { Builds } from "./builds.js";
import { PenlightError } from "./error.js";
import { infoFromWire, type ModelInfo } from "./info.js";
import { type CommonLoadOptions, type Loader, openInWorker } from "./loading.js";
import type { Wire } from "./protocol.js";
import { type Opened, Session } from "./session.js";
import { nameOf, type Source } from "./sources.js";
import { classOf } from "./tensor.js";
import { type Argument, Arguments, fromWire, recordFromWire, toInt64, type Value } from "./value.js";

export interface LoadOptions extends CommonLoadOptions {
  /** The `.ptd` files that hold an ExecuTorch program's weights, if it keeps them outside. */
  dataFiles?: readonly Source[] | undefined;
  /** Puts the model in eval mode. Otherwise it is in the mode that it was saved in, as in PyTorch. */
  eval?: boolean | undefined;
  /** Loads a model even if none of its methods can run, so that `info` can tell why. */
  allowUnrunnable?: boolean | undefined;
}

export interface CallOptions {
  /** Stops the call at its next kernel or loop step. */
  signal?: AbortSignal | undefined;
}

export interface KernelTime {
  /** Such as "features.0.0". Empty for the root module's own code. */
  layer: string;
  /** What ran, with what was fused into it, such as "conv+bias+clamp". */
  kernel: string;
  milliseconds: number;
}

// Each URL is spelled out, which is how bundlers find the files.
const builds = (): Builds => ({
  plain: { script: new URL("./runtime.js", import.meta.url), code: new URL("./runtime.wasm", import.meta.url) },
  relaxed: {
    script: new URL("./runtime-relaxed.js", import.meta.url),
    code: new URL("./runtime-relaxed.wasm", import.meta.url),
  },
});

/** A loaded model, with one session of its state. After an error it is still usable. */
export class Module extends Session {
  readonly info: ModelInfo;

  private constructor(opened: Opened, info: ModelInfo) {
    super(opened);
    this.info = info;
  }

  /** Loads a `.pt`, `.ptl`, `.pt2` or `.pte`. The format is told from the content. */
  static async load(source: Source, options: LoadOptions = {}): Promise<Module> {
    const own = { eval: options.eval ?? false, allowUnrunnable: options.allowUnrunnable ?? false };
    const loader: Loader = {
      builds: builds(),
      sources: [source, ...(options.dataFiles ?? [])].map((each) => [nameOf(each), each]),
      load: (engine, files, common) => engine.request("loadModule", [files[0], files.slice(1), { ...common, ...own }]),
    };
    return await openInWorker(loader, options, async (opened) => {
      const { info, extraFiles } = await opened.engine.request("info", [opened.handle]);
      return new Module(opened, infoFromWire(info, extraFiles));
    });
  }

  /** Trailing arguments that have defaults may be left out. They are copied before this returns. */
  forward(args: readonly Argument[], options?: CallOptions): Promise<Value> {
    return this.call("forward", args, options);
  }

  async call(method: string, args: readonly Argument[] = [], options: CallOptions = {}): Promise<Value> {
    return fromWire(await this.#run("call", method, args, options));
  }

  /** Makes the call, and returns the kernels that it ran, in order, in place of its result. */
  async profile(method: string, args: readonly Argument[] = []): Promise<KernelTime[]> {
    return recordFromWire(await this.#run("profile", method, args, {})) as KernelTime[];
  }

  /** Arguments that fit what a .pt2 or .pte file declares for a method, with tensors of zeros. Null for other files. */
  async exampleArguments(method = "forward"): Promise<Value[] | null> {
    return fromWire(await this.request("exampleArguments", [method])) as Value[] | null;
  }

  /** A further session, with the state that the file has. It shares the weights, and is closed on its own. */
  newSession(): Promise<Module> {
    return this.another("newSession", (opened) => new Module(opened, this.info));
  }

  /** The same with a copy of this session's state, modes and random numbers, as they are now. */
  fork(): Promise<Module> {
    return this.another("fork", (opened) => new Module(opened, this.info));
  }

  /** Gives this session the file's state and modes again. */
  reset(): Promise<void> {
    return this.request("reset", []);
  }

  /** PyTorch's switch for dropout and running statistics. */
  train(mode = true): Promise<void> {
    return this.request("train", [mode]);
  }

  eval(): Promise<void> {
    return this.train(false);
  }

  isTraining(): Promise<boolean> {
    return this.request("isTraining", []);
  }

  /** Restarts the module's random numbers, as `torch.manual_seed` does. */
  async seed(seed: number | bigint): Promise<void> {
    await this.request("seed", [typeof seed === "bigint" ? seed : toInt64(seed, "a seed")]);
  }

  async #run(how: "call" | "profile", method: string, args: readonly Argument[], options: CallOptions): Promise<Wire> {
    if (classOf(args) !== "Array") {
      throw new PenlightError("invalidArgument", "the arguments must be in an array, as in forward([tensor])");
    }
    const given = new Arguments();
    const { result, written } = await this.request(how, [method, given.toWire(args) as Wire[]], options);
    given.takeWrites(written);
    return result;
  }
}
