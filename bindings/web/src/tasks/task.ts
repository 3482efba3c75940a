// What the tasks share: loading a folder, and running a method.

import { listFolder } from "#host";

import type { Builds } from "../builds.js";
import type { Watchers } from "../engine.js";
import { PenlightError } from "../error.js";
import { type CommonLoadOptions, type Loader, openInWorker } from "../loading.js";
import { type Opened, Session } from "../session.js";
import { nameOf, type Source } from "../sources.js";
import { type Argument, Arguments, recordFromWire, settingsToWire } from "../value.js";

/**
 * The files of an exported model's folder: a list of URLs or of Files, or an object from each one's name in the folder
 * to its source. In Node it may also be the folder's path.
 */
export type ModelFolder = Iterable<Source> | Readonly<Record<string, Source>> | string | URL;

export type TaskOptions = CommonLoadOptions;

// In the order of the C interface's.
const kinds = ["languageModel", "speechRecognizer", "textEmbedder", "tokenizer"] as const;

// Each URL is spelled out, which is how bundlers find the files.
const builds = (): Builds => ({
  plain: { script: new URL("./with-tasks.js", import.meta.url), code: new URL("./with-tasks.wasm", import.meta.url) },
  relaxed: {
    script: new URL("./with-tasks-relaxed.js", import.meta.url),
    code: new URL("./with-tasks-relaxed.wasm", import.meta.url),
  },
});

// A file from a folder that was picked has that folder's name before its own.
function nameInFolder(source: Source): string {
  const path = source instanceof Blob && "webkitRelativePath" in source ? String(source.webkitRelativePath) : "";
  return path ? path.slice(path.indexOf("/") + 1) : nameOf(source);
}

async function filesOf(folder: ModelFolder): Promise<[string, Source][]> {
  if (typeof folder === "string" || folder instanceof URL) {
    const files = await listFolder(folder);
    if (files) return files;
    throw new PenlightError(
      "invalidArgument",
      "a folder on a server can't be listed; give an array of its files' URLs",
    );
  }
  if (!(Symbol.iterator in folder)) return Object.entries(folder);
  const files = Array.from(folder, (source): [string, Source] => [nameInFolder(source), source]);
  const repeated = files.find(([name], index) => files.findIndex(([other]) => other === name) !== index);
  if (!repeated) return files;
  const hint = 'name each by its place in the folder, as in { "1_Pooling/config.json": url }';
  throw new PenlightError("invalidArgument", `two of the files are named ${repeated[0]}\n  hint: ${hint}`);
}

/** `finish` gets a function that asks for the task's "info". */
export async function openTask<T>(
  kind: (typeof kinds)[number],
  folder: ModelFolder,
  options: TaskOptions,
  settings: Record<string, Argument>,
  finish: (opened: Opened, info: () => Promise<unknown>) => Promise<T> | T,
): Promise<T> {
  // Hidden files, such as .git and .DS_Store, are never read, nor is the model by a tokenizer.
  const unread = kind === "tokenizer" ? /(^|\/)\.|\.(pt[2del]?|safetensors)$/ : /(^|\/)\./;
  const loader: Loader = {
    builds: builds(),
    sources: (await filesOf(folder)).filter(([name]) => !unread.test(name)),
    load: (engine, files, common) =>
      engine.request("loadTask", [kinds.indexOf(kind), files, common, settingsToWire(settings)]),
  };
  return openInWorker(loader, options, async (opened) =>
    finish(opened, async () =>
      recordFromWire(await opened.engine.request("runTask", [opened.handle, "info", null, null, false])),
    ),
  );
}

export abstract class Task extends Session {
  /** @internal */
  protected async run(
    method: string,
    input: Argument,
    settings: Record<string, Argument>,
    watchers: Watchers = {},
  ): Promise<unknown> {
    const given = new Arguments().toWire(input);
    const listens = watchers.onPart !== undefined;
    return recordFromWire(await this.request("runTask", [method, given, settingsToWire(settings), listens], watchers));
  }
}
