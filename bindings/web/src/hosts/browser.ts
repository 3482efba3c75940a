// What differs between a browser and Node. node.ts has the same functions, and package.json chooses.

import { parseUrl } from "../error.js";
import { buffersIn, type Port, type Reply, type Request, type WorkerPort } from "../protocol.js";
import { helperName, wire, type Wiring } from "./helper-threads.js";

export function canShareMemory(): boolean {
  return globalThis.crossOriginIsolated;
}

export function coreCount(): number {
  return navigator.hardwareConcurrency;
}

/** A URL to download, or the file itself. */
export function resolve(source: string | URL): Promise<URL | Blob> {
  return Promise.resolve(parseUrl(source, "document" in globalThis ? document.baseURI : location.href));
}

/** The names and the places of the files in a folder. Undefined if it is none that can be listed. */
export const listFolder: (folder: string | URL) => Promise<[string, string][] | undefined> = () =>
  Promise.resolve(undefined);

const importers = new Map<string, string>();

/** A worker's script must come from the page's own site, but it may import one from another, such as a CDN. */
export function startableScript(script: string): string | undefined {
  if (new URL(script).origin === origin) return script;
  const importer =
    importers.get(script) ??
    URL.createObjectURL(new Blob([`import ${JSON.stringify(script)};`], { type: "text/javascript" }));
  importers.set(script, importer);
  return importer;
}

export function startWorker(helperThreads: number, onFailure: (reason: string) => void): WorkerPort {
  // Not in the `new Worker(...)` itself, where a bundler would take it for source, and rebuild it.
  const script = new URL("./worker.js", import.meta.url).href;
  const start = (name: string, wiring: Wiring, ports: MessagePort[]): Worker => {
    const worker = new Worker(startableScript(script) ?? script, { type: "module", name });
    worker.onerror = (event) => {
      event.preventDefault();
      onFailure(event.message || `${script} could not be loaded`);
    };
    worker.postMessage(wiring, ports);
    return worker;
  };
  const channels = Array.from({ length: helperThreads }, () => new MessageChannel());
  const ports = channels.map(({ port1 }) => port1);
  const worker = start("Penlight", { helpers: ports }, ports);
  const helpers = channels.map(({ port2 }) => start(helperName, { caller: port2 }, [port2]));
  return {
    send: (request) => worker.postMessage(request, [...buffersIn(request.args)]),
    listen: (receive) => (worker.onmessage = (event: MessageEvent<Reply>) => receive(event.data)),
    setAwaited: () => undefined,
    terminate: () => [worker, ...helpers].forEach((each) => each.terminate()),
  };
}

/** In the worker. */
export function portToPage(): Port<Reply, Request> {
  return {
    send: (reply) => postMessage(reply, { transfer: [...buffersIn(reply)] }),
    listen(receive) {
      onmessage = (first: MessageEvent<Wiring>) => {
        onmessage = (event: MessageEvent<Request>) => receive(event.data);
        wire(first.data);
      };
    },
  };
}
