package org.pytorch;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.penlight.internal.Elements;
import org.penlight.internal.Values;

/**
 * An argument or a result. Asking for the wrong kind throws an IllegalStateException that gives the
 * real structure.
 */
public class IValue {
  // The names are those in PyTorch Mobile's messages.
  private enum Kind {
    Null,
    Tensor,
    Bool,
    Long,
    Double,
    String,
    Tuple,
    BoolList,
    LongList,
    DoubleList,
    TensorList,
    GenericList,
    DictStringKey,
    DictLongKey
  }

  private final Kind kind;

  /** Every kind of list is an IValue[]. */
  private final Object content;

  private IValue(Kind kind, Object content) {
    this.kind = kind;
    this.content = content;
  }

  public static IValue optionalNull() {
    return new IValue(Kind.Null, null);
  }

  public static IValue from(Tensor tensor) {
    return new IValue(Kind.Tensor, tensor);
  }

  public static IValue from(boolean value) {
    return new IValue(Kind.Bool, value);
  }

  public static IValue from(long value) {
    return new IValue(Kind.Long, value);
  }

  public static IValue from(double value) {
    return new IValue(Kind.Double, value);
  }

  public static IValue from(String value) {
    return new IValue(Kind.String, value);
  }

  public static IValue listFrom(boolean... list) {
    IValue[] items = new IValue[list.length];
    for (int i = 0; i < items.length; i++) {
      items[i] = from(list[i]);
    }
    return new IValue(Kind.BoolList, items);
  }

  public static IValue listFrom(long... list) {
    IValue[] items = new IValue[list.length];
    for (int i = 0; i < items.length; i++) {
      items[i] = from(list[i]);
    }
    return new IValue(Kind.LongList, items);
  }

  public static IValue listFrom(double... list) {
    IValue[] items = new IValue[list.length];
    for (int i = 0; i < items.length; i++) {
      items[i] = from(list[i]);
    }
    return new IValue(Kind.DoubleList, items);
  }

  public static IValue listFrom(Tensor... list) {
    IValue[] items = new IValue[list.length];
    for (int i = 0; i < items.length; i++) {
      items[i] = from(list[i]);
    }
    return new IValue(Kind.TensorList, items);
  }

  /** The items must be of one kind. */
  public static IValue listFrom(IValue... array) {
    for (IValue item : array) {
      if (item.kind != array[0].kind) {
        throw new IllegalArgumentException("List must contain items of the same type");
      }
    }
    return new IValue(Kind.GenericList, array);
  }

  public static IValue tupleFrom(IValue... array) {
    return new IValue(Kind.Tuple, array);
  }

  public static IValue dictStringKeyFrom(Map<String, IValue> map) {
    return new IValue(Kind.DictStringKey, map);
  }

  public static IValue dictLongKeyFrom(Map<Long, IValue> map) {
    return new IValue(Kind.DictLongKey, map);
  }

  public boolean isNull() {
    return kind == Kind.Null;
  }

  public boolean isTensor() {
    return kind == Kind.Tensor;
  }

  public boolean isBool() {
    return kind == Kind.Bool;
  }

  public boolean isLong() {
    return kind == Kind.Long;
  }

  public boolean isDouble() {
    return kind == Kind.Double;
  }

  public boolean isString() {
    return kind == Kind.String;
  }

  public boolean isTuple() {
    return kind == Kind.Tuple;
  }

  public boolean isBoolList() {
    return kind == Kind.BoolList;
  }

  public boolean isLongList() {
    return kind == Kind.LongList;
  }

  public boolean isDoubleList() {
    return kind == Kind.DoubleList;
  }

  public boolean isTensorList() {
    return kind == Kind.TensorList;
  }

  public boolean isList() {
    return kind == Kind.GenericList;
  }

  public boolean isDictStringKey() {
    return kind == Kind.DictStringKey;
  }

  public boolean isDictLongKey() {
    return kind == Kind.DictLongKey;
  }

  public Tensor toTensor() {
    return (Tensor) expect(Kind.Tensor);
  }

  public boolean toBool() {
    return (Boolean) expect(Kind.Bool);
  }

  public long toLong() {
    return (Long) expect(Kind.Long);
  }

  public double toDouble() {
    return (Double) expect(Kind.Double);
  }

  public String toStr() {
    return (String) expect(Kind.String);
  }

  public IValue[] toTuple() {
    return (IValue[]) expect(Kind.Tuple);
  }

  /**
   * Of a list whose items are not declared as bool, int, float or Tensor, which have methods of
   * their own.
   */
  public IValue[] toList() {
    return (IValue[]) expect(Kind.GenericList);
  }

  public boolean[] toBoolList() {
    IValue[] items = (IValue[]) expect(Kind.BoolList);
    boolean[] list = new boolean[items.length];
    for (int i = 0; i < list.length; i++) {
      list[i] = items[i].toBool();
    }
    return list;
  }

  public long[] toLongList() {
    IValue[] items = (IValue[]) expect(Kind.LongList);
    long[] list = new long[items.length];
    for (int i = 0; i < list.length; i++) {
      list[i] = items[i].toLong();
    }
    return list;
  }

  public double[] toDoubleList() {
    IValue[] items = (IValue[]) expect(Kind.DoubleList);
    double[] list = new double[items.length];
    for (int i = 0; i < list.length; i++) {
      list[i] = items[i].toDouble();
    }
    return list;
  }

  public Tensor[] toTensorList() {
    IValue[] items = (IValue[]) expect(Kind.TensorList);
    Tensor[] list = new Tensor[items.length];
    for (int i = 0; i < list.length; i++) {
      list[i] = items[i].toTensor();
    }
    return list;
  }

  @SuppressWarnings("unchecked")
  public Map<String, IValue> toDictStringKey() {
    return (Map<String, IValue>) expect(Kind.DictStringKey);
  }

  @SuppressWarnings("unchecked")
  public Map<Long, IValue> toDictLongKey() {
    return (Map<Long, IValue>) expect(Kind.DictLongKey);
  }

  /** The structure, without the elements of tensors. */
  @Override
  public String toString() {
    return content instanceof IValue[]
        ? kind + Arrays.toString((IValue[]) content)
        : String.valueOf(content);
  }

  private Object expect(Kind wanted) {
    if (kind == wanted) {
      return content;
    }
    String structure = toString();
    throw new IllegalStateException(
        "Expected IValue type "
            + wanted
            + ", actual type "
            + kind
            + ": "
            + (structure.length() > 400 ? structure.substring(0, 400) + "..." : structure));
  }

  /** To the form that {@link Values} describes. */
  static Object unwrap(IValue value) {
    if (value == null) {
      throw new IllegalArgumentException(
          "an IValue must not be null; None is IValue.optionalNull()");
    }
    if (value.content instanceof Tensor) {
      return ((Tensor) value.content).elements;
    }
    if (value.content instanceof Map) {
      Map<Object, Object> dict = new LinkedHashMap<>();
      for (Map.Entry<?, ?> entry : ((Map<?, ?>) value.content).entrySet()) {
        dict.put(entry.getKey(), unwrap((IValue) entry.getValue()));
      }
      return dict;
    }
    if (!(value.content instanceof IValue[])) {
      return value.content;
    }
    List<Object> items = new ArrayList<>();
    for (IValue item : (IValue[]) value.content) {
      items.add(unwrap(item));
    }
    return value.kind == Kind.Tuple ? items.toArray() : items;
  }

  static IValue wrap(Object value, DeclaredType type) {
    if (value == null) {
      return optionalNull();
    }
    if (value instanceof Elements) {
      return from(Tensor.of((Elements) value));
    }
    if (value instanceof byte[]) {
      return from(Values.decode((byte[]) value));
    }
    if (value instanceof Map) {
      return wrapDict((Map<?, ?>) value, type);
    }
    if (value instanceof List) {
      return wrapList((List<?>) value, type.argument("List", 0));
    }
    if (!(value instanceof Object[])) {
      return new IValue(
          value instanceof Boolean ? Kind.Bool : value instanceof Long ? Kind.Long : Kind.Double,
          value);
    }
    IValue[] items = new IValue[((Object[]) value).length];
    for (int i = 0; i < items.length; i++) {
      items[i] = wrap(((Object[]) value)[i], type.argument("Tuple", i));
    }
    return tupleFrom(items);
  }

  private static IValue wrapList(List<?> list, DeclaredType itemType) {
    IValue[] items = new IValue[list.size()];
    for (int i = 0; i < items.length; i++) {
      items[i] = wrap(list.get(i), itemType);
    }
    List<String> names = Arrays.asList("bool", "int", "float", "Tensor");
    List<Kind> itemKinds = Arrays.asList(Kind.Bool, Kind.Long, Kind.Double, Kind.Tensor);
    Kind[] listKinds = {Kind.BoolList, Kind.LongList, Kind.DoubleList, Kind.TensorList};
    int index =
        itemType.isKnown() || items.length == 0
            ? names.indexOf(itemType.name)
            : itemKinds.indexOf(items[0].kind);
    for (IValue item : items) {
      index = index >= 0 && item.kind == itemKinds.get(index) ? index : -1;
    }
    return new IValue(index < 0 ? Kind.GenericList : listKinds[index], items);
  }

  private static IValue wrapDict(Map<?, ?> dict, DeclaredType type) {
    boolean hasNumbers =
        dict.isEmpty()
            ? type.argument("Dict", 0).name.equals("int")
            : dict.keySet().iterator().next() instanceof Long;
    Map<Object, IValue> entries = new LinkedHashMap<>();
    for (Map.Entry<?, ?> entry : dict.entrySet()) {
      if (!(hasNumbers ? entry.getKey() instanceof Long : entry.getKey() instanceof String)) {
        throw new IllegalArgumentException(
            "the keys of a dict must be all str or all int, got " + dict.keySet());
      }
      entries.put(entry.getKey(), wrap(entry.getValue(), type.argument("Dict", 1)));
    }
    return new IValue(hasNumbers ? Kind.DictLongKey : Kind.DictStringKey, entries);
  }
}
