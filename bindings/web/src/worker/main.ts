// The worker's entry. It answers one request at a time.

import { portToPage } from "#host";

import { messageOf, PenlightError } from "../error.js";
import type { Operations, Reply, Request } from "../protocol.js";
import { Server } from "./operations.js";
import { Runtime } from "./runtime.js";

const page = portToPage();
let server: Server;

async function perform({ operation, args, stop }: Request): Promise<unknown> {
  if (operation === "start") {
    const runtime = await Runtime.start(...(args as Parameters<Operations["start"]>));
    server = new Server(runtime, (part) => page.send({ part }));
    return undefined;
  }
  server.stop = stop;
  try {
    const result = (server[operation] as (...args: unknown[]) => unknown)(...args);
    server.runtime.endRequest();
    return result;
  } catch (error) {
    if (error instanceof PenlightError) server.runtime.endRequest();
    throw error;
  }
}

// Anything but Penlight's own errors, such as a trap, has left its memory in an unknown state.
function failureFrom(error: unknown): Reply {
  if (error instanceof PenlightError) return { code: error.code, message: error.message, isFatal: false };
  return {
    code: "internal",
    message: `Penlight stopped: ${messageOf(error)}\n  hint: load the model again`,
    isFatal: true,
  };
}

page.listen((request) => {
  perform(request)
    .then((result) => page.send({ result }))
    .catch((error: unknown) => page.send(failureFrom(error)));
});
