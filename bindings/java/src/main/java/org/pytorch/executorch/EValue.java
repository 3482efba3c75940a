package org.pytorch.executorch;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.penlight.internal.Elements;
import org.penlight.internal.Values;

/** An argument or a result. Asking for the wrong kind throws IllegalStateException. */
public class EValue {
  private final Object content;

  private EValue(Object content) {
    this.content = content;
  }

  public static EValue optionalNone() {
    return new EValue(null);
  }

  public static EValue from(Tensor tensor) {
    return new EValue(tensor);
  }

  public static EValue from(boolean value) {
    return new EValue(value);
  }

  public static EValue from(long value) {
    return new EValue(value);
  }

  public static EValue from(double value) {
    return new EValue(value);
  }

  public static EValue from(String value) {
    return new EValue(value);
  }

  public boolean isNone() {
    return content == null;
  }

  public boolean isTensor() {
    return content instanceof Tensor;
  }

  public boolean isBool() {
    return content instanceof Boolean;
  }

  public boolean isInt() {
    return content instanceof Long;
  }

  public boolean isDouble() {
    return content instanceof Double;
  }

  public boolean isString() {
    return content instanceof String;
  }

  public Tensor toTensor() {
    return (Tensor) expect(isTensor(), "Tensor");
  }

  public boolean toBool() {
    return (Boolean) expect(isBool(), "Bool");
  }

  public long toInt() {
    return (Long) expect(isInt(), "Int");
  }

  public double toDouble() {
    return (Double) expect(isDouble(), "Double");
  }

  public String toStr() {
    return (String) expect(isString(), "String");
  }

  private Object expect(boolean fits, String wanted) {
    if (!fits) {
      throw new IllegalStateException(
          "Expected EValue type " + wanted + ", but it is " + (isNone() ? "None" : content));
    }
    return content;
  }

  /** To the form that {@link Values} describes. */
  Object unwrap() {
    return isTensor() ? toTensor().elements : content;
  }

  /** ExecuTorch has no nested values, so a result is all that it holds, in order. */
  static void addLeaves(Object value, List<EValue> leaves) {
    Iterable<?> items =
        value instanceof Object[]
            ? Arrays.asList((Object[]) value)
            : value instanceof Map
                ? ((Map<?, ?>) value).values()
                : value instanceof List ? (List<?>) value : null;
    if (items == null) {
      leaves.add(
          new EValue(
              value instanceof Elements
                  ? Tensor.of((Elements) value)
                  : value instanceof byte[] ? Values.decode((byte[]) value) : value));
      return;
    }
    for (Object item : items) {
      addLeaves(item, leaves);
    }
  }
}
