// An entry of its own, so that a page that only runs models never fetches the larger build.

export {
  type Generation,
  type GenerationOptions,
  LanguageModel,
  type LanguageModelOptions,
  type Message,
} from "./tasks/language-model.js";
export {
  type Segment,
  type Sound,
  SpeechRecognizer,
  type Transcript,
  type TranscriptionOptions,
} from "./tasks/speech-recognizer.js";
export type { ModelFolder, TaskOptions } from "./tasks/task.js";
export { type EmbeddingOptions, TextEmbedder } from "./tasks/text-embedder.js";
export { type EncodeOptions, Tokenizer } from "./tasks/tokenizer.js";
