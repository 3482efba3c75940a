package org.pytorch.executorch.extension.llm;

import java.io.Closeable;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import org.penlight.Cancellation;
import org.penlight.Listener;
import org.penlight.PenlightException;
import org.penlight.internal.Fields;
import org.penlight.internal.LazyTask;
import org.penlight.internal.Task;
import org.pytorch.executorch.ExecutorchRuntimeException;

/**
 * A language model whose context lasts from call to call. A prompt is used as it is, so special
 * tokens may be spelled in it; {@link org.penlight.LanguageModel} applies the chat template, and
 * keeps a user's text from doing that.
 */
public class LlmModule implements Closeable {
  public static final int MODEL_TYPE_TEXT = 1;
  public static final int MODEL_TYPE_TEXT_VISION = 2;
  public static final int MODEL_TYPE_MULTIMODAL = 2;
  private static final int DEFAULT_SEQ_LEN = 128;

  private final LazyTask task;
  private final float temperature;
  private final int numBos;
  private final int numEos;
  private final Object turn = new Object();
  private List<?> history = Collections.emptyList();
  private volatile Cancellation running = new Cancellation();
  private long loadStart;
  private long loadEnd;

  public LlmModule(
      int modelType,
      String modulePath,
      String tokenizerPath,
      float temperature,
      List<String> dataFiles,
      int numBos,
      int numEos) {
    task =
        new LazyTask(
            Task.Kind.LANGUAGE_MODEL,
            modulePath,
            tokenizerPath,
            dataFiles == null ? Collections.<String>emptyList() : dataFiles);
    this.temperature = temperature;
    this.numBos = numBos;
    this.numEos = numEos;
  }

  public LlmModule(
      int modelType,
      String modulePath,
      String tokenizerPath,
      float temperature,
      List<String> dataFiles) {
    this(modelType, modulePath, tokenizerPath, temperature, dataFiles, 0, 0);
  }

  public LlmModule(
      int modelType,
      String modulePath,
      String tokenizerPath,
      float temperature,
      String dataPath,
      int numBos,
      int numEos) {
    this(
        modelType,
        modulePath,
        tokenizerPath,
        temperature,
        Collections.singletonList(dataPath),
        numBos,
        numEos);
  }

  public LlmModule(
      int modelType, String modulePath, String tokenizerPath, float temperature, String dataPath) {
    this(modelType, modulePath, tokenizerPath, temperature, dataPath, 0, 0);
  }

  public LlmModule(int modelType, String modulePath, String tokenizerPath, float temperature) {
    this(modelType, modulePath, tokenizerPath, temperature, "");
  }

  public LlmModule(String modulePath, String tokenizerPath, float temperature, String dataPath) {
    this(MODEL_TYPE_TEXT, modulePath, tokenizerPath, temperature, dataPath);
  }

  public LlmModule(String modulePath, String tokenizerPath, float temperature) {
    this(modulePath, tokenizerPath, temperature, "");
  }

  public LlmModule(LlmModuleConfig config) {
    this(
        config.getModelType(),
        config.getModulePath(),
        config.getTokenizerPath(),
        config.getTemperature(),
        config.getDataPath(),
        config.getNumBos(),
        config.getNumEos());
  }

  /** Otherwise the first call loads. */
  public void load() {
    try {
      loaded();
    } catch (PenlightException error) {
      throw ExecutorchRuntimeException.from(error);
    }
  }

  public void generate(String prompt, LlmCallback callback) {
    generate(prompt, DEFAULT_SEQ_LEN, callback);
  }

  public void generate(String prompt, int seqLen, LlmCallback callback) {
    generate(prompt, seqLen, callback, true);
  }

  public void generate(String prompt, LlmCallback callback, boolean echo) {
    generate(prompt, DEFAULT_SEQ_LEN, callback, echo);
  }

  public void generate(String prompt, int seqLen, LlmCallback callback, boolean echo) {
    generate(prompt, seqLen, callback, echo, -1, 0, 0);
  }

  /** A negative temperature stands for the module's, and so do counts of 0. */
  public void generate(
      String prompt,
      int seqLen,
      LlmCallback callback,
      boolean echo,
      float temperature,
      int numBos,
      int numEos) {
    generate(
        prompt,
        LlmGenerationConfig.create()
            .seqLen(seqLen)
            .echo(echo)
            .temperature(temperature)
            .numBos(numBos)
            .numEos(numEos)
            .build(),
        callback);
  }

  public void generate(String prompt, LlmGenerationConfig config, LlmCallback callback) {
    try {
      synchronized (turn) {
        answer(prompt, config, callback);
      }
    } catch (PenlightException cause) {
      ExecutorchRuntimeException error = ExecutorchRuntimeException.from(cause);
      callback.onError(error.getErrorCode(), error.getMessage());
      throw error;
    }
  }

  /** The image must be null, here and below. */
  public void generate(
      int[] image,
      int width,
      int height,
      int channels,
      String prompt,
      int seqLen,
      LlmCallback callback,
      boolean echo) {
    generate(image, width, height, channels, prompt, seqLen, callback, echo, -1);
  }

  public void generate(
      int[] image,
      int width,
      int height,
      int channels,
      String prompt,
      int seqLen,
      LlmCallback callback,
      boolean echo,
      float temperature) {
    generate(image, width, height, channels, prompt, seqLen, callback, echo, temperature, 0, 0);
  }

  public void generate(
      int[] image,
      int width,
      int height,
      int channels,
      String prompt,
      int seqLen,
      LlmCallback callback,
      boolean echo,
      float temperature,
      int numBos,
      int numEos) {
    if (image != null) {
      throw onlyText();
    }
    generate(prompt, seqLen, callback, echo, temperature, numBos, numEos);
  }

  /** Adds text to the context. The next generate reads it. */
  public void prefillPrompt(String prompt) {
    try {
      synchronized (turn) {
        Fields settings = settings(LlmGenerationConfig.create().maxNewTokens(0).build());
        history =
            new Fields(loaded().run("continue", prompt, settings, null, null)).list("history");
      }
    } catch (PenlightException error) {
      throw ExecutorchRuntimeException.from(error);
    }
  }

  public void prefillImages(int[] image, int width, int height, int channels) {
    throw onlyText();
  }

  public void prefillImages(float[] image, int width, int height, int channels) {
    throw onlyText();
  }

  public void prefillImages(ByteBuffer image, int width, int height, int channels) {
    throw onlyText();
  }

  public void prefillNormalizedImage(ByteBuffer image, int width, int height, int channels) {
    throw onlyText();
  }

  public void prefillAudio(byte[] audio, int batchSize, int nBins, int nFrames) {
    throw onlyText();
  }

  public void prefillAudio(float[] audio, int batchSize, int nBins, int nFrames) {
    throw onlyText();
  }

  public void prefillRawAudio(byte[] audio, int batchSize, int nChannels, int nSamples) {
    throw onlyText();
  }

  /** Ends the answer in progress. Any thread may call it. */
  public void stop() {
    running.cancel();
  }

  public void resetContext() {
    synchronized (turn) {
      history = Collections.emptyList();
    }
  }

  public void resetNative() {
    close();
  }

  @Override
  public void close() {
    task.close();
  }

  private Task loaded() {
    synchronized (task) {
      if (!task.isLoaded()) {
        loadStart = System.currentTimeMillis();
        task.get();
        loadEnd = System.currentTimeMillis();
      }
      return task.get();
    }
  }

  private Fields settings(LlmGenerationConfig config) {
    int moduleBos = history.isEmpty() ? numBos : 0;
    return new Fields()
        .with("history", history)
        .with("total_tokens", config.getSeqLen())
        .with("max_tokens", config.getMaxNewTokens() < 0 ? null : config.getMaxNewTokens())
        .with(
            "temperature",
            (double) (config.getTemperature() < 0 ? temperature : config.getTemperature()))
        .with("start_tokens", config.getNumBos() > 0 ? config.getNumBos() : moduleBos)
        .with("end_tokens", config.getNumEos() > 0 ? config.getNumEos() : numEos);
  }

  private void answer(String prompt, LlmGenerationConfig config, final LlmCallback callback) {
    running = new Cancellation();
    Task model = loaded();
    if (config.isWarming()) {
      model.run("continue", prompt, settings(config), null, running);
      return;
    }
    long start = System.currentTimeMillis();
    if (config.isEcho()) {
      callback.onResult(prompt);
    }
    Listener<String> listener =
        new Listener<String>() {
          @Override
          public void accept(String text) {
            callback.onResult(text);
          }
        };
    Fields result =
        new Fields(
            model.run("continue", prompt, settings(config), Fields.forText(listener), running));
    history = result.list("history");
    callback.onStats(stats(result, start, System.currentTimeMillis()));
  }

  private String stats(Fields result, long start, long end) {
    int promptTokens = result.list("prompt_ids").size();
    double prefill = result.number("prefill_tokens_per_second").doubleValue();
    long read = promptTokens - result.number("reused_tokens").longValue();
    long first = prefill > 0 ? start + (long) (1000 * read / prefill) : end;
    return String.format(
        Locale.ROOT,
        "{\"prompt_tokens\":%d,\"generated_tokens\":%d,\"prefill_token_per_sec\":%.2f,"
            + "\"decode_token_per_sec\":%.2f,\"model_load_start_ms\":%d,\"model_load_end_ms\":%d,"
            + "\"inference_start_ms\":%d,\"inference_end_ms\":%d,\"prompt_eval_end_ms\":%d,"
            + "\"first_token_ms\":%9$d,\"aggregate_sampling_time_ms\":0,"
            + "\"SCALING_FACTOR_UNITS_PER_SECOND\":1000}",
        result.number("prompt_tokens"),
        Math.max(history.size() - promptTokens - 1, 0),
        prefill,
        result.number("decode_tokens_per_second"),
        loadStart,
        loadEnd,
        start,
        end,
        first);
  }

  private static ExecutorchRuntimeException onlyText() {
    return new ExecutorchRuntimeException(
        ExecutorchRuntimeException.NOT_SUPPORTED,
        "Penlight's language models take only text, and no pictures or sound");
  }
}
