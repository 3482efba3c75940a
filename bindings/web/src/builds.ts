// Choosing and compiling one of the WebAssembly builds.

import { resolve } from "#host";

import { messageOf, PenlightError } from "./error.js";
import { download } from "./sources.js";

export interface Build {
  script: URL;
  code: URL;
}

export interface Builds {
  plain: Build;
  relaxed: Build;
}

// Whether a function is valid that gives three vectors of zeros to this instruction.
function hasInstruction(...opcode: number[]): boolean {
  const zeros = [0x41, 0, 0xfd, 0x11]; // i32.const 0, i32x4.splat
  const body = [0, ...zeros, ...zeros, ...zeros, 0xfd, ...opcode, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const givesVector = [1, 5, 1, 0x60, 0, 1, 0x7b, 3, 2, 1, 0];
  return WebAssembly.validate(Uint8Array.of(...header, ...givesVector, 10, body.length + 2, 1, body.length, ...body));
}

export function hasRelaxedSimd(): boolean {
  return hasInstruction(0x85, 0x02); // f32x4.relaxed_madd
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  const found = await resolve(url);
  const response = found instanceof URL ? await download(found) : new Response(found);
  try {
    // Only a stream is compiled as it arrives, and has its machine code cached, but it needs the right type.
    return await (response.headers.get("content-type") === "application/wasm"
      ? WebAssembly.compileStreaming(response)
      : WebAssembly.compile(await response.arrayBuffer()));
  } catch (cause) {
    const hint = "check that the server gives that file; the browser needs WebAssembly's SIMD and exceptions";
    throw new PenlightError("unsupported", `cannot compile ${url.href}: ${messageOf(cause)}\n  hint: ${hint}`, {
      cause,
    });
  }
}

const compiled = new Map<string, Promise<WebAssembly.Module>>();

/** Once for the page, so that its workers share the machine code. A failure is tried again. */
export function compileOnce(url: URL): Promise<WebAssembly.Module> {
  let code = compiled.get(url.href);
  if (!code) {
    compiled.set(url.href, (code = compile(url)));
    code.catch(() => compiled.delete(url.href));
  }
  return code;
}
