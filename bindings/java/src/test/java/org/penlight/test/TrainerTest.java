package org.penlight.test;

import static org.junit.Assert.*;
import static org.penlight.test.Fixtures.*;

import java.util.*;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.penlight.*;
import org.pytorch.*;
import org.pytorch.Module;

/** The numbers are PyTorch's, for SGD on the mean square of the fixture's scores. */
public class TrainerTest {
  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private final IValue x = IValue.from(input());
  private final Tensor zeros = Tensor.fromBlob(new float[4], new long[] {2, 2});
  private final Module module = Module.load(path("api/bindings.pt"));
  private final TrainerOptions options = new TrainerOptions();

  public TrainerTest() {
    options.loss = TrainerOptions.Loss.MEAN_SQUARED_ERROR;
    options.learningRate = 0.5;
  }

  @Test
  public void takesPyTorchsSteps() {
    try (Trainer trainer = new Trainer(module, options)) {
      assertEquals(
          0.0116579, trainer.inputGradients(zeros, x).get(0).getDataAsFloatArray()[0], 1e-6);
      assertNull(trainer.gradient("layer.bias"));
      trainer.backward(zeros, x);
      trainer.clearGradients();
      assertEquals(0.3752108, trainer.backward(zeros, x), 1e-6);
      assertEquals(0.0080479, trainer.gradient("layer.bias").getDataAsFloatArray()[0], 1e-6);
      trainer.update();
      assertEquals(0.3747393, trainer.evaluate(zeros, x), 1e-6);
      assertEquals(0.3747393, trainer.step(zeros, x), 1e-6);
      assertEquals(0.4955207, trainer.weight("layer.bias").getDataAsFloatArray()[0], 1e-6);
      assertFails(PenlightException.class, "needs a target", () -> trainer.step(null, x));
    }
  }

  @Test
  public void setsFreezesAndSavesWeights() {
    String path = folder.getRoot() + "/saved.safetensors";
    Trainer trainer = new Trainer(module, options);
    module.close();
    trainer.setTraining("", true);
    trainer.setTrainable("layer.weight", false);
    assertFalse(trainer.weights().get("layer.weight").isTrainable());
    assertArrayEquals(new long[] {2}, trainer.weights().get("layer.bias").shape());
    assertEquals(List.of(), trainer.warnings());
    trainer.saveCheckpoint(path, Map.of("epoch", "2"));
    trainer.setLearningRate(1);
    trainer.step(zeros, x);
    assertEquals(Map.of("epoch", "2"), trainer.loadCheckpoint(path));
    assertEquals(0, trainer.updates());
    assertEquals(0.5, trainer.learningRate(), 0);

    trainer.saveWeights(path);
    trainer.setWeight("layer.bias", Tensor.fromBlob(new float[] {3, 4}, new long[] {2}));
    assertEquals(3, trainer.weight("layer.bias").getDataAsFloatArray()[0], 0);
    trainer.loadWeights(path);
    assertEquals(0.5, trainer.weight("layer.bias").getDataAsFloatArray()[0], 0);
    trainer.close();
    assertFails(IllegalStateException.class, "closed", trainer::update);
  }
}
