package org.penlight;

/** How to turn sound into text. */
public final class TranscriptionOptions {
  /** A code such as "en". By default it is detected. */
  public String language;

  /** Into English. */
  public boolean translate;

  /** Cuts even a clip of under 30 seconds into timed phrases. */
  public boolean timestamps;

  /** The most tokens for each 30 seconds. By default that is what the model has room for. */
  public Integer maxTokens;

  /** Ends the call from another thread. The segments so far are returned. */
  public Cancellation cancellation;

  /** Gets each segment once it is certain. */
  public Listener<Transcript.Segment> onSegment;
}
