package org.penlight.internal;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Locale;

/** Finds libpenlight_jni: inside the desktop jar, or where the system keeps an app's libraries. */
final class NativeLibrary {
  private static final String NAME = "penlight_jni";

  private NativeLibrary() {}

  static void load() {
    String file = System.mapLibraryName(NAME);
    try (InputStream packed =
        NativeLibrary.class.getResourceAsStream(
            "/org/penlight/native/" + platform() + "/" + file)) {
      if (packed == null) {
        System.loadLibrary(NAME);
      } else {
        loadCopy(packed, file);
      }
    } catch (IOException error) {
      throw new UnsatisfiedLinkError(
          "cannot unpack " + file + " into java.io.tmpdir: " + error.getMessage());
    }
  }

  /** As {@code uname -sm} has it, in lower case. */
  private static String platform() {
    String system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
    String machine = System.getProperty("os.arch").replace("amd64", "x86_64");
    return (system.startsWith("mac") ? "darwin" : system) + "-" + machine;
  }

  private static void loadCopy(InputStream packed, String name) throws IOException {
    File copy = File.createTempFile("penlight-", name);
    try {
      try (OutputStream out = new FileOutputStream(copy)) {
        Streams.copy(packed, out);
      }
      System.load(copy.getAbsolutePath());
    } finally {
      if (!copy.delete()) {
        copy.deleteOnExit();
      }
    }
  }
}
