package org.penlight;

import android.content.res.AssetManager;
import java.io.Closeable;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.penlight.internal.Assets;
import org.penlight.internal.Elements;
import org.penlight.internal.Fields;
import org.penlight.internal.Task;

/**
 * A sentence-transformers model, with its tokenizer and its pooling. Any number of threads may use
 * it at once. A failure is a {@link PenlightException}.
 */
public final class TextEmbedder implements Closeable {
  private final Task task;

  private TextEmbedder(Task task) {
    this.task = task;
  }

  /** From a model's folder, or its file. */
  public static TextEmbedder load(String path) {
    return load(path, null, new LoadOptions());
  }

  /** If the tokenizer's path is null, it is looked for beside the model. */
  public static TextEmbedder load(String path, String tokenizer, LoadOptions options) {
    return new TextEmbedder(new Task(Task.Kind.TEXT_EMBEDDER, path, tokenizer, options));
  }

  /** From a folder among an app's assets. */
  public static TextEmbedder fromAssets(AssetManager assets, String folder) {
    return fromAssets(assets, folder, new LoadOptions());
  }

  public static TextEmbedder fromAssets(AssetManager assets, String folder, LoadOptions options) {
    return new TextEmbedder(Assets.task(Task.Kind.TEXT_EMBEDDER, assets, folder, options));
  }

  public float[] embed(String text) {
    return embed(Collections.singletonList(text))[0];
  }

  public float[][] embed(List<String> texts) {
    return embed(texts, null, null);
  }

  /** The prompt is one of the model's own, such as "query". It and the cancellation may be null. */
  public float[][] embed(List<String> texts, String promptName, Cancellation cancellation) {
    Elements result =
        (Elements)
            task.run(
                "embed", texts, new Fields().with("prompt_name", promptName), null, cancellation);
    float[] all = result.toFloats();
    int width = (int) result.shape[1];
    float[][] vectors = new float[(int) result.shape[0]][];
    for (int i = 0; i < vectors.length; i++) {
      vectors[i] = Arrays.copyOfRange(all, i * width, (i + 1) * width);
    }
    return vectors;
  }

  public int dimensions() {
    return task.info().number("dimensions").intValue();
  }

  /** Any thread may call it. Later calls fail with the code CLOSED. */
  @Override
  public void close() {
    task.close();
  }
}
