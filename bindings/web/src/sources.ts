// Reading a model's files, from wherever they are.

import { resolve } from "#host";

import { allocateBytes, cancellationBy, copyBytes, messageOf, PenlightError } from "./error.js";
import type { NamedBytes } from "./protocol.js";
import { classOf } from "./tensor.js";

/** A URL, a `File`, or bytes. In Node a string may also be a path. */
export type Source = string | URL | Blob | ArrayBuffer | ArrayBufferView;

/** In bytes, of all the model's files. `total` is undefined if a server does not tell. */
export interface Progress {
  loaded: number;
  total: number | undefined;
}

interface Opened {
  name: string;
  /** What the source says beforehand. A download may turn out otherwise. */
  size: number | undefined;
  content: ReadableStream<Uint8Array> | ArrayBufferView;
}

// No block of WebAssembly's memory can be larger.
const largestFile = 2 ** 31 - 1;

function requireRoom(name: string, size: number): void {
  if (size <= largestFile) return;
  throw new PenlightError(
    "outOfMemory",
    `${name} is too large for WebAssembly's memory: it has ${(size / 2 ** 30).toFixed(1)} GiB, and the most is 2 GiB` +
      "\n  hint: export the model with 8-bit or 4-bit weights",
  );
}

/** The file's own name, which errors then speak of. */
export function nameOf(source: Source): string {
  if (source instanceof Blob && "name" in source) return String(source.name);
  if (typeof source !== "string" && !(source instanceof URL)) return "model";
  return (
    /([^/\\]*[^/\\.])$/.exec(
      String(source)
        .replace(/[?#].*/s, "")
        .slice(-100),
    )?.[1] ?? "model"
  );
}

export async function download(url: URL, signal?: AbortSignal): Promise<Response> {
  // A query may be a secret, and an error is often shown or logged.
  const shown = url.host ? `${url.origin}${url.pathname}` : `a ${url.protocol} URL`;
  const response = await fetch(url, { signal: signal ?? null }).catch((cause: unknown) => {
    const hint = "check the connection and the address; another site must allow it, by CORS";
    throw new PenlightError("io", `cannot download ${shown}: ${messageOf(cause)}\n  hint: ${hint}`, { cause });
  });
  if (response.ok) return response;
  await response.body?.cancel();
  throw new PenlightError("io", `cannot download ${shown}: the server said ${response.status} ${response.statusText}`);
}

async function open(name: string, source: Source, signal: AbortSignal): Promise<Opened> {
  const found = typeof source === "string" || source instanceof URL ? await resolve(source) : source;
  if (found instanceof Blob) return { name, size: found.size, content: found.stream() };
  if (found instanceof URL) {
    const { headers, body } = await download(found, signal);
    const length = headers.has("content-encoding") ? null : headers.get("content-length");
    return { name, size: length === null ? undefined : Number(length), content: body ?? new Uint8Array() };
  }
  if (!ArrayBuffer.isView(found) && classOf(found) !== "ArrayBuffer") {
    throw new PenlightError("invalidArgument", `a model comes from a URL, a File or bytes, but got ${classOf(found)}`);
  }
  // At once, since the caller may change them while the other files arrive.
  requireRoom(name, found.byteLength);
  const content = copyBytes(ArrayBuffer.isView(found) ? found : new Uint8Array(found), name);
  return { name, size: content.length, content };
}

async function read(file: Opened, advance: (bytes: number) => void): Promise<NamedBytes> {
  const { name, content } = file;
  if (ArrayBuffer.isView(content)) {
    advance(content.byteLength);
    return { name, bytes: content as Uint8Array<ArrayBuffer> };
  }
  const reader = content.getReader();
  try {
    let bytes = allocateBytes(file.size ?? 1 << 16, name);
    for (let size = 0; ;) {
      const { done, value } = await reader.read().catch((cause: unknown) => {
        throw new PenlightError("io", `reading ${name} broke off after ${size} bytes: ${messageOf(cause)}`, { cause });
      });
      if (done) return { name, bytes: bytes.subarray(0, size) };
      if (size + value.length > bytes.length) {
        requireRoom(name, size + value.length);
        const larger = allocateBytes(Math.min(2 * (size + value.length), largestFile), name);
        larger.set(bytes);
        bytes = larger;
      }
      bytes.set(value, size);
      size += value.length;
      advance(value.length);
    }
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

/** Reads them side by side. The first failure ends all. */
export async function readSources(
  sources: [name: string, source: Source][],
  signal: AbortSignal | undefined,
  onProgress: ((progress: Progress) => void) | undefined,
): Promise<NamedBytes[]> {
  const failure = new AbortController();
  const end = signal ? AbortSignal.any([signal, failure.signal]) : failure.signal;
  try {
    const files = await Promise.all(sources.map(([name, source]) => open(name, source, end)));
    let expected: number | undefined = 0;
    for (const { name, size } of files) {
      requireRoom(name, size ?? 0);
      expected = expected === undefined || size === undefined ? undefined : expected + size;
    }
    let loaded = 0;
    const advance = (bytes: number): void => {
      end.throwIfAborted();
      loaded += bytes;
      onProgress?.({ loaded, total: expected !== undefined && loaded <= expected ? expected : undefined });
    };
    return await Promise.all(files.map((file) => read(file, advance)));
  } catch (error) {
    failure.abort();
    throw signal?.aborted ? cancellationBy(signal) : error;
  }
}
