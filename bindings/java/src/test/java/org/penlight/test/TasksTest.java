package org.penlight.test;

import static org.junit.Assert.*;
import static org.penlight.test.Fixtures.*;

import java.util.*;
import java.util.concurrent.CompletableFuture;
import org.junit.Test;
import org.penlight.*;

/** The small models were trained on these answers. See fixtures/tasks/trained_models.py. */
public class TasksTest {
  private static final List<Message> COUNT = List.of(new Message("user", "Count"));

  private final LanguageModel model = LanguageModel.load(path("tasks/chat"));

  private static void onAnotherThread(Runnable action) {
    CompletableFuture.runAsync(action).join();
  }

  static short[] tone(double hertz, int rate, int channels) {
    short[] samples = new short[rate / 2 * channels];
    for (int i = 0; i < samples.length; i++) {
      samples[i] = (short) (10000 * Math.sin(2 * Math.PI * hertz * (i / channels) / rate));
    }
    return samples;
  }

  @Test
  public void streamsOtherScriptsAndEmoji() {
    List<String> parts = new ArrayList<>();
    Generation answer = model.chat("Привет 👋", parts::add);
    assertEquals("你好 🌍, Ελένη!", answer.text);
    assertEquals(answer.text, String.join("", parts));
    assertTrue(parts.size() > 3);
    assertEquals(Generation.Stop.FINISHED, answer.stop);
  }

  @Test
  public void aSecondTurnReusesTheCache() {
    Generation first = model.chat("Hi", null);
    List<Message> messages =
        List.of(
            new Message("user", "Hi"),
            new Message("assistant", first.text),
            new Message("user", "Fine"));
    Generation second = model.chat(messages, new GenerationOptions(), null);
    assertEquals("Good to hear.", second.text);
    assertTrue(second.reusedTokens >= first.promptTokens + first.newTokens);
    assertEquals(0, model.newSession().chat(messages, new GenerationOptions(), null).reusedTokens);
  }

  @Test
  public void anotherThreadStopsAnAnswer() {
    GenerationOptions options = new GenerationOptions();
    options.cancellation = new Cancellation();
    Generation answer =
        model.chat(COUNT, options, text -> onAnotherThread(options.cancellation::cancel));
    assertEquals(Generation.Stop.CANCELLED, answer.stop);
    assertTrue(answer.text, !answer.text.isEmpty() && "one two".startsWith(answer.text));
  }

  @Test
  public void closingEndsAnAnswer() {
    assertFails(
        PenlightException.class,
        "closed",
        () -> model.chat("Count", text -> onAnotherThread(model::close)));
    assertFails(PenlightException.class, "closed", model::contextLength);
  }

  @Test
  public void whatAListenerThrowsEndsTheCall() {
    assertFails(NumberFormatException.class, "input", () -> model.chat("Count", Integer::parseInt));
    assertEquals("Hello! How are you?", model.chat("Hi", null).text);
  }

  @Test
  public void transcribesSamples() {
    try (SpeechRecognizer whisper = SpeechRecognizer.load(path("tasks/speech"))) {
      List<String> parts = new ArrayList<>();
      TranscriptionOptions options = new TranscriptionOptions();
      options.onSegment = segment -> parts.add(segment.text);
      Transcript transcript = whisper.transcribe(tone(2000, 44100, 2), 44100, 2, options);
      assertEquals("höher 🎵", transcript.text);
      assertEquals("de", transcript.language);
      assertEquals(List.of(" höher 🎵"), parts);
      assertEquals("", whisper.transcribe(new float[8000], 8000, 1, options).text);
      assertFails(
          PenlightException.class,
          "not a WAV",
          () -> whisper.transcribe(path("tasks/chat/tokenizer.json")));
    }
    assertFails(
        PenlightException.class,
        "no speech model",
        () -> SpeechRecognizer.load(path("tasks/chat")));
  }

  @Test
  public void embeds() {
    TextEmbedder embedder = TextEmbedder.load(path("tasks/embedding"));
    float[][] vectors = embedder.embed(List.of("a cat", "猫 🐈"));
    assertEquals(8, embedder.dimensions());
    assertArrayEquals(embedder.embed("猫 🐈"), vectors[1], 1e-5f);
    assertNotEquals(vectors[0][0], vectors[1][0], 1e-3f);
  }

  @Test
  public void quantizingChangesTheVectorsALittle() {
    LoadOptions options = new LoadOptions();
    options.quantize = LoadOptions.Quantize.INT8;
    float[] exact = TextEmbedder.load(path("tasks/embedding")).embed("a cat");
    float[] rounded = TextEmbedder.load(path("tasks/embedding"), null, options).embed("a cat");
    assertArrayEquals(exact, rounded, 0.03f);
    assertFalse(Arrays.equals(exact, rounded));
  }
}
