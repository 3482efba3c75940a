package org.pytorch.executorch;

import org.penlight.PenlightException;

/** A load or a call failed. Its cause is a {@link PenlightException}. */
public class ExecutorchRuntimeException extends RuntimeException {
  private static final long serialVersionUID = 1;

  // Those of ExecuTorch's codes that Penlight gives.
  public static final int INTERNAL = 0x01;
  public static final int INVALID_STATE = 0x02;
  public static final int NOT_SUPPORTED = 0x10;
  public static final int INVALID_ARGUMENT = 0x12;
  public static final int OPERATOR_MISSING = 0x14;
  public static final int MEMORY_ALLOCATION_FAILED = 0x21;
  public static final int ACCESS_FAILED = 0x22;
  public static final int INVALID_PROGRAM = 0x23;

  private final int errorCode;

  public ExecutorchRuntimeException(int errorCode, String details) {
    super(details);
    this.errorCode = errorCode;
  }

  /** An argument does not fit the model. */
  public static class ExecutorchInvalidArgumentException extends ExecutorchRuntimeException {
    private static final long serialVersionUID = 1;

    public ExecutorchInvalidArgumentException(String details) {
      super(INVALID_ARGUMENT, details);
    }
  }

  public static RuntimeException makeExecutorchException(int errorCode, String details) {
    return errorCode == INVALID_ARGUMENT
        ? new ExecutorchInvalidArgumentException(details)
        : new ExecutorchRuntimeException(errorCode, details);
  }

  public int getErrorCode() {
    return errorCode;
  }

  public String getDetailedError() {
    return getMessage();
  }

  /** Not one of ExecuTorch's methods. */
  public static ExecutorchRuntimeException from(PenlightException cause) {
    ExecutorchRuntimeException error =
        (ExecutorchRuntimeException) makeExecutorchException(codeFor(cause), cause.getMessage());
    error.initCause(cause);
    return error;
  }

  private static int codeFor(PenlightException cause) {
    switch (cause.code()) {
      case IO:
        return ACCESS_FAILED;
      case INVALID_MODEL:
        return INVALID_PROGRAM;
      case UNSUPPORTED:
        return cause.getMessage().contains("the operator ") ? OPERATOR_MISSING : NOT_SUPPORTED;
      case INVALID_ARGUMENT:
      case RAISED:
        return INVALID_ARGUMENT;
      case OUT_OF_MEMORY:
        return MEMORY_ALLOCATION_FAILED;
      case INTERNAL:
        return INTERNAL;
      default:
        return INVALID_STATE;
    }
  }
}
