package org.pytorch;

/** The order of a tensor's elements in its buffer. Its shape is [N, C, ...] in each. */
public enum MemoryFormat {
  CONTIGUOUS,
  CHANNELS_LAST,
  CHANNELS_LAST_3D
}
