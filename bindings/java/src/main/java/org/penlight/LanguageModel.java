package org.penlight;

import android.content.res.AssetManager;
import java.io.Closeable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.penlight.internal.Assets;
import org.penlight.internal.Fields;
import org.penlight.internal.Task;

/**
 * A decoder with its tokenizer, its chat template and one cache. Calls block, and those of several
 * threads take turns. A failure is a {@link PenlightException}.
 */
public final class LanguageModel implements Closeable {
  private final Task task;

  private LanguageModel(Task task) {
    this.task = task;
  }

  /** From a model's folder, or its file. */
  public static LanguageModel load(String path) {
    return load(path, null, new LoadOptions());
  }

  /** If the tokenizer's path is null, it is looked for beside the model. */
  public static LanguageModel load(String path, String tokenizer, LoadOptions options) {
    return new LanguageModel(new Task(Task.Kind.LANGUAGE_MODEL, path, tokenizer, options));
  }

  /** From a folder among an app's assets. */
  public static LanguageModel fromAssets(AssetManager assets, String folder) {
    return fromAssets(assets, folder, new LoadOptions());
  }

  public static LanguageModel fromAssets(AssetManager assets, String folder, LoadOptions options) {
    return new LanguageModel(Assets.task(Task.Kind.LANGUAGE_MODEL, assets, folder, options));
  }

  /** Answers one message. The listener gets whole characters, and may be null here and below. */
  public Generation chat(String question, Listener<String> onText) {
    return chat(
        Collections.singletonList(new Message("user", question)), new GenerationOptions(), onText);
  }

  /**
   * Answers a conversation. What the cache has of it from the call before is not computed again.
   */
  public Generation chat(
      List<Message> messages, GenerationOptions options, Listener<String> onText) {
    List<Object> given = new ArrayList<>();
    for (Message message : messages) {
      given.add(
          new Fields()
              .with("role", message.role)
              .with("content", message.content)
              .with("fields", message.fields)
              .entries);
    }
    return run("chat", given, options, onText);
  }

  /** Continues a text, in which special tokens may be spelled. */
  public Generation generate(String prompt, GenerationOptions options, Listener<String> onText) {
    return run("generate", prompt, options, onText);
  }

  /** The same model with an empty cache of its own, for another conversation at the same time. */
  public LanguageModel newSession() {
    return new LanguageModel(task.newSession());
  }

  public int contextLength() {
    return task.info().number("context_length").intValue();
  }

  private Generation run(
      String method, Object input, GenerationOptions options, Listener<String> onText) {
    return new Generation(
        new Fields(
            task.run(
                method, input, options.toFields(), Fields.forText(onText), options.cancellation)));
  }

  /** Any thread may call it. Later calls fail with the code CLOSED, and so does one in progress. */
  @Override
  public void close() {
    task.close();
  }
}
