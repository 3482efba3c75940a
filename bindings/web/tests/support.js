// A server on loopback, and the browser.

import { execFileSync } from "node:child_process";
import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { chromium } from "playwright-core";

export const root = fileURLToPath(new URL("../../../", import.meta.url));

const types = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".css": "text/css",
  ".wasm": "application/wasm",
};

// Downloads that go wrong. The first part of a path chooses one, and the rest is a file's.
const faults = {
  blank: (response) => response.setHeader("content-type", "text/html").end("<!doctype html><title>Test</title>"),
  cut: (response) => response.setHeader("content-length", 100_000).write("PK", () => response.destroy()),
  stalled: (response) => response.setHeader("content-length", 100_000).write("PK"),
  huge: (response) => response.setHeader("content-length", 3 * 2 ** 30).write("PK"),
  gzipped: async (response, file) =>
    response.setHeader("content-encoding", "gzip").end(gzipSync(Buffer.concat(await createReadStream(file).toArray()))),
};

export async function serve(folder, { isolated = false, headers = {}, absent = [] } = {}) {
  const requested = [];
  const server = createServer((request, response) => {
    const path = new URL(request.url, "http://127.0.0.1").pathname.replace(/\/$/, "/index.html");
    requested.push(path);
    for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
    if (isolated) {
      response.setHeader("cross-origin-opener-policy", "same-origin");
      response.setHeader("cross-origin-embedder-policy", "require-corp");
    }
    const [, first, ...rest] = path.split("/");
    if (Object.hasOwn(faults, first)) return void faults[first](response, join(folder, ...rest));
    const file = join(folder, path);
    const status = statSync(file, { throwIfNoEntry: false });
    if (!status?.isFile() || absent.includes(path)) return void response.writeHead(404).end();
    response.setHeader("content-type", types[extname(file)] ?? "application/octet-stream");
    createReadStream(file).pipe(response.setHeader("content-length", status.size));
  });
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requested,
    close() {
      server.closeAllConnections();
      return new Promise((closed) => server.close(closed));
    },
  };
}

export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
