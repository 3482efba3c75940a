package org.pytorch.executorch.extension.llm;

/** Called on the thread that generates. */
public interface LlmCallback {
  /** The next piece of the text, in whole characters. */
  void onResult(String result);

  /** Counts and times as JSON, at the end. */
  default void onStats(String stats) {}

  /** Before generate throws. */
  default void onError(int errorCode, String message) {}
}
