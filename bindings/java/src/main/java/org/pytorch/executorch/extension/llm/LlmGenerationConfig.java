package org.pytorch.executorch.extension.llm;

/** For one call of generate. A count of -1 means no limit, and seqLen counts the whole context. */
public class LlmGenerationConfig {
  private final boolean echo;
  private final int maxNewTokens;
  private final boolean warming;
  private final int seqLen;
  private final float temperature;
  private final int numBos;
  private final int numEos;

  private LlmGenerationConfig(Builder builder) {
    echo = builder.echo;
    maxNewTokens = builder.maxNewTokens;
    warming = builder.warming;
    seqLen = builder.seqLen;
    temperature = builder.temperature;
    numBos = builder.numBos;
    numEos = builder.numEos;
  }

  public static Builder create() {
    return new Builder();
  }

  public boolean isEcho() {
    return echo;
  }

  public int getMaxNewTokens() {
    return maxNewTokens;
  }

  public boolean isWarming() {
    return warming;
  }

  public int getSeqLen() {
    return seqLen;
  }

  public float getTemperature() {
    return temperature;
  }

  public int getNumBos() {
    return numBos;
  }

  public int getNumEos() {
    return numEos;
  }

  /** Starts with the defaults. */
  public static class Builder {
    private boolean echo = true;
    private int maxNewTokens = -1;
    private boolean warming;
    private int seqLen = -1;
    private float temperature = 0.8f;
    private int numBos;
    private int numEos;

    public Builder echo(boolean value) {
      echo = value;
      return this;
    }

    public Builder maxNewTokens(int value) {
      maxNewTokens = value;
      return this;
    }

    public Builder warming(boolean value) {
      warming = value;
      return this;
    }

    public Builder seqLen(int value) {
      seqLen = value;
      return this;
    }

    public Builder temperature(float value) {
      temperature = value;
      return this;
    }

    public Builder numBos(int value) {
      numBos = value;
      return this;
    }

    public Builder numEos(int value) {
      numEos = value;
      return this;
    }

    public LlmGenerationConfig build() {
      return new LlmGenerationConfig(this);
    }
  }
}
