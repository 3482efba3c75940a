package org.penlight;

import java.util.ArrayList;
import java.util.List;
import org.penlight.internal.Fields;

/** What was said. */
public final class Transcript {
  /** A phrase, with its times in seconds. */
  public static final class Segment {
    public final double start;
    public final double end;

    /** With the space before it, if the language has one. */
    public final String text;

    Segment(Fields fields) {
      start = fields.number("start").doubleValue();
      end = fields.number("end").doubleValue();
      text = fields.text("text");
    }
  }

  public final String text;

  /** Empty if there was only silence. */
  public final String language;

  public final List<Segment> segments = new ArrayList<>();
  public final boolean isCancelled;

  Transcript(Fields fields) {
    text = fields.text("text");
    language = fields.text("language");
    isCancelled = (Boolean) fields.entries.get("is_cancelled");
    for (Object segment : fields.list("segments")) {
      segments.add(new Segment(new Fields(segment)));
    }
  }
}
