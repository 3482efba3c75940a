package org.penlight;

import org.penlight.internal.Calls;

/** Stops the calls that it is given to, with {@link PenlightException.Code#CANCELLED}. */
public final class Cancellation extends Calls {
  /** Any thread may call it. It lasts: later calls that are given this object fail at once. */
  public void cancel() {
    cancelAll();
  }
}
