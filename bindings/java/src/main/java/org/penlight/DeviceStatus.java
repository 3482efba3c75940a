package org.penlight;

/** Which device a module is on, and what it has done there since it was loaded. */
public interface DeviceStatus {
  /** The GPU's name, or null if the module is on the CPU. */
  String gpu();

  /** Why a module that prefers a GPU is on the CPU, or null. */
  String reason();

  long submits();

  /** Primitives that ran on the CPU between the GPU's. */
  long cpuFallbackNodes();
}
