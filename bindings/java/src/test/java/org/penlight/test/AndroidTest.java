package org.penlight.test;

import static org.junit.Assert.*;
import static org.mockito.ArgumentMatchers.*;
import static org.mockito.Mockito.*;
import static org.penlight.test.Fixtures.*;

import android.content.res.AssetFileDescriptor;
import android.content.res.AssetManager;
import android.graphics.Bitmap;
import android.graphics.ImageFormat;
import android.media.Image;
import android.os.ParcelFileDescriptor;
import java.io.*;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.pytorch.*;
import org.pytorch.Module;
import org.pytorch.torchvision.TensorImageUtils;

/**
 * Against Android's own classes. Their native methods exist only on a phone, so those are mocked.
 */
public class AndroidTest {
  private static final float[] NO_MEAN = {0, 0, 0};
  private static final float[] LEVELS = {1 / 255f, 1 / 255f, 1 / 255f};

  @Rule public final TemporaryFolder folder = new TemporaryFolder();
  private final AssetManager assets = mock(AssetManager.class);

  @Test
  public void aStoredAssetIsMappedFromThePackage() throws Exception {
    byte[] model = Files.readAllBytes(Paths.get(path("api/apps.pt")));
    Module module;
    try (RandomAccessFile apk = new RandomAccessFile(folder.newFile(), "rw")) {
      apk.write(new byte[4100]);
      apk.write(model);
      apk.write(new byte[77]);
      Field number = FileDescriptor.class.getDeclaredField("fd");
      number.setAccessible(true);
      ParcelFileDescriptor descriptor = mock(ParcelFileDescriptor.class);
      when(descriptor.getFd()).thenReturn(number.getInt(apk.getFD()));
      when(assets.openFd("model.pt"))
          .thenReturn(new AssetFileDescriptor(descriptor, 4100, model.length));
      module = LiteModuleLoader.loadModuleFromAsset(assets, "model.pt");
      verify(descriptor).close();
    }
    assertMatchesPyTorch(module, "api/apps");
    verify(assets, never()).open(any());
  }

  @Test
  public void aCompressedAssetIsRead() throws Exception {
    when(assets.openFd(any())).thenThrow(new FileNotFoundException());
    when(assets.open("model.pt")).thenReturn(new FileInputStream(path("api/apps.pt")));
    when(assets.open("absent.pt")).thenThrow(new FileNotFoundException());
    assertMatchesPyTorch(
        PyTorchAndroid.loadModuleFromAsset(assets, "model.pt", Device.VULKAN), "api/apps");
    assertFails(
        IllegalArgumentException.class,
        "absent.pt",
        () -> LitePyTorchAndroid.loadModuleFromAsset(assets, "absent.pt"));
  }

  @Test
  public void bitmapsAreNormalisedInEitherOrder() {
    Bitmap bitmap = mock(Bitmap.class);
    when(bitmap.getWidth()).thenReturn(2);
    when(bitmap.getHeight()).thenReturn(1);
    doAnswer(
            call -> {
              System.arraycopy(new int[] {0x80010203, 0xffff0033}, 0, call.getArgument(0), 0, 2);
              return null;
            })
        .when(bitmap)
        .getPixels(any(), eq(0), eq(2), eq(0), eq(0), eq(2), eq(1));
    Tensor planar = TensorImageUtils.bitmapToFloat32Tensor(bitmap, NO_MEAN, LEVELS);
    assertArrayEquals(new long[] {1, 3, 1, 2}, planar.shape());
    assertArrayEquals(new float[] {1, 255, 2, 0, 3, 51}, planar.getDataAsFloatArray(), 1e-3f);
    FloatBuffer out = FloatBuffer.allocate(7);
    TensorImageUtils.bitmapToFloatBuffer(
        bitmap,
        0,
        0,
        2,
        1,
        new float[] {1, 0, 0.2f},
        new float[] {2, 1, 1},
        out,
        1,
        MemoryFormat.CHANNELS_LAST);
    assertArrayEquals(
        new float[] {0, -127 / 255f, 2 / 255f, -48 / 255f, 0, 0, 0}, out.array(), 1e-6f);
    assertEquals(0, out.position());
    assertFails(
        IllegalStateException.class,
        "Buffer underflow",
        () -> TensorImageUtils.bitmapToFloatBuffer(bitmap, 0, 0, 2, 1, NO_MEAN, LEVELS, out, 2));
  }

  private static Image.Plane plane(int rowStride, int pixelStride, int... values) {
    ByteBuffer bytes = ByteBuffer.allocate(values.length);
    for (int i = 0; i < values.length; i++) {
      bytes.put(i, (byte) values[i]);
    }
    Image.Plane plane = mock(Image.Plane.class);
    when(plane.getBuffer()).thenReturn(bytes);
    when(plane.getRowStride()).thenReturn(rowStride);
    when(plane.getPixelStride()).thenReturn(pixelStride);
    return plane;
  }

  /** 4 by 2, with rows of 5 bytes. Without colour, its levels are 0, 1, 2, 3 above 4, 5, 6, 8. */
  private static Image frame(int u, int v) {
    Image.Plane[] planes = {
      plane(5, 1, 16, 17, 18, 19, 99, 20, 21, 22, 23, 99),
      plane(4, 2, u, 0, u),
      plane(4, 2, v, 0, v)
    };
    Image image = mock(Image.class);
    when(image.getFormat()).thenReturn(ImageFormat.YUV_420_888);
    when(image.getWidth()).thenReturn(4);
    when(image.getHeight()).thenReturn(2);
    when(image.getPlanes()).thenReturn(planes);
    return image;
  }

  private static void assertRed(int degrees, int width, int height, float... expected) {
    float[] got =
        TensorImageUtils.imageYUV420CenterCropToFloat32Tensor(
                frame(128, 128), degrees, width, height, NO_MEAN, LEVELS)
            .getDataAsFloatArray();
    assertArrayEquals(expected, java.util.Arrays.copyOf(got, width * height), 1e-3f);
  }

  @Test
  public void cameraFramesAreRotatedCroppedAndScaled() {
    assertRed(0, 4, 2, 0, 1, 2, 3, 4, 5, 6, 8);
    assertRed(90, 2, 4, 4, 0, 5, 1, 6, 2, 8, 3);
    assertRed(180, 4, 2, 8, 6, 5, 4, 3, 2, 1, 0);
    assertRed(270, 2, 4, 3, 8, 2, 6, 1, 5, 0, 4);
    assertRed(90, 2, 2, 5, 1, 6, 2);
    assertRed(0, 2, 1, 0, 2);
    assertRed(0, 3, 3, 1, 1, 2, 1, 1, 2, 5, 5, 6);
    float[] colour =
        TensorImageUtils.imageYUV420CenterCropToFloat32Tensor(
                frame(255, 200), 0, 2, 1, NO_MEAN, LEVELS, MemoryFormat.CHANNELS_LAST)
            .getDataAsFloatArray();
    assertArrayEquals(new float[] {114, 0, 255, 117, 0, 255}, colour, 1e-3f);
    assertFails(IllegalArgumentException.class, "45", () -> assertRed(45, 1, 1));
  }
}
