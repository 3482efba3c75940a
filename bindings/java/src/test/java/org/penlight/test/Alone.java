package org.penlight.test;

import org.pytorch.IValue;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;
import org.pytorch.Tensor;

/**
 * A program that is compiled and run with nothing but the jar, and again after ProGuard has shrunk
 * the two.
 */
public final class Alone {
  private Alone() {}

  public static void main(String[] arguments) {
    try (Module module = LiteModuleLoader.load(arguments[0])) {
      float[] scores =
          module
              .forward(IValue.from(Tensor.fromBlob(new float[] {1, 2, 3}, new long[] {1, 3})))
              .toTensor()
              .getDataAsFloatArray();
      System.out.printf(java.util.Locale.ROOT, "%.4f%n", scores[0]);
      module.runMethod("complain", IValue.from("not today"));
    } catch (RuntimeException error) {
      System.out.println(error.getMessage().contains("not today") ? "caught" : error);
    }
  }
}
