package org.penlight.internal;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import org.penlight.PenlightException;

/** The C interface. The files in jni/ define these methods, and c_api.h explains them. */
final class Native {
  static {
    NativeLibrary.load();
  }

  private Native() {}

  /** What the native methods throw. */
  static RuntimeException failure(int code, byte[] message) {
    return new PenlightException(PenlightException.Code.values()[code - 1], Values.decode(message));
  }

  /** Gets each part of a task's result. */
  static void deliver(Object delivery, long part) {
    ((Task.Delivery) delivery).pass(part);
  }

  static native long newNone();

  static native long newBool(boolean value);

  static native long newInt(long value);

  static native long newFloat(double value);

  static native long newString(byte[] text);

  static native long newSequence(boolean isTuple, long[] items);

  static native long newDict(long[] keys, long[] items);

  static native long newTensor(
      Buffer data, long bytes, boolean writable, int dtype, long[] shape, long[] strides);

  static native long newQuantized(long integers, double scale, long zeroPoint);

  static native void freeValue(long value);

  static native int kind(long value);

  static native boolean toBool(long value);

  static native long toInt(long value);

  static native double toFloat(long value);

  static native byte[] toBytes(long value);

  static native int count(long value);

  static native long item(long value, int index);

  static native long key(long dict, int index);

  static native int dtype(long tensor);

  static native long[] shape(long tensor);

  static native long[] strides(long tensor);

  static native boolean quantization(long tensor, double[] scaleAndZeroPoint);

  static native void copyElements(long tensor, ByteBuffer target);

  static native long newOptions(
      int threads,
      int device,
      boolean float16Weights,
      boolean float16Arithmetic,
      boolean keepChannelsLast,
      boolean flatArguments);

  static native void setPipelineCache(long options, byte[] cache);

  static native void addDataFile(long options, byte[] path);

  static native void setLimit(long options, byte[] name, long value);

  static native void setVerifyChecksums(long options, boolean verify);

  static native void setMapFiles(long options, boolean map);

  static native void setQuantize(long options, int quantize);

  static native void setEval(long options, boolean eval);

  static native void freeOptions(long options);

  static native long load(byte[] path, long options);

  static native long loadBytes(byte[] content, long options);

  static native long loadDescriptor(int descriptor, long offset, long size, long options);

  static native long call(long module, byte[] method, long[] arguments, long cancellation);

  static native long newSession(long module);

  static native long fork(long module);

  static native void reset(long module);

  static native void releaseMemory(long module);

  static native long info(long module);

  static native long deviceStatus(long module);

  static native long checkDevice(long module, byte[] method, long[] arguments, double tolerance);

  static native long pipelineCache(long module);

  static native void seed(long module, long seed);

  static native void freeModule(long module);

  static native long newTrainer(long module, long options);

  static native void freeTrainer(long trainer);

  static native long trainerStatus(long trainer);

  static native long weights(long trainer);

  static native long weight(long trainer, byte[] name);

  static native long gradient(long trainer, byte[] name);

  static native void setWeight(long trainer, byte[] name, long value);

  static native void setTrainable(long trainer, byte[] layer, boolean isOn);

  static native void setTraining(long trainer, byte[] layer, boolean isOn);

  static native void setLearningRate(long trainer, double rate);

  static native long runBatch(long trainer, int pass, long[] arguments, long target);

  static native void update(long trainer);

  static native void clearGradients(long trainer);

  static native void saveWeights(long trainer, byte[] path);

  static native void loadWeights(long trainer, byte[] path);

  static native void saveCheckpoint(long trainer, byte[] path, long notes);

  static native long loadCheckpoint(long trainer, byte[] path);

  static native long loadTask(int kind, byte[] path, long options, long settings);

  static native long taskFromModule(int kind, long module, long files);

  static native long newTaskSession(long task);

  static native long runTask(
      long task, byte[] method, long input, long settings, Object delivery, long cancellation);

  static native void closeTask(long task);

  static native void freeTask(long task);

  static native long newCancellation();

  static native void cancel(long cancellation);

  static native void freeCancellation(long cancellation);
}
