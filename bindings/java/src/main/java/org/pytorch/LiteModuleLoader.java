package org.pytorch;

import android.content.res.AssetManager;
import java.util.Map;
import org.penlight.LoadOptions;
import org.penlight.internal.Model;

/**
 * Opens every format, as {@link Module#load} does, but leaves the model in the mode that it was
 * saved in, as PyTorch Mobile's lite loader does.
 */
public class LiteModuleLoader {
  public static Module load(String modelPath) {
    return load(modelPath, null, Device.CPU);
  }

  public static Module load(String modelPath, Map<String, String> extraFiles, Device device) {
    return Module.from(Model.file(modelPath), extraFiles, optionsFor(device));
  }

  public static Module loadModuleFromAsset(AssetManager assetManager, String assetName) {
    return loadModuleFromAsset(assetManager, assetName, Device.CPU);
  }

  public static Module loadModuleFromAsset(
      AssetManager assetManager, String assetName, Device device) {
    return PyTorchAndroid.loadModuleFromAsset(assetManager, assetName, optionsFor(device));
  }

  private static LoadOptions optionsFor(Device device) {
    LoadOptions options = Module.optionsFor(device);
    options.eval = false;
    return options;
  }
}
