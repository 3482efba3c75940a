package org.penlight;

/** The first primitive whose result on the GPU is not the CPU's. */
public interface DeviceMismatch {
  /** Such as "features.0.0". It is empty for the root module's own code. */
  String layer();

  /** Such as "aten::conv2d". */
  String operator();

  /** Such as "conv". */
  String primitive();

  /** The largest difference, over the largest magnitude of the CPU's result. */
  double error();
}
