package org.penlight.example;

import android.app.Activity;
import android.os.Bundle;
import android.widget.Button;
import android.widget.EditText;
import android.widget.LinearLayout;
import android.widget.ScrollView;
import android.widget.TextView;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.penlight.Cancellation;
import org.penlight.GenerationOptions;
import org.penlight.LanguageModel;
import org.penlight.Message;

/** Chats with the model in the assets' folder "chat". While it answers, the button stops it. */
public final class ChatActivity extends Activity {
  // Only the worker touches these two.
  private final List<Message> messages = new ArrayList<>();
  private LanguageModel model;

  private final ExecutorService worker = Executors.newSingleThreadExecutor();
  private Cancellation answering;
  TextView transcript;
  EditText question;
  Button button;

  @Override
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    transcript = new TextView(this);
    ScrollView scroller = new ScrollView(this);
    scroller.addView(transcript);
    question = new EditText(this);
    question.setHint("Message");
    button = new Button(this);
    button.setText("Send");
    button.setOnClickListener(view -> sendOrStop());
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    column.setFitsSystemWindows(true);
    column.addView(
        scroller, new LinearLayout.LayoutParams(LinearLayout.LayoutParams.MATCH_PARENT, 0, 1));
    column.addView(question);
    column.addView(button);
    setContentView(column);
  }

  private void sendOrStop() {
    if (answering != null) {
      answering.cancel();
      return;
    }
    String text = question.getText().toString();
    question.setText("");
    transcript.append("> " + text + "\n");
    button.setText("Stop");
    Cancellation cancellation = answering = new Cancellation();
    worker.execute(
        () -> {
          answer(text, cancellation);
          runOnUiThread(
              () -> {
                answering = null;
                transcript.append("\n");
                button.setText("Send");
              });
        });
  }

  private void answer(String text, Cancellation cancellation) {
    GenerationOptions options = new GenerationOptions();
    options.cancellation = cancellation;
    options.dropOldestTurns = true;
    messages.add(new Message("user", text));
    try {
      if (model == null) {
        model = LanguageModel.fromAssets(getAssets(), "chat");
      }
      messages.add(new Message("assistant", model.chat(messages, options, this::show).text));
    } catch (RuntimeException error) {
      messages.remove(messages.size() - 1);
      show(error.getMessage());
    }
  }

  private void show(String text) {
    runOnUiThread(() -> transcript.append(text));
  }

  @Override
  protected void onDestroy() {
    if (answering != null) {
      answering.cancel();
    }
    worker.execute(
        () -> {
          if (model != null) {
            model.close();
          }
        });
    worker.shutdown();
    super.onDestroy();
  }
}
