package org.penlight;

/** One turn of a conversation. Its content stays text, whatever special tokens it spells. */
public final class Message {
  /** Such as "system", "user", "assistant" or "tool". */
  public final String role;

  public final String content;

  /** Null, or a JSON object with the message's other fields, such as tool_calls. */
  public final String fields;

  public Message(String role, String content) {
    this(role, content, null);
  }

  public Message(String role, String content, String fields) {
    this.role = role;
    this.content = content;
    this.fields = fields;
  }
}
