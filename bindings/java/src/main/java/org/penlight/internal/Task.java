package org.penlight.internal;

import java.util.Map;
import org.penlight.Listener;
import org.penlight.LoadOptions;
import org.penlight.PenlightException;

/** A task of tasks/c_api.h. It is freed when it has been closed and its last call has ended. */
public final class Task {
  /** In the order of the C interface's. */
  public enum Kind {
    LANGUAGE_MODEL,
    SPEECH_RECOGNIZER,
    TEXT_EMBEDDER
  }

  /** Nothing may be thrown through native code, so what a listener throws cancels the call. */
  static final class Delivery {
    private final Listener<Object> listener;
    private final long signal;
    private Throwable failure;

    Delivery(Listener<Object> listener, long signal) {
      this.listener = listener;
      this.signal = signal;
    }

    void pass(long part) {
      try {
        if (listener != null && failure == null) {
          listener.accept(Values.read(part));
        }
      } catch (Throwable thrown) {
        failure = thrown;
        Native.cancel(signal);
      }
    }
  }

  private long handle;
  private int users;
  private boolean isClosed;

  /** The tokenizer may be null. */
  public Task(Kind kind, String path, String tokenizer, LoadOptions options) {
    try (Options settings = new Options(options, Model.Api.PLAIN);
        Values values = new Values()) {
      Fields chosen =
          new Fields().with("tokenizer", tokenizer == null ? null : Model.name(tokenizer, "path"));
      handle =
          Native.loadTask(
              kind.ordinal(),
              Model.name(path, "path"),
              settings.handle,
              values.add(chosen.entries));
    }
  }

  Task(Kind kind, Model model, Map<String, byte[]> files) {
    long module = model.acquire();
    try (Values values = new Values()) {
      handle = Native.taskFromModule(kind.ordinal(), module, values.add(files));
    } finally {
      model.release();
    }
  }

  private Task(long handle) {
    this.handle = handle;
  }

  /** Takes and gives what {@link Values} describes. The last two may be null. */
  public Object run(
      String method, Object input, Fields settings, Listener<Object> listener, Calls cancellation) {
    long task = acquire();
    Calls calls = cancellation != null ? cancellation : new Calls() {};
    long signal = 0;
    try (Values values = new Values()) {
      signal = calls.begin();
      Delivery delivery = new Delivery(listener, signal);
      long result =
          values.own(
              Native.runTask(
                  task,
                  Values.encode(method),
                  values.add(input),
                  values.add(settings.entries),
                  delivery,
                  signal));
      Task.<RuntimeException>rethrow(delivery.failure);
      return Values.read(result);
    } finally {
      if (signal != 0) {
        calls.end(signal);
      }
      release();
    }
  }

  public Fields info() {
    return new Fields(run("info", null, new Fields(), null, null));
  }

  public Task newSession() {
    long task = acquire();
    try {
      return new Task(Native.newTaskSession(task));
    } finally {
      release();
    }
  }

  public synchronized void close() {
    isClosed = true;
    Native.closeTask(handle);
    if (users == 0) {
      Native.freeTask(handle);
      handle = 0;
    }
  }

  @Override
  @SuppressWarnings({"deprecation", "removal"})
  protected void finalize() {
    close();
  }

  // A listener in Kotlin may throw what Java would have to declare.
  @SuppressWarnings("unchecked")
  private static <T extends Throwable> void rethrow(Throwable failure) throws T {
    if (failure != null) {
      throw (T) failure;
    }
  }

  private synchronized long acquire() {
    if (isClosed) {
      throw new PenlightException(PenlightException.Code.CLOSED, "the model is closed");
    }
    users++;
    return handle;
  }

  private synchronized void release() {
    users--;
    if (isClosed) {
      close();
    }
  }
}
