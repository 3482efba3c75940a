package org.pytorch.executorch.extension.llm;

/** What an LlmModule loads. Every load mode does the same. */
public class LlmModuleConfig {
  public static final int LOAD_MODE_FILE = 0;
  public static final int LOAD_MODE_MMAP = 1;
  public static final int LOAD_MODE_MMAP_USE_MLOCK = 2;
  public static final int LOAD_MODE_MMAP_USE_MLOCK_IGNORE_ERRORS = 3;
  public static final int MODEL_TYPE_TEXT = 1;
  public static final int MODEL_TYPE_TEXT_VISION = 2;
  public static final int MODEL_TYPE_MULTIMODAL = 2;

  private final String modulePath;
  private final String tokenizerPath;
  private final float temperature;
  private final String dataPath;
  private final int modelType;
  private final int numBos;
  private final int numEos;
  private final int loadMode;

  private LlmModuleConfig(Builder builder) {
    modulePath = builder.modulePath;
    tokenizerPath = builder.tokenizerPath;
    temperature = builder.temperature;
    dataPath = builder.dataPath;
    modelType = builder.modelType;
    numBos = builder.numBos;
    numEos = builder.numEos;
    loadMode = builder.loadMode;
  }

  public static Builder create() {
    return new Builder();
  }

  public String getModulePath() {
    return modulePath;
  }

  public String getTokenizerPath() {
    return tokenizerPath;
  }

  public float getTemperature() {
    return temperature;
  }

  public String getDataPath() {
    return dataPath;
  }

  public int getModelType() {
    return modelType;
  }

  public int getNumBos() {
    return numBos;
  }

  public int getNumEos() {
    return numEos;
  }

  public int getLoadMode() {
    return loadMode;
  }

  /** Starts with the defaults. */
  public static class Builder {
    private String modulePath;
    private String tokenizerPath;
    private float temperature = 0.8f;
    private String dataPath = "";
    private int modelType = MODEL_TYPE_TEXT;
    private int numBos;
    private int numEos;
    private int loadMode = LOAD_MODE_MMAP;

    public Builder modulePath(String value) {
      modulePath = value;
      return this;
    }

    public Builder tokenizerPath(String value) {
      tokenizerPath = value;
      return this;
    }

    public Builder temperature(float value) {
      temperature = value;
      return this;
    }

    public Builder dataPath(String value) {
      dataPath = value;
      return this;
    }

    public Builder modelType(int value) {
      modelType = value;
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

    public Builder loadMode(int value) {
      loadMode = value;
      return this;
    }

    public LlmModuleConfig build() {
      if (modulePath == null || tokenizerPath == null) {
        throw new IllegalArgumentException(
            "the paths of the module and of the tokenizer are needed");
      }
      return new LlmModuleConfig(this);
    }
  }
}
