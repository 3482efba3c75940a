package org.penlight.internal;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;

/** What Android gained only at API level 33. */
public final class Streams {
  private Streams() {}

  public static void copy(InputStream in, OutputStream out) throws IOException {
    byte[] block = new byte[1 << 16];
    for (int count = in.read(block); count >= 0; count = in.read(block)) {
      out.write(block, 0, count);
    }
  }
}
