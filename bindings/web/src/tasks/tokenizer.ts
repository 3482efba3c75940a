import { type ModelFolder, openTask, Task, type TaskOptions } from "./task.js";

export interface EncodeOptions {
  /** Adds those that the model expects around a text. It is on by default. */
  addSpecialTokens?: boolean;
  /** Takes the spelling of a special token for that token. Leave it off for a user's text. */
  parseSpecialTokens?: boolean;
  /** Cuts and pads as the tokenizer's file says. */
  applyLengths?: boolean;
}

/** For a model that is run as a `Module`, and takes token ids. */
export class Tokenizer extends Task {
  static load(folder: ModelFolder, options: Pick<TaskOptions, "signal" | "onProgress"> = {}): Promise<Tokenizer> {
    return openTask("tokenizer", folder, { ...options, threads: 1 }, {}, (opened) => new Tokenizer(opened));
  }

  async encode(text: string, options: EncodeOptions = {}): Promise<number[]> {
    return (await this.run("encode", text, { ...options })) as number[];
  }

  async decode(ids: readonly number[], options: { skipSpecialTokens?: boolean } = {}): Promise<string> {
    return (await this.run("decode", ids, options)) as string;
  }
}
