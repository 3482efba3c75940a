package org.penlight.internal;

import java.util.HashSet;
import java.util.Set;

/**
 * The calls in progress under one cancellation. Each has a native handle of its own, so none
 * outlives its call.
 */
public abstract class Calls {
  private final Set<Long> handles = new HashSet<>();
  private boolean isCancelled;

  protected final synchronized void cancelAll() {
    isCancelled = true;
    for (long handle : handles) {
      Native.cancel(handle);
    }
  }

  final synchronized long begin() {
    long handle = Native.newCancellation();
    handles.add(handle);
    if (isCancelled) {
      Native.cancel(handle);
    }
    return handle;
  }

  final synchronized void end(long handle) {
    handles.remove(handle);
    Native.freeCancellation(handle);
  }
}
