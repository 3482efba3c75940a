// Emscripten would start its threads as workers of the worker. Chromium often fails to end a worker that has such
// children, which then keeps its memory for good. So the page starts them, and Emscripten reaches them through ports.

/** The first message to each worker. */
export type Wiring = { helpers: MessagePort[] } | { caller: MessagePort };

/** Emscripten's script knows by this name that it is a thread. */
export const helperName = "em-pthread";

function standInForWorkers(ports: MessagePort[]): void {
  function Worker(script: string | URL): MessagePort {
    const port = ports.pop();
    if (!port) throw new Error("there is no further thread");
    port.postMessage(String(script));
    return port;
  }
  Object.assign(globalThis, { Worker });
}

function serve(caller: MessagePort): void {
  let loaded: Promise<unknown> | undefined;
  Object.assign(globalThis, { postMessage: caller.postMessage.bind(caller) });
  caller.onmessage = (event: MessageEvent<string>) => {
    if (loaded) loaded.then(() => self.onmessage?.(event) as unknown).catch(reportError);
    else loaded = import(/* @vite-ignore */ /* webpackIgnore: true */ event.data);
  };
}

/** In a worker. */
export function wire(wiring: Wiring): void {
  if ("helpers" in wiring) standInForWorkers(wiring.helpers);
  else serve(wiring.caller);
}
