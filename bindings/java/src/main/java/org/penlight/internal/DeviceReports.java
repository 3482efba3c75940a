package org.penlight.internal;

import java.util.Map;
import org.penlight.DeviceMismatch;
import org.penlight.DeviceStatus;

/** Reads the dicts in which the C interface reports on a device. */
final class DeviceReports {
  private DeviceReports() {}

  static DeviceStatus status(final Map<?, ?> fields) {
    return new DeviceStatus() {
      @Override
      public String gpu() {
        return Description.textOrNull(fields, "name");
      }

      @Override
      public String reason() {
        return Description.textOrNull(fields, "reason");
      }

      @Override
      public long submits() {
        return (Long) fields.get("submits");
      }

      @Override
      public long cpuFallbackNodes() {
        return (Long) fields.get("cpu_fallback_nodes");
      }

      @Override
      public String toString() {
        return gpu() != null
            ? gpu()
            : reason() != null ? "the CPU, because " + reason() : "the CPU";
      }
    };
  }

  static DeviceMismatch mismatch(final Map<?, ?> fields) {
    return new DeviceMismatch() {
      @Override
      public String layer() {
        return Description.text(fields, "layer");
      }

      @Override
      public String operator() {
        return Description.text(fields, "op");
      }

      @Override
      public String primitive() {
        return Description.text(fields, "primitive");
      }

      @Override
      public double error() {
        return (Double) fields.get("error");
      }

      @Override
      public String toString() {
        return primitive() + " of " + operator() + " in '" + layer() + "' differs by " + error();
      }
    };
  }
}
