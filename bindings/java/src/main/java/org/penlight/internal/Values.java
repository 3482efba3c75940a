package org.penlight.internal;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The native values of one call, which closing frees. In Java a value is null, a Boolean, Long,
 * Double or Elements, a byte[] of UTF-8, an Object[] for a tuple, a List, or a Map, whose keys are
 * Strings in place of bytes.
 */
public final class Values implements AutoCloseable {
  private static final int NONE = 0;
  private static final int BOOL = 1;
  private static final int INT = 2;
  private static final int FLOAT = 3;
  private static final int STRING = 5;
  private static final int TENSOR = 6;
  private static final int LIST = 7;
  private static final int TUPLE = 8;
  private static final int DICT = 9;

  private final List<Long> owned = new ArrayList<>();
  // The collector must not free a buffer that native code is reading.
  private final List<Elements> lent = new ArrayList<>();

  Values() {}

  public static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  public static byte[] encode(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  long own(long handle) {
    owned.add(handle);
    return handle;
  }

  long add(Object value) {
    return own(make(value));
  }

  long[] addAll(List<?> values) {
    long[] handles = new long[values.size()];
    for (int i = 0; i < handles.length; i++) {
      handles[i] = add(values.get(i));
    }
    return handles;
  }

  @Override
  public synchronized void close() {
    for (long handle : owned) {
      Native.freeValue(handle);
    }
    owned.clear();
    lent.clear();
  }

  private long make(Object value) {
    if (value == null) {
      return Native.newNone();
    }
    if (value instanceof Boolean) {
      return Native.newBool((Boolean) value);
    }
    if (value instanceof Long) {
      return Native.newInt((Long) value);
    }
    if (value instanceof Double) {
      return Native.newFloat((Double) value);
    }
    if (value instanceof String) {
      return Native.newString(encode((String) value));
    }
    if (value instanceof byte[]) {
      return Native.newString((byte[]) value);
    }
    if (value instanceof Object[]) {
      return Native.newSequence(true, addAll(Arrays.asList((Object[]) value)));
    }
    if (value instanceof List) {
      return Native.newSequence(false, addAll((List<?>) value));
    }
    if (value instanceof Map) {
      Map<?, ?> dict = (Map<?, ?>) value;
      return Native.newDict(
          addAll(new ArrayList<>(dict.keySet())), addAll(new ArrayList<>(dict.values())));
    }
    Elements tensor = (Elements) value;
    lent.add(tensor);
    double[] quantization = tensor.quantization;
    return quantization == null
        ? tensor.lend()
        : Native.newQuantized(own(tensor.lend()), quantization[0], (long) quantization[1]);
  }

  static Object read(long value) {
    switch (Native.kind(value)) {
      case NONE:
        return null;
      case BOOL:
        return Native.toBool(value);
      case INT:
        return Native.toInt(value);
      case FLOAT:
        return Native.toFloat(value);
      case STRING:
        return Native.toBytes(value);
      case TENSOR:
        return readTensor(value);
      case LIST:
        return Arrays.asList(readItems(value));
      case TUPLE:
        return readItems(value);
      case DICT:
        return readDict(value);
      default:
        throw new IllegalArgumentException(
            "the result holds a complex number, which Java has no type for; return a tensor");
    }
  }

  private static Object[] readItems(long value) {
    Object[] items = new Object[Native.count(value)];
    for (int i = 0; i < items.length; i++) {
      items[i] = read(Native.item(value, i));
    }
    return items;
  }

  private static Map<Object, Object> readDict(long value) {
    Map<Object, Object> dict = new LinkedHashMap<>();
    Object[] items = readItems(value);
    for (int i = 0; i < items.length; i++) {
      Object key = read(Native.key(value, i));
      dict.put(key instanceof byte[] ? decode((byte[]) key) : key, items[i]);
    }
    return dict;
  }

  /** A copy, so that the collector knows of the memory and frees it in time. */
  private static Elements readTensor(long tensor) {
    ElementType type = ElementType.withCode(Native.dtype(tensor));
    long[] shape = Native.shape(tensor);
    ByteBuffer data = Elements.allocate(Elements.numel(shape), type);
    Native.copyElements(tensor, data);
    long[] strides = Native.strides(tensor);
    boolean isChannelsLast = shape.length > 3 && strides[1] < strides[shape.length - 1];
    double[] quantization = new double[2];
    return new Elements(
        data,
        type,
        shape,
        isChannelsLast,
        Native.quantization(tensor, quantization) ? quantization : null);
  }
}
