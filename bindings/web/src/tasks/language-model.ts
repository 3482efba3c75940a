import type { Wire } from "../protocol.js";
import type { Opened } from "../session.js";
import type { Argument } from "../value.js";
import { type ModelFolder, openTask, Task, type TaskOptions } from "./task.js";

export interface LanguageModelOptions extends TaskOptions {
  /** The most tokens in a prompt and its answer together, for a file that does not tell, or to use fewer. */
  contextLength?: number | undefined;
}

export interface Message {
  role: string;
  content: string;
  /** Further members for the chat template, such as `tool_calls`. */
  fields?: object;
}

/** A setting of the sampling that is left out comes from the model's `generation_config.json`. */
export interface GenerationOptions {
  /** By default it goes on until a stop, or the end of the context. */
  maxTokens?: number;
  /** 0 takes the likeliest token. */
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repetitionPenalty?: number;
  seed?: number | bigint;
  /** The answer ends before the first of these. */
  stopStrings?: readonly string[];
  /** In place of the model's own. */
  stopTokens?: readonly number[];
  /** Holds the answer to JSON that fits this schema. */
  jsonSchema?: object;
  /** For a chat: when the context is full, forgets the oldest turns, but not the system's first message. */
  dropOldestTurns?: boolean;
  /** For a chat: further variables for its template. */
  templateVariables?: object;
  /** Ends the answer. What has been written so far is returned. */
  signal?: AbortSignal | undefined;
  /** Gets the answer piece by piece, in whole characters. What it throws ends the call. */
  onText?: ((text: string) => void) | undefined;
}

export interface Generation {
  text: string;
  stop: "finished" | "max_tokens" | "context_full" | "cancelled";
  /** The new tokens, without the stop token. */
  ids: number[];
  promptIds: number[];
  /** How many of the prompt's first tokens the cache still had from the call before. */
  reusedTokens: number;
  droppedMessages: number;
  /** Each is 0 if there was nothing to time. */
  prefillTokensPerSecond: number;
  decodeTokensPerSecond: number;
}

function asJson(value: object | undefined): string | undefined {
  return value && JSON.stringify(value);
}

/** A decoder with its tokenizer, its chat template and one cache. */
export class LanguageModel extends Task {
  readonly contextLength: number;

  private constructor(opened: Opened, contextLength: number) {
    super(opened);
    this.contextLength = contextLength;
  }

  static load(folder: ModelFolder, options: LanguageModelOptions = {}): Promise<LanguageModel> {
    return openTask(
      "languageModel",
      folder,
      options,
      { contextLength: options.contextLength },
      async (opened, info) => {
        const { contextLength } = (await info()) as { contextLength: number };
        return new LanguageModel(opened, contextLength);
      },
    );
  }

  /** Answers a whole conversation. What the cache has of it from the call before is not computed again. */
  async chat(messages: readonly Message[], options: GenerationOptions = {}): Promise<Generation> {
    const input = messages.map(({ role, content, fields }) => ({ role, content, fields: asJson(fields) }));
    return await this.#answer("chat", input, options);
  }

  /** Continues a text, in which special tokens may be spelled, or a list of token ids. */
  generate(prompt: string | readonly number[], options: GenerationOptions = {}): Promise<Generation> {
    return this.#answer("generate", prompt, options);
  }

  /** The same model with an empty cache of its own, for another conversation. */
  newSession(): Promise<LanguageModel> {
    return this.another("newSession", (opened) => new LanguageModel(opened, this.contextLength));
  }

  async #answer(method: string, input: Argument, options: GenerationOptions): Promise<Generation> {
    const { signal, onText, jsonSchema, templateVariables, ...rest } = options;
    const settings = { ...rest, jsonSchema: asJson(jsonSchema), templateVariables: asJson(templateVariables) };
    const onPart = onText && ((part: Wire) => onText(part as string));
    return (await this.run(method, input, settings, { signal, onPart })) as Generation;
  }
}
