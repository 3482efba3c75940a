package org.penlight.internal;

import java.io.File;
import java.util.List;
import org.penlight.LoadOptions;
import org.penlight.PenlightException;

/** A task that loads at its first use, as ExecuTorch's do. */
public final class LazyTask {
  private final Task.Kind kind;
  private final String path;
  private final String tokenizer;
  private final LoadOptions options = new LoadOptions();
  private Task task;
  private boolean isClosed;

  /** Data files that are null or empty stand for none. */
  public LazyTask(Task.Kind kind, String path, String tokenizer, List<String> dataFiles) {
    this.kind = kind;
    this.path = readable(path, "model");
    this.tokenizer = readable(tokenizer, "tokenizer");
    for (String file : dataFiles) {
      if (file != null && !file.isEmpty()) {
        options.dataFiles.add(file);
      }
    }
  }

  public synchronized Task get() {
    if (isClosed) {
      throw new PenlightException(PenlightException.Code.CLOSED, "the model is closed");
    }
    if (task == null) {
      task = new Task(kind, path, tokenizer, options);
    }
    return task;
  }

  public synchronized boolean isLoaded() {
    return task != null && !isClosed;
  }

  public synchronized boolean isClosed() {
    return isClosed;
  }

  public synchronized void close() {
    isClosed = true;
    if (task != null) {
      task.close();
    }
  }

  private static String readable(String path, String what) {
    if (path == null || !new File(path).canRead()) {
      throw new IllegalArgumentException(
          "Cannot load " + what + " path " + path + ": there is no such readable file");
    }
    return path;
  }
}
