package org.penlight.example;

import android.app.Activity;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.os.Bundle;
import android.widget.TextView;
import java.io.IOException;
import java.io.InputStream;
import java.util.Scanner;
import org.pytorch.IValue;
import org.pytorch.LiteModuleLoader;
import org.pytorch.Module;
import org.pytorch.Tensor;

/** Classifies the picture in examples/fashion, off the UI thread. */
public final class MainActivity extends Activity {
  private static final int SIDE = 28;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    TextView view = new TextView(this);
    setContentView(view);
    new Thread(
            () -> {
              String answer = classify();
              runOnUiThread(() -> view.setText(answer));
            })
        .start();
  }

  private String classify() {
    try (Module module = LiteModuleLoader.loadModuleFromAsset(getAssets(), "model.pt");
        Scanner labels = new Scanner(getAssets().open("labels.txt"), "UTF-8")) {
      String best = "";
      float highest = Float.NEGATIVE_INFINITY;
      for (float score : module.forward(IValue.from(picture())).toTensor().getDataAsFloatArray()) {
        String label = labels.nextLine();
        if (score > highest) {
          highest = score;
          best = label;
        }
      }
      return best;
    } catch (IOException | RuntimeException error) {
      return error.getMessage();
    }
  }

  /** This model takes grey. For colour, TensorImageUtils.bitmapToFloat32Tensor does all this. */
  private Tensor picture() throws IOException {
    try (InputStream file = getAssets().open("picture.png")) {
      Bitmap bitmap = Bitmap.createScaledBitmap(BitmapFactory.decodeStream(file), SIDE, SIDE, true);
      float[] pixels = new float[SIDE * SIDE];
      for (int i = 0; i < pixels.length; i++) {
        pixels[i] = (bitmap.getPixel(i % SIDE, i / SIDE) & 0xff) / 255f;
      }
      return Tensor.fromBlob(pixels, new long[] {1, 1, SIDE, SIDE});
    }
  }
}
