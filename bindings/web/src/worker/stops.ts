// The worker's side of a `Stop`.

import type { Stop } from "../protocol.js";

// Asking for a URL takes about a millisecond.
const millisecondsBetweenRequests = 50;

function exists(url: string): boolean {
  const request = new XMLHttpRequest();
  try {
    request.open("GET", url, false);
    request.send();
    return true;
  } catch {
    return false;
  }
}

// A content security policy may forbid every blob, which must not look like a cancellation.
function canReadBlobs(): boolean {
  const url = URL.createObjectURL(new Blob());
  const can = exists(url);
  URL.revokeObjectURL(url);
  return can;
}

/** A function that says whether the page has pulled it. It is cheap enough to ask at every kernel. */
export function watch(stop: Stop): () => boolean {
  if (typeof stop !== "string") return () => Atomics.load(stop, 0) !== 0;
  let due = Date.now() + millisecondsBetweenRequests;
  return () => {
    if (Date.now() < due) return false;
    const isThere = exists(stop);
    due = isThere ? Date.now() + millisecondsBetweenRequests : Infinity;
    return !isThere && canReadBlobs();
  };
}
