package org.penlight.example;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertThrows;

import android.content.res.AssetManager;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.penlight.TextEmbedder;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;

@RunWith(RobolectricTestRunner.class)
@Config(sdk = 35)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class AssetsTest {
  @Test
  public void aFolderWithFoldersInsideLoadsAsFromTheDisk() {
    AssetManager assets = RuntimeEnvironment.getApplication().getAssets();
    float[] expected = TextEmbedder.load("build/models/embedding").embed("a cat");
    assertArrayEquals(expected, TextEmbedder.fromAssets(assets, "embedding/").embed("a cat"), 0);
    assertThrows(IllegalArgumentException.class, () -> TextEmbedder.fromAssets(assets, "absent"));
  }
}
