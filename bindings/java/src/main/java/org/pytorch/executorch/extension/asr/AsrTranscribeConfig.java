package org.pytorch.executorch.extension.asr;

/**
 * maxNewTokens is for each 30 seconds. Decoding is greedy, and starts as the tokenizer says, so the
 * other two have no effect.
 */
public class AsrTranscribeConfig {
  private final long maxNewTokens;
  private final float temperature;
  private final long decoderStartTokenId;

  public AsrTranscribeConfig() {
    this(128, 0, 0);
  }

  public AsrTranscribeConfig(long maxNewTokens, float temperature, long decoderStartTokenId) {
    this.maxNewTokens = maxNewTokens;
    this.temperature = temperature;
    this.decoderStartTokenId = decoderStartTokenId;
  }

  public long getMaxNewTokens() {
    return maxNewTokens;
  }

  public float getTemperature() {
    return temperature;
  }

  public long getDecoderStartTokenId() {
    return decoderStartTokenId;
  }

  /** Starts with the defaults. */
  public static class Builder {
    private long maxNewTokens = 128;
    private float temperature;
    private long decoderStartTokenId;

    public Builder setMaxNewTokens(long value) {
      maxNewTokens = value;
      return this;
    }

    public Builder setTemperature(float value) {
      temperature = value;
      return this;
    }

    public Builder setDecoderStartTokenId(long value) {
      decoderStartTokenId = value;
      return this;
    }

    public AsrTranscribeConfig build() {
      return new AsrTranscribeConfig(maxNewTokens, temperature, decoderStartTokenId);
    }
  }
}
