package org.penlight;

import java.util.ArrayList;
import java.util.List;
import org.penlight.internal.Fields;

/** A setting of the sampling that is null comes from the model's generation_config.json. */
public final class GenerationOptions {
  /** By default it goes on until a stop, or the end of the context. */
  public Integer maxTokens;

  /** 0 takes the likeliest token. */
  public Double temperature;

  public Integer topK;
  public Double topP;
  public Double minP;
  public Double repetitionPenalty;
  public Long seed;

  /** The answer ends before the first of these. */
  public final List<String> stopStrings = new ArrayList<>();

  /** Holds the answer to JSON that fits this schema. */
  public String jsonSchema;

  /** For a chat: when the context is full, forgets the oldest turns. */
  public boolean dropOldestTurns;

  /** For a chat: a JSON object with the template's other variables, such as tools. */
  public String templateVariables;

  /** Ends the answer from another thread. What has been written so far is returned. */
  public Cancellation cancellation;

  Fields toFields() {
    return new Fields()
        .with("max_tokens", maxTokens)
        .with("temperature", temperature)
        .with("top_k", topK)
        .with("top_p", topP)
        .with("min_p", minP)
        .with("repetition_penalty", repetitionPenalty)
        .with("seed", seed)
        .with("stop_strings", stopStrings)
        .with("json_schema", jsonSchema)
        .with("drop_oldest_turns", dropOldestTurns)
        .with("template_variables", templateVariables);
  }
}
