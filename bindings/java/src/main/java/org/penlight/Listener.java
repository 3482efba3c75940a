package org.penlight;

/** Gets each part of a result as it comes, on the calling thread. What it throws ends the call. */
public interface Listener<T> {
  void accept(T part);
}
