package org.penlight;

/**
 * A load or a call failed. The message has the cause, where in the model it happened, and what to
 * do about it.
 */
public final class PenlightException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** In the order of the C interface's codes. Later releases may add some. */
  public enum Code {
    IO,
    INVALID_MODEL,
    UNSUPPORTED,
    INVALID_ARGUMENT,
    RAISED,
    OUT_OF_MEMORY,
    INTERNAL,
    CANCELLED,
    CLOSED,
    DEVICE
  }

  private final Code code;

  public PenlightException(Code code, String message) {
    super(message);
    this.code = code;
  }

  public Code code() {
    return code;
  }
}
