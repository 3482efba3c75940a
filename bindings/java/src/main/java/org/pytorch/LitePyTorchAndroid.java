package org.pytorch;

import android.content.res.AssetManager;

/** The same as {@link PyTorchAndroid}. */
public final class LitePyTorchAndroid {
  private LitePyTorchAndroid() {}

  public static Module loadModuleFromAsset(AssetManager assetManager, String assetName) {
    return loadModuleFromAsset(assetManager, assetName, Device.CPU);
  }

  public static Module loadModuleFromAsset(
      AssetManager assetManager, String assetName, Device device) {
    return Assets.load(assetManager, assetName, Module.optionsFor(device));
  }

  public static void setNumThreads(int numThreads) {
    PyTorchAndroid.setNumThreads(numThreads);
  }
}
