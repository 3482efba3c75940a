package org.penlight.internal;

import java.util.List;
import java.util.Map;
import org.penlight.DeviceMismatch;
import org.penlight.DeviceStatus;
import org.penlight.LoadOptions;
import org.penlight.ModelInfo;

/**
 * A loaded model. It is freed when it has been closed and its last call has ended, or else when it
 * is collected.
 */
public final class Model {
  /** Where the file is. */
  public abstract static class Source {
    Source() {}

    abstract long load(long options);
  }

  /** Whose conventions a module follows. */
  public enum Api {
    /** A channels-last result stays in that order. */
    PYTORCH_MOBILE,
    /** Nested arguments are given leaf by leaf. */
    EXECUTORCH,
    /** Neither, for a model that a task drives. */
    PLAIN
  }

  private final ModelInfo info;
  private long handle;
  private int users;
  private boolean isClosed;

  public Model(Source source, LoadOptions options, Api api) {
    try (Options settings = new Options(options, api);
        Values values = new Values()) {
      handle = source.load(settings.handle);
      info = new Description(Values.read(values.own(Native.info(handle))));
    }
  }

  private Model(long handle, ModelInfo info) {
    this.handle = handle;
    this.info = info;
  }

  public static Source file(String path) {
    final byte[] name = name(path, "path");
    return new Source() {
      @Override
      long load(long options) {
        return Native.load(name, options);
      }
    };
  }

  public static Source bytes(final byte[] content) {
    if (content == null) {
      throw new IllegalArgumentException("the model's bytes must not be null");
    }
    return new Source() {
      @Override
      long load(long options) {
        return Native.loadBytes(content, options);
      }
    };
  }

  public ModelInfo info() {
    return info;
  }

  /** Throws IllegalArgumentException if there is none. */
  public ModelInfo.Method method(String name) {
    ModelInfo.Method method = info.methods().get(name);
    if (method == null) {
      throw new IllegalArgumentException(
          "Undefined method " + name + "; the model has " + info.methods().keySet());
    }
    return method;
  }

  /** Takes and gives what {@link Values} describes. The cancellation may be null. */
  public Object call(String method, List<Object> arguments, Calls cancellation) {
    long module = acquire();
    long signal = 0;
    try (Values values = new Values()) {
      signal = cancellation == null ? 0 : cancellation.begin();
      return Values.read(
          values.own(
              Native.call(module, name(method, "method"), values.addAll(arguments), signal)));
    } finally {
      if (signal != 0) {
        cancellation.end(signal);
      }
      release();
    }
  }

  public DeviceStatus deviceStatus() {
    long module = acquire();
    try (Values values = new Values()) {
      return DeviceReports.status((Map<?, ?>) Values.read(values.own(Native.deviceStatus(module))));
    } finally {
      release();
    }
  }

  public DeviceMismatch checkDevice(String method, List<Object> arguments, double tolerance) {
    long module = acquire();
    try (Values values = new Values()) {
      long found =
          Native.checkDevice(module, name(method, "method"), values.addAll(arguments), tolerance);
      Map<?, ?> fields = (Map<?, ?>) Values.read(values.own(found));
      return fields == null ? null : DeviceReports.mismatch(fields);
    } finally {
      release();
    }
  }

  public byte[] pipelineCache() {
    long module = acquire();
    try (Values values = new Values()) {
      return ((Elements) Values.read(values.own(Native.pipelineCache(module)))).toBytes();
    } finally {
      release();
    }
  }

  public void seed(long seed) {
    long module = acquire();
    try {
      Native.seed(module, seed);
    } finally {
      release();
    }
  }

  public Model newSession() {
    long module = acquire();
    try {
      return new Model(Native.newSession(module), info);
    } finally {
      release();
    }
  }

  public Model fork() {
    long module = acquire();
    try {
      return new Model(Native.fork(module), info);
    } finally {
      release();
    }
  }

  public void reset() {
    long module = acquire();
    try {
      Native.reset(module);
    } finally {
      release();
    }
  }

  public void releaseMemory() {
    long module = acquire();
    try {
      Native.releaseMemory(module);
    } finally {
      release();
    }
  }

  public synchronized void close() {
    isClosed = true;
    if (users == 0 && handle != 0) {
      Native.freeModule(handle);
      handle = 0;
    }
  }

  // Cleaner needs API level 33. Since calls lock this object at their end, it is not collected
  // during one.
  @Override
  @SuppressWarnings({"deprecation", "removal"})
  protected void finalize() {
    close();
  }

  synchronized long acquire() {
    if (isClosed) {
      throw new IllegalStateException("the module is closed");
    }
    users++;
    return handle;
  }

  synchronized void release() {
    users--;
    if (isClosed) {
      close();
    }
  }

  static byte[] name(String text, String what) {
    if (text == null || text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException(
          "the " + what + " must not be null, or hold a null character");
    }
    return Values.encode(text);
  }
}
