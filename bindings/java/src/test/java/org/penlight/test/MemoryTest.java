package org.penlight.test;

import static org.junit.Assert.assertTrue;
import static org.penlight.test.Fixtures.path;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.FutureTask;
import org.junit.After;
import org.junit.Test;
import org.pytorch.IValue;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** The process's resident memory, with no help from calls of {@code System.gc}. */
public class MemoryTest {
  private static final String NETWORK = path("torchscript/residual_traced.pt");
  private static final long SLACK_KB = 4096;

  private interface Step {
    void take(int index) throws Exception;
  }

  private final Module module = Module.load(NETWORK);

  @After
  public void close() {
    module.close();
  }

  private static IValue picture(int height, int width) {
    return IValue.from(
        Tensor.fromBlob(new float[3 * height * width], new long[] {1, 3, height, width}));
  }

  private static long residentKb() throws Exception {
    String status = Files.readString(Paths.get("/proc/self/status"));
    return Long.parseLong(status.split("VmRSS:")[1].trim().split(" ")[0]);
  }

  private static void assertFlat(int warmUp, int count, Step step) throws Exception {
    for (int i = 0; i < warmUp; i++) {
      step.take(i);
    }
    long before = residentKb();
    for (int i = 0; i < count; i++) {
      step.take(warmUp + i);
    }
    long growth = residentKb() - before;
    assertTrue("it grew by " + growth + " KB", growth < SLACK_KB);
  }

  @Test
  public void isFlatOverCalls() throws Exception {
    assertFlat(10_000, 10_000, i -> module.forward(picture(16, 16)));
  }

  @Test
  public void isFlatOverCallsOfChangingSize() throws Exception {
    assertFlat(1600, 1000, i -> module.forward(picture(4 + i % 40, 68 - i / 40)));
  }

  @Test
  public void isFlatOverCallsOnNewThreads() throws Exception {
    assertFlat(
        200,
        1000,
        i -> {
          FutureTask<IValue> call = new FutureTask<>(() -> module.forward(picture(16, 16)));
          new Thread(call).start();
          call.get();
        });
  }

  @Test
  public void isFlatOverLoads() throws Exception {
    assertFlat(
        20,
        200,
        i -> {
          try (Module loaded = Module.load(NETWORK)) {
            loaded.forward(picture(16, 16));
          }
        });
  }
}
