package org.pytorch;

import android.content.res.AssetManager;
import java.util.Map;

/** The same as {@link Module#load} and {@link PyTorchAndroid}: every loader opens every format. */
public class LiteModuleLoader {
  public static Module load(String modelPath) {
    return Module.load(modelPath);
  }

  public static Module load(String modelPath, Map<String, String> extraFiles, Device device) {
    return Module.load(modelPath, extraFiles, device);
  }

  public static Module loadModuleFromAsset(AssetManager assetManager, String assetName) {
    return loadModuleFromAsset(assetManager, assetName, Device.CPU);
  }

  public static Module loadModuleFromAsset(
      AssetManager assetManager, String assetName, Device device) {
    return Assets.load(assetManager, assetName, Module.optionsFor(device));
  }
}
