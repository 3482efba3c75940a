package org.penlight;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How to load a model. A load reads the fields once, so one object may serve for many. */
public final class LoadOptions {
  /** Whether to run on Vulkan. */
  public enum Gpu {
    NEVER,
    /** It is an error if there is none, or if it fails. A software renderer counts as one. */
    REQUIRED,
    /** A GPU once it has proved right and faster, and otherwise the CPU. */
    PREFERRED
  }

  /** What the weights of linear layers and embeddings become as a model loads. */
  public enum Quantize {
    NONE,
    FLOAT16,
    INT8,
    INT4
  }

  /** The threads that one call may use. 0 means the cores that the process may use. */
  public int threads;

  public Gpu gpu = Gpu.NEVER;

  /** On a GPU, keeps weights as float16. Arithmetic stays in float32. */
  public boolean float16Weights;

  /** Multiplies 16-bit floats where the hardware can, which is faster and keeps 2 or 3 digits. */
  public boolean float16Arithmetic;

  /**
   * From {@code Module.pipelineCache} in an earlier run. If it is damaged or out of date, it is
   * ignored.
   */
  public byte[] pipelineCache;

  /** The paths of the .ptd files that hold an ExecuTorch program's weights. */
  public final List<String> dataFiles = new ArrayList<>();

  /**
   * What the model may ask of the app, by name: "memory_bytes", "milliseconds" for each call,
   * "load_steps", "inflated_bytes", "nesting", "call_depth" or "rank".
   */
  public final Map<String, Long> limits = new HashMap<>();

  /** Compares the weights with their checksums, in the formats that have them. */
  public boolean verifyChecksums = true;

  /**
   * Maps the model's own files, and not private copies. They must then not change while it is open.
   */
  public boolean mapFiles;

  /** Puts the model in eval mode. Otherwise it is in the mode that it was saved in. */
  public boolean eval = true;

  /** Makes the model smaller and faster, and changes its results a little. */
  public Quantize quantize = Quantize.NONE;
}
