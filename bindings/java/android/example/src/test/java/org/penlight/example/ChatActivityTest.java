package org.penlight.example;

import static org.junit.Assert.assertEquals;

import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;
import org.robolectric.shadows.ShadowLooper;

/**
 * Its settings are those of the other test, since only one class loader can have a native library.
 */
@RunWith(RobolectricTestRunner.class)
@Config(sdk = 35)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
public class ChatActivityTest {
  @Test
  public void holdsAConversation() throws InterruptedException {
    ChatActivity activity = Robolectric.buildActivity(ChatActivity.class).setup().get();
    for (String text : new String[] {"Hi", "Fine"}) {
      activity.question.setText(text);
      activity.button.performClick();
      for (int waits = 0;
          waits < 2400 && "Stop".contentEquals(activity.button.getText());
          waits++) {
        Thread.sleep(50);
        ShadowLooper.idleMainLooper();
      }
    }
    assertEquals(
        "> Hi\nHello! How are you?\n> Fine\nGood to hear.\n",
        activity.transcript.getText().toString());
  }
}
