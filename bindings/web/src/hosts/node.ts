// Node's forms of the functions in browser.ts.

import { openAsBlob } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parentPort, Worker } from "node:worker_threads";

import { messageOf, parseUrl, PenlightError } from "../error.js";
import { buffersIn, type Port, type Reply, type Request, type WorkerPort } from "../protocol.js";

export function canShareMemory(): boolean {
  return true;
}

export function coreCount(): number {
  return availableParallelism();
}

function pathOf(source: string | URL): string | undefined {
  if (/^(https?|data|blob):/i.test(String(source))) return undefined;
  return /^file:/i.test(String(source)) ? fileURLToPath(source) : String(source);
}

export async function resolve(source: string | URL): Promise<URL | Blob> {
  const path = pathOf(source);
  if (path === undefined) return parseUrl(source);
  try {
    if (!(await stat(path)).isFile()) throw new Error("it is a folder or a device");
    return await openAsBlob(path);
  } catch (cause) {
    throw new PenlightError("io", `cannot open ${path}: ${messageOf(cause)}`, { cause });
  }
}

export async function listFolder(folder: string | URL): Promise<[string, string][] | undefined> {
  const path = pathOf(folder);
  if (path === undefined) return undefined;
  try {
    const files: [string, string][] = [];
    for (const name of await readdir(path, { recursive: true })) {
      if ((await stat(join(path, name))).isFile()) files.push([name.replaceAll("\\", "/"), join(path, name)]);
    }
    return files;
  } catch (cause) {
    throw new PenlightError("io", `cannot list the folder ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** Emscripten's script finds itself. */
export const startableScript: (script: string) => string | undefined = () => undefined;

/** Here the worker starts its own threads. */
export function startWorker(_helperThreads: number, onFailure: (reason: string) => void): WorkerPort {
  // The process's own flags, such as --input-type, may not suit a worker.
  const worker = new Worker(new URL("./node-worker.js", import.meta.url), { execArgv: [] });
  worker.on("error", (error) => onFailure(messageOf(error)));
  worker.on("exit", (status) => onFailure(`it exited with status ${status}`));
  return {
    send: (request) => worker.postMessage(request, [...buffersIn(request.args)]),
    listen: (receive) => worker.on("message", receive),
    setAwaited: (isAwaited) => (isAwaited ? worker.ref() : worker.unref()),
    terminate: () => void worker.terminate(),
  };
}

export function portToPage(): Port<Reply, Request> {
  return {
    send: (reply) => parentPort?.postMessage(reply, [...buffersIn(reply)]),
    listen: (receive) => parentPort?.on("message", receive),
  };
}
