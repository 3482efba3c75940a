package org.penlight;

import android.content.res.AssetManager;
import java.io.Closeable;
import org.penlight.internal.Assets;
import org.penlight.internal.ElementType;
import org.penlight.internal.Elements;
import org.penlight.internal.Fields;
import org.penlight.internal.Task;

/**
 * Whisper, with all that goes before and after it. Calls block, and those of several threads take
 * turns. A failure is a {@link PenlightException}.
 */
public final class SpeechRecognizer implements Closeable {
  private final Task task;

  private SpeechRecognizer(Task task) {
    this.task = task;
  }

  /** From a model's folder, or its file. */
  public static SpeechRecognizer load(String path) {
    return load(path, null, new LoadOptions());
  }

  /** If the tokenizer's path is null, it is looked for beside the model. */
  public static SpeechRecognizer load(String path, String tokenizer, LoadOptions options) {
    return new SpeechRecognizer(new Task(Task.Kind.SPEECH_RECOGNIZER, path, tokenizer, options));
  }

  /** From a folder among an app's assets. */
  public static SpeechRecognizer fromAssets(AssetManager assets, String folder) {
    return fromAssets(assets, folder, new LoadOptions());
  }

  public static SpeechRecognizer fromAssets(
      AssetManager assets, String folder, LoadOptions options) {
    return new SpeechRecognizer(Assets.task(Task.Kind.SPEECH_RECOGNIZER, assets, folder, options));
  }

  public Transcript transcribe(String wavPath) {
    return transcribe(wavPath, new TranscriptionOptions());
  }

  public Transcript transcribe(String wavPath, TranscriptionOptions options) {
    return run(wavPath, null, options);
  }

  /** Samples from -1 to 1, with the channels in turn. */
  public Transcript transcribe(
      float[] samples, int sampleRate, int channels, TranscriptionOptions options) {
    return run(frames(samples, samples.length, ElementType.FLOAT32, channels), sampleRate, options);
  }

  /** Samples as AudioRecord gives them. */
  public Transcript transcribe(
      short[] samples, int sampleRate, int channels, TranscriptionOptions options) {
    return run(frames(samples, samples.length, ElementType.INT16, channels), sampleRate, options);
  }

  private static Elements frames(Object samples, int count, ElementType type, int channels) {
    if (channels < 1 || count % channels != 0) {
      throw new IllegalArgumentException(
          count + " samples are no whole frames of " + channels + " channels");
    }
    return new Elements(
        Elements.copyOf(samples, type), type, new long[] {count / channels, channels}, false, null);
  }

  private Transcript run(Object sound, Integer sampleRate, final TranscriptionOptions options) {
    Fields settings =
        new Fields()
            .with("sample_rate", sampleRate)
            .with("language", options.language)
            .with("translate", options.translate)
            .with("timestamps", options.timestamps)
            .with("max_tokens", options.maxTokens);
    Listener<Object> listener =
        new Listener<Object>() {
          @Override
          public void accept(Object part) {
            if (options.onSegment != null) {
              options.onSegment.accept(new Transcript.Segment(new Fields(part)));
            }
          }
        };
    return new Transcript(
        new Fields(task.run("transcribe", sound, settings, listener, options.cancellation)));
  }

  /** Any thread may call it. Later calls fail with the code CLOSED, and so does one in progress. */
  @Override
  public void close() {
    task.close();
  }
}
