package org.penlight.internal;

import java.util.ArrayList;
import java.util.List;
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

  /** As in the C interface. */
  public static final class Options {
    public int threads;
    public boolean mayUseGpu;
    public boolean keepChannelsLast;
    public final List<String> dataFiles = new ArrayList<>();
  }

  private static final int DEVICE_CPU = 0;
  private static final int DEVICE_AUTO = 2;

  private final ModelInfo info;
  private long handle;
  private int users;
  private boolean isClosed;

  public Model(Source source, Options options) {
    long settings =
        Native.newOptions(
            options.threads,
            options.mayUseGpu ? DEVICE_AUTO : DEVICE_CPU,
            options.keepChannelsLast);
    try (Values values = new Values()) {
      for (String path : options.dataFiles) {
        Native.addDataFile(settings, name(path, "path"));
      }
      handle = source.load(settings);
      info = new Description(Values.read(values.own(Native.info(handle))));
    } finally {
      Native.freeOptions(settings);
    }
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

  public static Source part(final int descriptor, final long offset, final long size) {
    return new Source() {
      @Override
      long load(long options) {
        return Native.loadDescriptor(descriptor, offset, size, options);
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

  public void seed(long seed) {
    long module = acquire();
    try {
      Native.seed(module, seed);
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

  private synchronized long acquire() {
    if (isClosed) {
      throw new IllegalStateException("the module is closed");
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

  private static byte[] name(String text, String what) {
    if (text == null || text.indexOf('\0') >= 0) {
      throw new IllegalArgumentException(
          "the " + what + " must not be null, or hold a null character");
    }
    return Values.encode(text);
  }
}
