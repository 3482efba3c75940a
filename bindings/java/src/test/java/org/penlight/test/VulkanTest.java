package org.penlight.test;

import static org.junit.Assert.*;
import static org.penlight.test.Fixtures.*;

import org.junit.Test;
import org.penlight.*;
import org.pytorch.*;
import org.pytorch.Module;

public class VulkanTest {
  private static final String NETWORK = "examples/fashion/model.pt";
  private final LoadOptions options = new LoadOptions();

  public VulkanTest() {
    options.gpu = LoadOptions.Gpu.REQUIRED;
  }

  @Test
  public void givesPyTorchsResults() throws Exception {
    try (Module module = Module.load(path("api/apps.pt"), options)) {
      assertMatchesPyTorch(module, "api/apps");
      assertNotNull(module.deviceStatus().gpu());
      assertTrue(module.deviceStatus().submits() > 0);
      options.pipelineCache = module.pipelineCache();
    }
    assertTrue(options.pipelineCache.length > 0);
    try (Module module = Module.load(path("api/apps.pt"), options)) {
      assertMatchesPyTorch(module, "api/apps");
    }
  }

  @Test
  public void theSelfCheckSeesRoundedWeights() {
    IValue picture = IValue.from(Tensor.fromBlob(new float[28 * 28], new long[] {1, 1, 28, 28}));
    try (Module module = Module.load(NETWORK, options)) {
      assertNull(module.checkDevice(2e-5, "forward", picture));
    }
    options.float16Weights = true;
    try (Module module = Module.load(NETWORK, options)) {
      DeviceMismatch found = module.checkDevice(2e-5, "forward", picture);
      assertTrue(found.toString(), found.error() > 2e-5 && found.operator().startsWith("aten::"));
    }
    options.float16Weights = false;
    options.float16Arithmetic = true;
    try (Module module = Module.load(NETWORK, options)) {
      assertNotNull(module.checkDevice(2e-5, "forward", picture));
    }
  }

  @Test
  public void theCpuHasNothingToCheck() {
    try (Module module = Module.load(path("api/bindings.pt"))) {
      assertNull(module.deviceStatus().gpu());
      assertEquals(0, module.pipelineCache().length);
      assertFails(
          PenlightException.class,
          "no GPU",
          () -> module.checkDevice(1e-3, "forward", IValue.from(input())));
    }
  }
}
