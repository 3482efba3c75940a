package org.pytorch.torchvision;

import java.nio.FloatBuffer;
import org.pytorch.MemoryFormat;
import org.pytorch.Tensor;

/** Writes normalised colours into a tensor's buffer. */
final class Pixels {
  private final float[][] levels = new float[3][256];
  private final FloatBuffer out;
  private final int offset;
  private final int pixelStride;
  private final int channelStride;

  Pixels(
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset,
      MemoryFormat format) {
    if (offset + 3L * width * height > out.capacity()) {
      throw new IllegalStateException("Buffer underflow");
    }
    if (mean.length != 3 || std.length != 3) {
      throw new IllegalArgumentException("the mean and the deviation must each have 3 values");
    }
    if (format == MemoryFormat.CHANNELS_LAST_3D) {
      throw new IllegalArgumentException("a picture can't be " + format);
    }
    for (int channel = 0; channel < 3; channel++) {
      for (int level = 0; level < 256; level++) {
        levels[channel][level] = (level / 255f - mean[channel]) / std[channel];
      }
    }
    this.out = out.duplicate();
    this.out.clear();
    this.offset = offset;
    pixelStride = format == MemoryFormat.CHANNELS_LAST ? 3 : 1;
    channelStride = format == MemoryFormat.CHANNELS_LAST ? 1 : width * height;
  }

  static FloatBuffer allocate(int width, int height) {
    return Tensor.allocateFloatBuffer(
        (int) Math.min(Tensor.numel(new long[] {3, height, width}), Integer.MAX_VALUE));
  }

  /** Pixels count row by row. */
  void put(int pixel, int red, int green, int blue) {
    int at = offset + pixel * pixelStride;
    out.put(at, levels[0][red]);
    out.put(at + channelStride, levels[1][green]);
    out.put(at + 2 * channelStride, levels[2][blue]);
  }
}
