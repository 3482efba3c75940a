package org.pytorch;

/** For apps that call it. Penlight has no second library of operators to load. */
public final class PyTorchCodegenLoader {
  private PyTorchCodegenLoader() {}

  public static void loadNativeLibs() {}
}
