package org.penlight.internal;

import java.util.Map;
import org.penlight.LoadOptions;

/** The native form of the options of one load. */
final class Options implements AutoCloseable {
  final long handle;

  Options(LoadOptions options, Model.Api api) {
    if (options == null || options.gpu == null || options.quantize == null) {
      throw new IllegalArgumentException("the options, their gpu and quantize must not be null");
    }
    // The constants of Gpu and Quantize are in the order of the C interface's.
    handle =
        Native.newOptions(
            options.threads,
            options.gpu.ordinal(),
            options.float16Weights,
            options.float16Arithmetic,
            api == Model.Api.PYTORCH_MOBILE,
            api == Model.Api.EXECUTORCH);
    try {
      if (options.pipelineCache != null) {
        Native.setPipelineCache(handle, options.pipelineCache);
      }
      for (String path : options.dataFiles) {
        Native.addDataFile(handle, Model.name(path, "path"));
      }
      for (Map.Entry<String, Long> limit : options.limits.entrySet()) {
        Native.setLimit(handle, Model.name(limit.getKey(), "limit"), limit.getValue());
      }
    } catch (RuntimeException error) {
      close();
      throw error;
    }
    Native.setVerifyChecksums(handle, options.verifyChecksums);
    Native.setMapFiles(handle, options.mapFiles);
    Native.setQuantize(handle, options.quantize.ordinal());
    Native.setEval(handle, options.eval);
  }

  @Override
  public void close() {
    Native.freeOptions(handle);
  }
}
