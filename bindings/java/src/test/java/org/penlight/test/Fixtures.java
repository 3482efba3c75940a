package org.penlight.test;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.*;
import org.junit.function.ThrowingRunnable;
import org.penlight.PenlightException;
import org.pytorch.IValue;
import org.pytorch.Module;
import org.pytorch.Tensor;

/**
 * The models in tests/fixtures, and PyTorch's results as tests/support/model_fixture.h describes
 * them.
 */
final class Fixtures {
  private Fixtures() {}

  static String path(String name) {
    return "tests/fixtures/" + name;
  }

  static Tensor input() {
    return Tensor.fromBlob(new float[] {1, 2, 3, 4, 0, -4}, new long[] {2, 3});
  }

  static <T extends Throwable> T assertFails(Class<T> type, String words, ThrowingRunnable action) {
    T error = assertThrows(type, action);
    assertTrue(error.getMessage(), error.getMessage().contains(words));
    return error;
  }

  /** One line of a .calls file. */
  static final class Call {
    String method;
    IValue[] arguments;
    boolean raises;
    IValue outcome;
  }

  static List<Call> calls(String name) throws IOException {
    List<Call> calls = new ArrayList<>();
    for (String line : Files.readAllLines(Paths.get(path(name + ".calls")))) {
      Scanner words = new Scanner(line).useLocale(Locale.ROOT);
      Call call = new Call();
      call.method = words.next();
      words.next();
      call.arguments = items(words);
      call.raises = words.next().equals("raises");
      call.outcome = value(words);
      calls.add(call);
    }
    return calls;
  }

  static void assertMatchesPyTorch(Module module, String name) throws IOException {
    for (Call call : calls(name)) {
      if (call.raises) {
        assertFails(
            PenlightException.class,
            call.outcome.toStr(),
            () -> module.runMethod(call.method, call.arguments));
      } else {
        assertSame(call.outcome, module.runMethod(call.method, call.arguments));
      }
    }
  }

  /** The text of a value has its structure, and everything but the elements of tensors. */
  static void assertSame(IValue expected, IValue got) {
    assertEquals(
        expected.toString().replaceAll("\\w*List\\[", "["),
        got.toString().replaceAll("\\w*List\\[", "["));
    assertArrayEquals(numbers(expected), numbers(got), 1e-5);
  }

  private static double[] numbers(IValue value) {
    if (value.isTensor()) {
      Tensor tensor = value.toTensor();
      if (tensor.dtype() == org.pytorch.DType.INT64) {
        return Arrays.stream(tensor.getDataAsLongArray()).asDoubleStream().toArray();
      }
      if (tensor.dtype() == org.pytorch.DType.INT32) {
        return Arrays.stream(tensor.getDataAsIntArray()).asDoubleStream().toArray();
      }
      float[] floats = tensor.getDataAsFloatArray();
      return java.util.stream.IntStream.range(0, floats.length)
          .mapToDouble(i -> floats[i])
          .toArray();
    }
    Object[] items =
        value.isTuple()
            ? value.toTuple()
            : value.isList()
                ? value.toList()
                : value.isTensorList()
                    ? Arrays.stream(value.toTensorList()).map(IValue::from).toArray()
                    : value.isDictStringKey()
                        ? value.toDictStringKey().values().toArray()
                        : new Object[0];
    return Arrays.stream(items)
        .flatMapToDouble(item -> Arrays.stream(numbers((IValue) item)))
        .toArray();
  }

  private static IValue[] items(Scanner words) throws IOException {
    IValue[] items = new IValue[words.nextInt()];
    for (int i = 0; i < items.length; i++) {
      items[i] = value(words);
    }
    return items;
  }

  private static IValue value(Scanner words) throws IOException {
    switch (words.next()) {
      case "none":
        return IValue.optionalNull();
      case "bool":
        return IValue.from(words.nextInt() != 0);
      case "int":
        return IValue.from(words.nextLong());
      case "float":
        return IValue.from(words.nextDouble());
      case "str":
        return IValue.from(URLDecoder.decode(words.next().replace("'", ""), "UTF-8"));
      case "list":
        return IValue.listFrom(items(words));
      case "tuple":
        return IValue.tupleFrom(items(words));
      case "tensor":
        return IValue.from(tensor(words));
      default:
        Map<String, IValue> dict = new LinkedHashMap<>();
        for (int count = words.nextInt(); count > 0; count--) {
          dict.put(value(words).toStr(), value(words));
        }
        return IValue.dictStringKeyFrom(dict);
    }
  }

  private static Tensor tensor(Scanner words) {
    String dtype = words.next();
    long[] shape = new long[words.nextInt()];
    Arrays.setAll(shape, i -> words.nextLong());
    long[] longs = new long[(int) Tensor.numel(shape)];
    float[] floats = new float[longs.length];
    for (int i = 0; i < floats.length; i++) {
      floats[i] = Float.parseFloat(words.next());
      longs[i] = (long) floats[i];
    }
    if (dtype.equals("int32")) {
      return Tensor.fromBlob(Arrays.stream(longs).mapToInt(x -> (int) x).toArray(), shape);
    }
    return dtype.equals("int64") ? Tensor.fromBlob(longs, shape) : Tensor.fromBlob(floats, shape);
  }
}
