package org.penlight;

/** How to train. Each field has the meaning and the default that it has in PyTorch. */
public final class TrainerOptions {
  /** It compares the first tensor of the method's result with the target, and is a mean. */
  public enum Loss {
    CROSS_ENTROPY,
    NEGATIVE_LOG_LIKELIHOOD,
    /** Of logits. */
    BINARY_CROSS_ENTROPY,
    MEAN_SQUARED_ERROR,
    L1,
    HUBER,
    /** The mean of the tensor itself. With a target, their dot product. */
    OUTPUT
  }

  public enum Optimizer {
    SGD,
    ADAM,
    ADAMW
  }

  public String method = "forward";
  public Loss loss = Loss.CROSS_ENTROPY;
  public double labelSmoothing;
  public Optimizer optimizer = Optimizer.SGD;
  public double learningRate = 1e-3;

  /** Null means 0.01 for AdamW, and 0 for the others. */
  public Double weightDecay;

  public double momentum;
  public boolean nesterov;
  public double beta1 = 0.9;
  public double beta2 = 0.999;
  public double epsilon = 1e-8;

  /** For this and the next, 0 means no clipping. */
  public double maxGradientValue;

  public double maxGradientNorm;
}
