package org.pytorch;

import android.content.res.AssetManager;
import org.penlight.LoadOptions;
import org.penlight.internal.Assets;

/** Loading from assets, and settings for the whole process. */
public final class PyTorchAndroid {
  private PyTorchAndroid() {}

  public static Module loadModuleFromAsset(AssetManager assetManager, String assetName) {
    return loadModuleFromAsset(assetManager, assetName, Device.CPU);
  }

  /** Maps the asset if it is stored without compression, and otherwise reads it into memory. */
  public static Module loadModuleFromAsset(
      AssetManager assetManager, String assetName, Device device) {
    return loadModuleFromAsset(assetManager, assetName, Module.optionsFor(device));
  }

  public static Module loadModuleFromAsset(
      AssetManager assetManager, String assetName, LoadOptions options) {
    return Module.from(Assets.source(assetManager, assetName), null, options);
  }

  /**
   * For the modules that are loaded afterwards. By default they use the cores that the process may
   * use.
   */
  public static void setNumThreads(int numThreads) {
    if (numThreads < 1) {
      throw new IllegalArgumentException("Number of threads cannot be less than 1");
    }
    Module.threads = numThreads;
  }
}
