package org.pytorch.torchvision;

import android.media.Image;
import java.nio.ByteBuffer;

/** A YUV_420_888 image. */
final class CameraFrame {
  private final int frameWidth;
  private final int frameHeight;
  private final Plane luma;
  private final Plane blueChroma;
  private final Plane redChroma;

  CameraFrame(Image image) {
    frameWidth = image.getWidth();
    frameHeight = image.getHeight();
    Image.Plane[] planes = image.getPlanes();
    luma = new Plane(planes[0]);
    blueChroma = new Plane(planes[1]);
    redChroma = new Plane(planes[2]);
  }

  /** Each pixel of the result is the one at its top left corner. */
  void sample(int degrees, int width, int height, Pixels out) {
    boolean isSideways = degrees % 180 != 0;
    long turnedWidth = isSideways ? frameHeight : frameWidth;
    long turnedHeight = isSideways ? frameWidth : frameHeight;
    long across = Math.max(Math.min(turnedWidth, width * turnedHeight / height), 1);
    long down = Math.max(Math.min(turnedHeight, height * turnedWidth / width), 1);
    int cropWidth = (int) (isSideways ? down : across);
    int cropHeight = (int) (isSideways ? across : down);
    int left = (frameWidth - cropWidth) / 2;
    int top = (frameHeight - cropHeight) / 2;
    for (int row = 0; row < height; row++) {
      int v = (int) (row * down / height);
      for (int column = 0; column < width; column++) {
        int u = (int) (column * across / width);
        int x =
            degrees == 0
                ? u
                : degrees == 90 ? v : degrees == 180 ? cropWidth - 1 - u : cropWidth - 1 - v;
        int y =
            degrees == 0
                ? v
                : degrees == 90 ? cropHeight - 1 - u : degrees == 180 ? cropHeight - 1 - v : u;
        convert(left + x, top + y, row * width + column, out);
      }
    }
  }

  /** Limited-range BT.601, in 1024ths. */
  private void convert(int x, int y, int pixel, Pixels out) {
    int brightness = 1192 * Math.max(luma.at(x, y) - 16, 0);
    int u = blueChroma.at(x / 2, y / 2) - 128;
    int v = redChroma.at(x / 2, y / 2) - 128;
    out.put(
        pixel,
        level(brightness + 1634 * v),
        level(brightness - 833 * v - 400 * u),
        level(brightness + 2066 * u));
  }

  private static int level(int scaled) {
    return Math.max(0, Math.min(scaled >> 10, 255));
  }

  private static final class Plane {
    private final ByteBuffer bytes;
    private final int rowStride;
    private final int pixelStride;

    Plane(Image.Plane plane) {
      bytes = plane.getBuffer();
      rowStride = plane.getRowStride();
      pixelStride = plane.getPixelStride();
    }

    int at(int x, int y) {
      return bytes.get(y * rowStride + x * pixelStride) & 0xff;
    }
  }
}
