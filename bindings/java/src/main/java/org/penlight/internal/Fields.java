package org.penlight.internal;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.penlight.Listener;

/** A dict that goes to a task or comes from one. */
public final class Fields {
  public final Map<Object, Object> entries = new LinkedHashMap<>();

  public Fields() {}

  public Fields(Object dict) {
    entries.putAll((Map<?, ?>) dict);
  }

  /** Null stands for the default. */
  public Fields with(String name, Object value) {
    entries.put(name, value instanceof Integer ? (Object) ((Integer) value).longValue() : value);
    return this;
  }

  public String text(String name) {
    return Values.decode((byte[]) entries.get(name));
  }

  public Number number(String name) {
    return (Number) entries.get(name);
  }

  public List<?> list(String name) {
    return (List<?>) entries.get(name);
  }

  /** For parts that are strings. Null gives null. */
  public static Listener<Object> forText(final Listener<String> listener) {
    if (listener == null) {
      return null;
    }
    return new Listener<Object>() {
      @Override
      public void accept(Object part) {
        listener.accept(Values.decode((byte[]) part));
      }
    };
  }
}
