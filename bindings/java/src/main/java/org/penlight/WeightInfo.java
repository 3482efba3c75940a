package org.penlight;

/** An entry of PyTorch's state_dict. */
public interface WeightInfo {
  long[] shape();

  /** Otherwise it is a buffer, such as a running mean. */
  boolean isParameter();

  boolean isTrainable();
}
