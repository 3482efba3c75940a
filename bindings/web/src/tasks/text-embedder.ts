import type { Opened } from "../session.js";
import type { Tensor } from "../tensor.js";
import { type ModelFolder, openTask, Task, type TaskOptions } from "./task.js";

export interface EmbeddingOptions {
  /** One of the model's own prompts, such as "query", to go before each text. */
  promptName?: string;
  /** Scales each vector to length 1, even if the model's own settings do not. */
  normalize?: boolean;
  signal?: AbortSignal | undefined;
}

interface Sizes {
  dimensions: number;
  maxTokens: number;
}

/** A sentence-transformers model, with its tokenizer and its pooling. */
export class TextEmbedder extends Task {
  readonly dimensions: number;
  /** A text is cut after so many. */
  readonly maxTokens: number;

  private constructor(opened: Opened, sizes: Sizes) {
    super(opened);
    this.dimensions = sizes.dimensions;
    this.maxTokens = sizes.maxTokens;
  }

  static load(folder: ModelFolder, options: TaskOptions = {}): Promise<TextEmbedder> {
    return openTask("textEmbedder", folder, options, {}, async (opened, info) => {
      return new TextEmbedder(opened, (await info()) as Sizes);
    });
  }

  /** A vector for each text. */
  async embed(texts: readonly string[], options: EmbeddingOptions = {}): Promise<Float32Array[]> {
    const { signal, ...settings } = options;
    const numbers = ((await this.run("embed", texts, settings, { signal })) as Tensor).toFloat32();
    const { dimensions } = this;
    return Array.from({ length: numbers.length / dimensions }, (_, i) =>
      numbers.slice(i * dimensions, (i + 1) * dimensions),
    );
  }
}
