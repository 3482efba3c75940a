package org.pytorch;

import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import java.io.ByteArrayOutputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import org.penlight.LoadOptions;
import org.penlight.internal.Model;
import org.penlight.internal.Streams;

/**
 * Loads a model from an APK. It is a class of its own so that the others load on a JVM without
 * Android.
 */
final class Assets {
  private Assets() {}

  static Module load(AssetManager assets, String name, LoadOptions options) {
    try {
      AssetFileDescriptor asset;
      try {
        asset = assets.openFd(name);
      } catch (FileNotFoundException compressedOrMissing) {
        return Module.from(Model.bytes(read(assets, name)), null, options);
      }
      try {
        return Module.from(
            Model.part(
                asset.getParcelFileDescriptor().getFd(), asset.getStartOffset(), asset.getLength()),
            null,
            options);
      } finally {
        asset.close();
      }
    } catch (IOException error) {
      throw new IllegalArgumentException("Failed to open asset '" + name + "'", error);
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
