/** In the order of the C interface's codes, which start at 1. */
export const errorCodes = [
  "io",
  "invalidModel",
  "unsupported",
  "invalidArgument",
  "raised",
  "outOfMemory",
  "internal",
  "cancelled",
  "closed",
] as const;

export type ErrorCode = (typeof errorCodes)[number];

/** Every failure. Its message has the cause, where in the model it happened, and what to do about it. */
export class PenlightError extends Error {
  override readonly name = "PenlightError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function cancellationBy(signal: AbortSignal): PenlightError {
  return new PenlightError("cancelled", "the call was cancelled", { cause: signal.reason });
}

export function parseUrl(url: string | URL, base?: string): URL {
  try {
    return new URL(url, base);
  } catch (cause) {
    throw new PenlightError("invalidArgument", `${String(url)} is not a URL`, { cause });
  }
}

export function allocateBytes(size: number, purpose: string): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(size);
  } catch (cause) {
    throw new PenlightError("outOfMemory", `out of memory: cannot allocate ${size} bytes for ${purpose}`, { cause });
  }
}

/** A copy that is not in shared memory, and has a buffer to itself, so that it can be handed to another thread. */
export function copyBytes(view: ArrayBufferView, purpose: string): Uint8Array<ArrayBuffer> {
  const copy = allocateBytes(view.byteLength, purpose);
  copy.set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  return copy;
}
