package org.penlight.internal;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import java.util.Arrays;

/**
 * A tensor: a whole direct buffer, whatever its position, and how to read it. Nothing here moves
 * that position.
 */
public final class Elements {
  public final ElementType type;
  public final long[] shape;
  public final boolean isChannelsLast;

  /** The scale and the zero point, or null. */
  public final double[] quantization;

  private final Buffer data;

  public Elements(
      Buffer data, ElementType type, long[] shape, boolean isChannelsLast, double[] quantization) {
    check(data != null, "the data must not be null");
    check(
        data.isDirect(),
        "the buffer must be direct; make it with Tensor.allocateFloatBuffer or its like");
    check(orderOf(data) == ByteOrder.nativeOrder(), "the buffer must have the native byte order");
    this.data = data;
    long count = numel(shape);
    check(
        bytes() % type.bytes == 0 && bytes() / type.bytes == count,
        "the shape "
            + Arrays.toString(shape)
            + " has "
            + count
            + " elements, but the data has "
            + bytes() / type.bytes);
    this.type = type;
    this.shape = shape.clone();
    this.isChannelsLast = isChannelsLast;
    this.quantization = quantization;
  }

  public Elements quantized(double scale, long zeroPoint) {
    check(
        type == ElementType.UINT8 || type == ElementType.INT8 || type == ElementType.INT32,
        "a quantized tensor has uint8, int8 or int32 elements, got " + type);
    return new Elements(data, type, shape, isChannelsLast, new double[] {scale, zeroPoint});
  }

  public static long numel(long[] shape) {
    check(shape != null, "the shape must not be null");
    long count = 1;
    for (long size : shape) {
      check(
          size >= 0 && (size == 0 || count <= Long.MAX_VALUE / size),
          "there is no tensor of shape " + Arrays.toString(shape));
      count *= size;
    }
    return count;
  }

  public static ByteBuffer allocate(long count, ElementType type) {
    check(
        count >= 0 && count <= Integer.MAX_VALUE / type.bytes,
        "no Java buffer holds " + count + " elements of " + type);
    return ByteBuffer.allocateDirect((int) count * type.bytes).order(ByteOrder.nativeOrder());
  }

  /** A direct copy of an array of primitives. */
  public static ByteBuffer copyOf(Object array, ElementType type) {
    check(array != null, "the data must not be null");
    ByteBuffer copy = allocate(java.lang.reflect.Array.getLength(array), type);
    if (array instanceof boolean[]) {
      for (int i = 0; i < copy.capacity(); i++) {
        copy.put(i, (byte) (((boolean[]) array)[i] ? 1 : 0));
      }
    } else if (array instanceof byte[]) {
      copy.duplicate().put((byte[]) array);
    } else if (array instanceof short[]) {
      copy.asShortBuffer().put((short[]) array);
    } else if (array instanceof int[]) {
      copy.asIntBuffer().put((int[]) array);
    } else if (array instanceof long[]) {
      copy.asLongBuffer().put((long[]) array);
    } else if (array instanceof float[]) {
      copy.asFloatBuffer().put((float[]) array);
    } else {
      copy.asDoubleBuffer().put((double[]) array);
    }
    return copy;
  }

  /** Throws unless the elements are of one of these types, and returns this. */
  public Elements expect(ElementType... types) {
    if (!Arrays.asList(types).contains(type)) {
      throw new IllegalStateException(this + " cannot give its data as " + types[0]);
    }
    return this;
  }

  public byte[] toBytes() {
    byte[] array = new byte[data.capacity()];
    asBytes().get(array);
    return array;
  }

  public boolean[] toBooleans() {
    boolean[] array = new boolean[data.capacity()];
    ByteBuffer bytes = asBytes();
    for (int i = 0; i < array.length; i++) {
      array[i] = bytes.get(i) != 0;
    }
    return array;
  }

  public short[] toShorts() {
    ShortBuffer view =
        data instanceof ShortBuffer
            ? whole(((ShortBuffer) data).duplicate())
            : asBytes().asShortBuffer();
    short[] array = new short[view.capacity()];
    view.get(array);
    return array;
  }

  public int[] toInts() {
    IntBuffer view =
        data instanceof IntBuffer ? whole(((IntBuffer) data).duplicate()) : asBytes().asIntBuffer();
    int[] array = new int[view.capacity()];
    view.get(array);
    return array;
  }

  public long[] toLongs() {
    LongBuffer view =
        data instanceof LongBuffer
            ? whole(((LongBuffer) data).duplicate())
            : asBytes().asLongBuffer();
    long[] array = new long[view.capacity()];
    view.get(array);
    return array;
  }

  /** The 16-bit floats are widened, and a complex number is two floats. */
  public float[] toFloats() {
    if (type.bytes == 2) {
      return widen(toShorts());
    }
    FloatBuffer view =
        data instanceof FloatBuffer
            ? whole(((FloatBuffer) data).duplicate())
            : asBytes().asFloatBuffer();
    float[] array = new float[view.capacity()];
    view.get(array);
    return array;
  }

  public double[] toDoubles() {
    DoubleBuffer view =
        data instanceof DoubleBuffer
            ? whole(((DoubleBuffer) data).duplicate())
            : asBytes().asDoubleBuffer();
    double[] array = new double[view.capacity()];
    view.get(array);
    return array;
  }

  @Override
  public String toString() {
    return "Tensor("
        + Arrays.toString(shape)
        + ", dtype=torch."
        + (quantization == null ? "" : "q")
        + type
        + ")";
  }

  /** A handle that borrows the buffer, which this object must outlive. */
  long lend() {
    long[] strides = new long[shape.length];
    long stride = 1;
    for (int i = shape.length - 1; i >= 0; i--) {
      int dim = !isChannelsLast || i == 0 ? i : i == shape.length - 1 ? 1 : i + 1;
      strides[dim] = stride;
      stride *= Math.max(shape[dim], 1);
    }
    return Native.newTensor(data, bytes(), !data.isReadOnly(), type.code, shape, strides);
  }

  private float[] widen(short[] halves) {
    float[] floats = new float[halves.length];
    for (int i = 0; i < floats.length; i++) {
      int bits = halves[i];
      if (type == ElementType.BFLOAT16) {
        floats[i] = Float.intBitsToFloat(bits << 16);
      } else {
        // In a float's place, the exponent is 112 too low. Infinities and NaN have the highest
        // there is.
        int size = (bits & 0x7fff) << 13;
        float value =
            (bits & 0x7c00) == 0x7c00
                ? Float.intBitsToFloat(size | 0x7f800000)
                : Float.intBitsToFloat(size) * 0x1p112f;
        floats[i] = bits < 0 ? -value : value;
      }
    }
    return floats;
  }

  private long bytes() {
    int each =
        data instanceof ByteBuffer
            ? 1
            : data instanceof ShortBuffer
                ? 2
                : data instanceof IntBuffer || data instanceof FloatBuffer ? 4 : 8;
    return (long) data.capacity() * each;
  }

  private ByteBuffer asBytes() {
    return whole(((ByteBuffer) data).duplicate()).order(ByteOrder.nativeOrder());
  }

  private static <T extends Buffer> T whole(T duplicate) {
    duplicate.clear();
    return duplicate;
  }

  private static ByteOrder orderOf(Buffer data) {
    if (data instanceof ByteBuffer) {
      return ((ByteBuffer) data).order();
    }
    if (data instanceof ShortBuffer) {
      return ((ShortBuffer) data).order();
    }
    if (data instanceof IntBuffer) {
      return ((IntBuffer) data).order();
    }
    if (data instanceof LongBuffer) {
      return ((LongBuffer) data).order();
    }
    return data instanceof FloatBuffer
        ? ((FloatBuffer) data).order()
        : ((DoubleBuffer) data).order();
  }

  private static void check(boolean condition, String problem) {
    if (!condition) {
      throw new IllegalArgumentException(problem);
    }
  }
}
