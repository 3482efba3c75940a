package org.pytorch.executorch;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.nio.ShortBuffer;
import org.penlight.internal.ElementType;
import org.penlight.internal.Elements;

/** As {@link org.pytorch.Tensor}, and always contiguous. */
public abstract class Tensor {
  final Elements elements;

  private Tensor(Elements elements) {
    this.elements = elements;
  }

  static Tensor of(Elements elements) {
    return new Tensor(elements) {};
  }

  private static Tensor of(Buffer data, ElementType type, long[] shape) {
    return of(new Elements(data, type, shape, false, null));
  }

  public static ByteBuffer allocateByteBuffer(int numElements) {
    return Elements.allocate(numElements, ElementType.INT8);
  }

  public static ShortBuffer allocateHalfBuffer(int numElements) {
    return Elements.allocate(numElements, ElementType.FLOAT16).asShortBuffer();
  }

  public static IntBuffer allocateIntBuffer(int numElements) {
    return Elements.allocate(numElements, ElementType.INT32).asIntBuffer();
  }

  public static LongBuffer allocateLongBuffer(int numElements) {
    return Elements.allocate(numElements, ElementType.INT64).asLongBuffer();
  }

  public static FloatBuffer allocateFloatBuffer(int numElements) {
    return Elements.allocate(numElements, ElementType.FLOAT32).asFloatBuffer();
  }

  public static DoubleBuffer allocateDoubleBuffer(int numElements) {
    return Elements.allocate(numElements, ElementType.FLOAT64).asDoubleBuffer();
  }

  public static Tensor fromBlobUnsigned(byte[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.UINT8), ElementType.UINT8, shape);
  }

  public static Tensor fromBlobUnsigned(ByteBuffer data, long[] shape) {
    return of(data, ElementType.UINT8, shape);
  }

  public static Tensor fromBlob(byte[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.INT8), ElementType.INT8, shape);
  }

  public static Tensor fromBlob(ByteBuffer data, long[] shape) {
    return of(data, ElementType.INT8, shape);
  }

  public static Tensor fromBlob(boolean[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.BOOL), ElementType.BOOL, shape);
  }

  /** The bits of float16 elements. */
  public static Tensor fromBlob(short[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.FLOAT16), ElementType.FLOAT16, shape);
  }

  /** The bits of float16 elements. */
  public static Tensor fromBlob(ShortBuffer data, long[] shape) {
    return of(data, ElementType.FLOAT16, shape);
  }

  public static Tensor fromBlob(int[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.INT32), ElementType.INT32, shape);
  }

  public static Tensor fromBlob(IntBuffer data, long[] shape) {
    return of(data, ElementType.INT32, shape);
  }

  public static Tensor fromBlob(long[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.INT64), ElementType.INT64, shape);
  }

  public static Tensor fromBlob(LongBuffer data, long[] shape) {
    return of(data, ElementType.INT64, shape);
  }

  public static Tensor fromBlob(float[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.FLOAT32), ElementType.FLOAT32, shape);
  }

  public static Tensor fromBlob(FloatBuffer data, long[] shape) {
    return of(data, ElementType.FLOAT32, shape);
  }

  public static Tensor fromBlob(double[] data, long[] shape) {
    return of(Elements.copyOf(data, ElementType.FLOAT64), ElementType.FLOAT64, shape);
  }

  public static Tensor fromBlob(DoubleBuffer data, long[] shape) {
    return of(data, ElementType.FLOAT64, shape);
  }

  public static Tensor zeros(long[] shape, DType dtype) {
    return of(Elements.allocate(numel(shape), dtype.type()), dtype.type(), shape);
  }

  public static Tensor ones(long[] shape, DType dtype) {
    ElementType type = dtype.type();
    ByteBuffer data = Elements.allocate(numel(shape), type);
    for (int at = 0; at < data.capacity(); at += type.bytes) {
      switch (type) {
        case INT16:
          data.putShort(at, (short) 1);
          break;
        case INT32:
          data.putInt(at, 1);
          break;
        case INT64:
          data.putLong(at, 1);
          break;
        case FLOAT16:
          data.putShort(at, (short) 0x3c00);
          break;
        case BFLOAT16:
          data.putShort(at, (short) 0x3f80);
          break;
        case FLOAT32:
        case COMPLEX64:
          data.putFloat(at, 1);
          break;
        case FLOAT64:
        case COMPLEX128:
          data.putDouble(at, 1);
          break;
        default:
          data.put(at, (byte) 1);
      }
    }
    return of(data, type, shape);
  }

  public static long numel(long[] shape) {
    return Elements.numel(shape);
  }

  public long numel() {
    return numel(elements.shape);
  }

  public long[] shape() {
    return elements.shape.clone();
  }

  /** Of a quantized tensor, that of its integers. */
  public DType dtype() {
    return DType.fromJniCode(elements.type.code);
  }

  public byte[] getDataAsByteArray() {
    return elements.expect(ElementType.INT8).toBytes();
  }

  public byte[] getDataAsUnsignedByteArray() {
    return elements.expect(ElementType.UINT8).toBytes();
  }

  public boolean[] getDataAsBoolArray() {
    return elements.expect(ElementType.BOOL).toBooleans();
  }

  /** Of the 16-bit floats, their bits. */
  public short[] getDataAsShortArray() {
    return elements.expect(ElementType.FLOAT16, ElementType.BFLOAT16, ElementType.INT16).toShorts();
  }

  public int[] getDataAsIntArray() {
    return elements.expect(ElementType.INT32).toInts();
  }

  public long[] getDataAsLongArray() {
    return elements.expect(ElementType.INT64).toLongs();
  }

  /**
   * The 16-bit floats are widened, and a complex number is two floats. Nothing else is converted.
   */
  public float[] getDataAsFloatArray() {
    return elements
        .expect(
            ElementType.FLOAT32, ElementType.FLOAT16, ElementType.BFLOAT16, ElementType.COMPLEX64)
        .toFloats();
  }

  public double[] getDataAsDoubleArray() {
    return elements.expect(ElementType.FLOAT64, ElementType.COMPLEX128).toDoubles();
  }

  public void copyDataInto(ByteBuffer target) {
    target.put(getDataAsByteArray());
  }

  public void copyDataIntoUnsigned(ByteBuffer target) {
    target.put(getDataAsUnsignedByteArray());
  }

  public void copyDataInto(ShortBuffer target) {
    target.put(getDataAsShortArray());
  }

  public void copyDataInto(IntBuffer target) {
    target.put(getDataAsIntArray());
  }

  public void copyDataInto(LongBuffer target) {
    target.put(getDataAsLongArray());
  }

  public void copyDataInto(FloatBuffer target) {
    target.put(getDataAsFloatArray());
  }

  public void copyDataInto(DoubleBuffer target) {
    target.put(getDataAsDoubleArray());
  }

  @Override
  public String toString() {
    return elements.toString();
  }
}
