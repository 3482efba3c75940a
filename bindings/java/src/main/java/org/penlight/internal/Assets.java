package org.penlight.internal;

import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.penlight.LoadOptions;

/** Loads from an APK. It is a class of its own so that the others load on a JVM without Android. */
public final class Assets {
  private Assets() {}

  public static Model.Source source(final AssetManager assets, final String name) {
    return new Model.Source() {
      @Override
      long load(long options) {
        try {
          return mapOrRead(assets, name, options);
        } catch (IOException error) {
          throw new IllegalArgumentException("Failed to open asset '" + name + "'", error);
        }
      }
    };
  }

  public static Task task(Task.Kind kind, AssetManager assets, String folder, LoadOptions options) {
    String prefix = folder.isEmpty() || folder.endsWith("/") ? folder : folder + "/";
    List<String> models = new ArrayList<>();
    Map<String, byte[]> files = new HashMap<>();
    try {
      for (String name : assets.list(prefix.replaceAll("/$", ""))) {
        if (name.matches(".*\\.pt[2el]?")) {
          models.add(prefix + name);
        } else if (name.matches(".*\\.(json|jinja|model)")) {
          files.put(name, read(assets, prefix + name));
        }
      }
      // The steps of a sentence-transformers model have folders, which a listing may leave out.
      String steps =
          files.containsKey("modules.json") ? Values.decode(files.get("modules.json")) : "";
      Matcher step = Pattern.compile("\"path\"\\s*:\\s*\"(\\w+)\"").matcher(steps);
      while (step.find()) {
        for (String inner : assets.list(prefix + step.group(1))) {
          String name = step.group(1) + "/" + inner;
          files.put(name, read(assets, prefix + name));
        }
      }
    } catch (IOException error) {
      throw new IllegalArgumentException("Failed to read the assets in '" + folder + "'", error);
    }
    if (models.size() != 1) {
      throw new IllegalArgumentException(
          "the assets in '" + folder + "' must have one model file, and have " + models);
    }
    Model model = new Model(source(assets, models.get(0)), options, Model.Api.PLAIN);
    try {
      return new Task(kind, model, files);
    } finally {
      model.close();
    }
  }

  private static long mapOrRead(AssetManager assets, String name, long options) throws IOException {
    AssetFileDescriptor asset;
    try {
      asset = assets.openFd(name);
    } catch (FileNotFoundException compressedOrMissing) {
      return Native.loadBytes(read(assets, name), options);
    }
    try {
      return Native.loadDescriptor(
          asset.getParcelFileDescriptor().getFd(),
          asset.getStartOffset(),
          asset.getLength(),
          options);
    } finally {
      asset.close();
    }
  }

  private static byte[] read(AssetManager assets, String name) throws IOException {
    try (InputStream in = assets.open(name)) {
      ByteArrayOutputStream out = new ByteArrayOutputStream(in.available());
      Streams.copy(in, out);
      return out.toByteArray();
    }
  }
}
