import type { Wire } from "../protocol.js";
import { Tensor } from "../tensor.js";
import { recordFromWire } from "../value.js";
import { type ModelFolder, openTask, Task, type TaskOptions } from "./task.js";

/** Any rate will do. The samples of several channels take turns. */
export interface Sound {
  samples: Float32Array | Int16Array;
  sampleRate: number;
  channels?: number;
}

export interface Segment {
  /** In seconds. */
  start: number;
  end: number;
  /** With the space before it, if the language has one, so that segments can simply be joined. */
  text: string;
}

export interface TranscriptionOptions {
  /** A code such as "en" or "de". By default it is detected at the first sound. */
  language?: string;
  /** Into English. */
  translate?: boolean;
  /** Cuts a clip into timed phrases. One that is longer than 30 seconds always is. */
  timestamps?: boolean;
  /** The most tokens for each 30 seconds. */
  maxTokens?: number;
  /** Ends the call. The segments so far are returned. */
  signal?: AbortSignal | undefined;
  /** Gets each segment once it is certain. What it throws ends the call. */
  onSegment?: ((segment: Segment) => void) | undefined;
}

export interface Transcript {
  text: string;
  segments: Segment[];
  /** Empty if there was only silence. */
  language: string;
  isCancelled: boolean;
}

/** Whisper, with all that goes before and after it. */
export class SpeechRecognizer extends Task {
  static load(folder: ModelFolder, options: TaskOptions = {}): Promise<SpeechRecognizer> {
    return openTask("speechRecognizer", folder, options, {}, (opened) => new SpeechRecognizer(opened));
  }

  async transcribe(sound: Sound, options: TranscriptionOptions = {}): Promise<Transcript> {
    const { samples, sampleRate, channels = 1 } = sound;
    const { signal, onSegment, ...rest } = options;
    const input = new Tensor(samples, [samples.length / channels, channels]);
    const onPart = onSegment && ((part: Wire) => onSegment(recordFromWire(part) as Segment));
    return (await this.run("transcribe", input, { ...rest, sampleRate }, { signal, onPart })) as Transcript;
  }
}
