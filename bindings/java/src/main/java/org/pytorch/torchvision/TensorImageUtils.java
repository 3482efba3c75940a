package org.pytorch.torchvision;

import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.media.Image;
import java.nio.FloatBuffer;
import org.pytorch.MemoryFormat;
import org.pytorch.Tensor;

/**
 * Pictures as float32 tensors [1, 3, height, width] of (value / 255 - mean) / std, in the order R,
 * G, B.
 */
public final class TensorImageUtils {
  public static float[] TORCHVISION_NORM_MEAN_RGB = {0.485f, 0.456f, 0.406f};
  public static float[] TORCHVISION_NORM_STD_RGB = {0.229f, 0.224f, 0.225f};

  private TensorImageUtils() {}

  public static Tensor bitmapToFloat32Tensor(Bitmap bitmap, float[] mean, float[] std) {
    return bitmapToFloat32Tensor(bitmap, mean, std, MemoryFormat.CONTIGUOUS);
  }

  public static Tensor bitmapToFloat32Tensor(
      Bitmap bitmap, float[] mean, float[] std, MemoryFormat format) {
    return bitmapToFloat32Tensor(
        bitmap, 0, 0, bitmap.getWidth(), bitmap.getHeight(), mean, std, format);
  }

  public static Tensor bitmapToFloat32Tensor(
      Bitmap bitmap, int x, int y, int width, int height, float[] mean, float[] std) {
    return bitmapToFloat32Tensor(bitmap, x, y, width, height, mean, std, MemoryFormat.CONTIGUOUS);
  }

  public static Tensor bitmapToFloat32Tensor(
      Bitmap bitmap,
      int x,
      int y,
      int width,
      int height,
      float[] mean,
      float[] std,
      MemoryFormat format) {
    FloatBuffer out = Pixels.allocate(width, height);
    bitmapToFloatBuffer(bitmap, x, y, width, height, mean, std, out, 0, format);
    return Tensor.fromBlob(out, new long[] {1, 3, height, width}, format);
  }

  public static void bitmapToFloatBuffer(
      Bitmap bitmap,
      int x,
      int y,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset) {
    bitmapToFloatBuffer(
        bitmap, x, y, width, height, mean, std, out, offset, MemoryFormat.CONTIGUOUS);
  }

  /** Writes from {@code offset} on, and leaves the buffer's position alone. */
  public static void bitmapToFloatBuffer(
      Bitmap bitmap,
      int x,
      int y,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset,
      MemoryFormat format) {
    Pixels pixels = new Pixels(width, height, mean, std, out, offset, format);
    int[] colors = new int[width * height];
    bitmap.getPixels(colors, 0, width, x, y, width, height);
    for (int i = 0; i < colors.length; i++) {
      pixels.put(i, (colors[i] >> 16) & 0xff, (colors[i] >> 8) & 0xff, colors[i] & 0xff);
    }
  }

  public static Tensor imageYUV420CenterCropToFloat32Tensor(
      Image image, int rotateCWDegrees, int width, int height, float[] mean, float[] std) {
    return imageYUV420CenterCropToFloat32Tensor(
        image, rotateCWDegrees, width, height, mean, std, MemoryFormat.CONTIGUOUS);
  }

  public static Tensor imageYUV420CenterCropToFloat32Tensor(
      Image image,
      int rotateCWDegrees,
      int width,
      int height,
      float[] mean,
      float[] std,
      MemoryFormat format) {
    FloatBuffer out = Pixels.allocate(width, height);
    imageYUV420CenterCropToFloatBuffer(
        image, rotateCWDegrees, width, height, mean, std, out, 0, format);
    return Tensor.fromBlob(out, new long[] {1, 3, height, width}, format);
  }

  public static void imageYUV420CenterCropToFloatBuffer(
      Image image,
      int rotateCWDegrees,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset) {
    imageYUV420CenterCropToFloatBuffer(
        image, rotateCWDegrees, width, height, mean, std, out, offset, MemoryFormat.CONTIGUOUS);
  }

  /**
   * Rotates a camera's picture, crops its middle to the shape of width by height, and scales that
   * to fit.
   */
  public static void imageYUV420CenterCropToFloatBuffer(
      Image image,
      int rotateCWDegrees,
      int width,
      int height,
      float[] mean,
      float[] std,
      FloatBuffer out,
      int offset,
      MemoryFormat format) {
    if (image.getFormat() != ImageFormat.YUV_420_888) {
      throw new IllegalArgumentException(
          "the image's format must be YUV_420_888, got " + image.getFormat());
    }
    if (rotateCWDegrees < 0 || rotateCWDegrees > 270 || rotateCWDegrees % 90 != 0) {
      throw new IllegalArgumentException(
          "rotateCWDegrees must be 0, 90, 180 or 270, got " + rotateCWDegrees);
    }
    if (width < 1 || height < 1) {
      throw new IllegalArgumentException(
          "the width and the height must be positive, got " + width + " and " + height);
    }
    new CameraFrame(image)
        .sample(
            rotateCWDegrees,
            width,
            height,
            new Pixels(width, height, mean, std, out, offset, format));
  }
}
