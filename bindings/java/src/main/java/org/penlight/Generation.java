package org.penlight;

import java.util.Locale;
import org.penlight.internal.Fields;

/** A language model's answer. */
public final class Generation {
  /** Later releases may add reasons. */
  public enum Stop {
    FINISHED,
    MAX_TOKENS,
    CONTEXT_FULL,
    CANCELLED
  }

  public final String text;
  public final Stop stop;
  public final int promptTokens;
  public final int newTokens;

  /** How many of the prompt's first tokens the cache still had from the call before. */
  public final int reusedTokens;

  public final int droppedMessages;
  public final double prefillTokensPerSecond;
  public final double decodeTokensPerSecond;

  Generation(Fields fields) {
    text = fields.text("text");
    stop = Stop.valueOf(fields.text("stop").toUpperCase(Locale.ROOT));
    promptTokens = fields.list("prompt_ids").size();
    newTokens = fields.list("ids").size();
    reusedTokens = fields.number("reused_tokens").intValue();
    droppedMessages = fields.number("dropped_messages").intValue();
    prefillTokensPerSecond = fields.number("prefill_tokens_per_second").doubleValue();
    decodeTokensPerSecond = fields.number("decode_tokens_per_second").doubleValue();
  }
}
