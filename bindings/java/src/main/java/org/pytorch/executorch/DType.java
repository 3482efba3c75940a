package org.pytorch.executorch;

import org.penlight.internal.ElementType;

/**
 * The type of a tensor's elements, with ExecuTorch's names and numbers. Some have no tensors in
 * Penlight.
 */
public enum DType {
  UINT8,
  INT8,
  INT16,
  INT32,
  INT64,
  HALF,
  FLOAT,
  DOUBLE,
  COMPLEX_HALF,
  COMPLEX_FLOAT,
  COMPLEX_DOUBLE,
  BOOL,
  QINT8,
  QUINT8,
  QINT32,
  BFLOAT16,
  QINT4X2,
  QINT2X4,
  BITS1X8,
  BITS2X4,
  BITS4X2,
  BITS8,
  BITS16;

  public final int jniCode = ordinal();

  public static DType fromJniCode(int jniCode) {
    if (jniCode < 0 || jniCode >= values().length) {
      throw new IllegalArgumentException("No DType found for jniCode " + jniCode);
    }
    return values()[jniCode];
  }

  ElementType type() {
    ElementType type = ElementType.withCode(jniCode);
    if (type == null) {
      throw new IllegalArgumentException("there are no tensors of " + this);
    }
    return type;
  }
}
