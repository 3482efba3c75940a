package org.pytorch.executorch.extension.asr;

/** Called on the thread that transcribes. */
public interface AsrCallback {
  /** The next phrase. */
  void onToken(String token);

  /** Before transcribe throws. */
  default void onError(int errorCode, String message) {}
}
