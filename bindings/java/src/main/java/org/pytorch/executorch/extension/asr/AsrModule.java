package org.pytorch.executorch.extension.asr;

import java.io.Closeable;
import java.util.Collections;
import org.penlight.Listener;
import org.penlight.PenlightException;
import org.penlight.internal.Fields;
import org.penlight.internal.LazyTask;
import org.penlight.internal.Task;
import org.pytorch.executorch.ExecutorchRuntimeException;

/** Whisper. Penlight makes the features itself, so a preprocessor is not read. */
public final class AsrModule implements Closeable {
  private final LazyTask task;

  public AsrModule(String modelPath, String tokenizerPath) {
    this(modelPath, tokenizerPath, null);
  }

  public AsrModule(String modelPath, String tokenizerPath, String dataPath) {
    task =
        new LazyTask(
            Task.Kind.SPEECH_RECOGNIZER,
            modelPath,
            tokenizerPath,
            Collections.singletonList(dataPath));
  }

  public AsrModule(
      String modelPath, String tokenizerPath, String dataPath, String preprocessorPath) {
    this(modelPath, tokenizerPath, dataPath);
  }

  public boolean isValid() {
    return !task.isClosed();
  }

  public boolean isLoaded() {
    return task.isLoaded();
  }

  /** 0, or an error's code. transcribe then throws that error, with its cause. */
  public int load() {
    try {
      task.get();
      return 0;
    } catch (PenlightException error) {
      return ExecutorchRuntimeException.from(error).getErrorCode();
    }
  }

  public String transcribe(String wavPath) {
    return transcribe(wavPath, new AsrTranscribeConfig());
  }

  public String transcribe(String wavPath, AsrTranscribeConfig config) {
    return transcribe(wavPath, config, null);
  }

  public String transcribe(String wavPath, AsrTranscribeConfig config, final AsrCallback callback) {
    Listener<Object> listener =
        new Listener<Object>() {
          @Override
          public void accept(Object segment) {
            callback.onToken(new Fields(segment).text("text"));
          }
        };
    Fields settings = new Fields().with("max_tokens", config.getMaxNewTokens());
    try {
      return new Fields(
              task.get()
                  .run("transcribe", wavPath, settings, callback == null ? null : listener, null))
          .text("text");
    } catch (PenlightException cause) {
      ExecutorchRuntimeException error = ExecutorchRuntimeException.from(cause);
      if (callback != null) {
        callback.onError(error.getErrorCode(), error.getMessage());
      }
      throw error;
    }
  }

  @Override
  public void close() {
    task.close();
  }
}
