package org.pytorch;

/** Where a model runs. */
public enum Device {
  CPU,
  /** A GPU if there is one that Penlight can use, and otherwise the CPU. Any file will do. */
  VULKAN
}
