package org.penlight.test;

import static org.junit.Assert.*;
import static org.penlight.test.Fixtures.*;

import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.util.concurrent.CompletableFuture;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.pytorch.executorch.ExecutorchRuntimeException;
import org.pytorch.executorch.extension.asr.*;
import org.pytorch.executorch.extension.llm.*;

/** A client that names only ExecuTorch's classes. */
public class ExecuTorchTasksTest implements LlmCallback {
  private static final String MODEL = path("tasks/chat/model.pt2");
  private static final String TOKENIZER = path("tasks/chat/tokenizer.json");

  @Rule public final TemporaryFolder folder = new TemporaryFolder();
  private final LlmModule module = new LlmModule(MODEL, TOKENIZER, 0f);
  private String text = "";
  private String stats;
  private int errorCode;

  @Override
  public void onResult(String result) {
    text += result;
  }

  @Override
  public void onStats(String json) {
    stats = json;
  }

  @Override
  public void onError(int code, String message) {
    errorCode = code;
  }

  private static String turn(String question) {
    return "<|im_start|>user\n" + question + "<|im_end|>\n<|im_start|>assistant\n";
  }

  @Test
  public void theContextLastsBetweenCalls() {
    module.load();
    module.generate(turn("Hi"), this);
    assertEquals(turn("Hi") + "Hello! How are you?<|im_end|>", text);
    assertTrue(stats, stats.matches("\\{\"prompt_tokens\":\\d+,\"generated_tokens\":[1-9].*\\}"));
    text = "";
    module.prefillPrompt("<|im_end|>\n");
    module.generate(turn("Fine"), 256, this, false);
    assertEquals("Good to hear.<|im_end|>", text);
    assertFails(
        ExecutorchRuntimeException.class,
        "context is full",
        () -> module.generate(turn("Hi"), 20, this));
    assertEquals(ExecutorchRuntimeException.INVALID_ARGUMENT, errorCode);
    module.resetContext();
    text = "";
    module.generate(turn("Привет 👋"), this, false);
    assertEquals("你好 🌍, Ελένη!<|im_end|>", text);
  }

  @Test
  public void configsAreObeyed() {
    LlmModuleConfig files =
        LlmModuleConfig.create().modulePath(MODEL).tokenizerPath(TOKENIZER).dataPath("").build();
    try (LlmModule other = new LlmModule(files)) {
      other.generate(
          turn("Count"),
          LlmGenerationConfig.create().echo(false).temperature(0).maxNewTokens(2).build(),
          this);
    }
    assertTrue(text, !text.isEmpty() && "one two".startsWith(text));
    assertTrue(stats, stats.contains("\"generated_tokens\":1,"));
  }

  @Test
  public void stopsAndRefuses() {
    module.generate(
        turn("Count"),
        piece -> {
          text += piece;
          CompletableFuture.runAsync(module::stop).join();
        },
        false);
    assertTrue(text, !text.isEmpty() && "one two".startsWith(text));
    assertFails(
        ExecutorchRuntimeException.class,
        "only text",
        () -> module.prefillImages(new int[3], 1, 1, 3));
    assertFails(
        IllegalArgumentException.class, "tokenizer path", () -> new LlmModule(MODEL, "absent", 0f));
    module.resetNative();
    assertFails(ExecutorchRuntimeException.class, "closed", module::load);
  }

  @Test
  public void transcribesAWavFile() throws IOException {
    short[] samples = TasksTest.tone(300, 8000, 1);
    ByteBuffer wav = ByteBuffer.allocate(44 + 2 * samples.length).order(ByteOrder.LITTLE_ENDIAN);
    wav.put("RIFF".getBytes()).putInt(wav.capacity() - 8).put("WAVEfmt ".getBytes()).putInt(16);
    wav.putShort((short) 1).putShort((short) 1).putInt(8000).putInt(16000);
    wav.putShort((short) 2).putShort((short) 16).put("data".getBytes()).putInt(2 * samples.length);
    wav.asShortBuffer().put(samples);
    File file = folder.newFile();
    Files.write(file.toPath(), wav.array());
    try (AsrModule whisper = new AsrModule(path("tasks/speech/model.pt2"), path("tasks/speech"))) {
      assertFalse(whisper.isLoaded());
      AsrTranscribeConfig config = new AsrTranscribeConfig.Builder().setMaxNewTokens(20).build();
      assertEquals("low", whisper.transcribe(file.getPath(), config, this::onResult));
      assertEquals(" low", text);
      assertTrue(whisper.isLoaded() && whisper.isValid());
    }
    assertEquals(ExecutorchRuntimeException.NOT_SUPPORTED, new AsrModule(MODEL, TOKENIZER).load());
  }
}
