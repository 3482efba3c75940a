package org.penlight.internal;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.penlight.ModelInfo;

/** Reads the dict that the C interface gives as a module's info. */
final class Description implements ModelInfo {
  private final Map<?, ?> fields;
  private final Map<String, Method> methods = new LinkedHashMap<>();

  Description(Object info) {
    fields = (Map<?, ?>) info;
    for (Object item : (List<?>) fields.get("methods")) {
      Map<?, ?> method = (Map<?, ?>) item;
      methods.put(text(method, "name"), new MethodFields(method));
    }
  }

  @Override
  public String format() {
    return text(fields, "format");
  }

  @Override
  public Map<String, Method> methods() {
    return Collections.unmodifiableMap(methods);
  }

  @Override
  public Map<String, byte[]> extraFiles() {
    Map<String, byte[]> files = new LinkedHashMap<>();
    for (Map.Entry<?, ?> file : ((Map<?, ?>) fields.get("extra_files")).entrySet()) {
      files.put((String) file.getKey(), ((byte[]) file.getValue()).clone());
    }
    return files;
  }

  @Override
  public List<String> warnings() {
    List<String> warnings = new ArrayList<>();
    for (Object warning : (List<?>) fields.get("warnings")) {
      warnings.add(Values.decode((byte[]) warning));
    }
    return warnings;
  }

  static String text(Map<?, ?> fields, String name) {
    return Values.decode((byte[]) fields.get(name));
  }

  static String textOrNull(Map<?, ?> fields, String name) {
    String text = text(fields, name);
    return text.isEmpty() ? null : text;
  }

  private static final class MethodFields implements Method {
    private final Map<?, ?> fields;

    MethodFields(Map<?, ?> fields) {
      this.fields = fields;
    }

    @Override
    public List<Parameter> parameters() {
      List<Parameter> parameters = new ArrayList<>();
      for (Object parameter : (List<?>) fields.get("parameters")) {
        parameters.add(new ParameterFields((Map<?, ?>) parameter));
      }
      return parameters;
    }

    @Override
    public String resultType() {
      return text(fields, "result_type");
    }
  }

  private static final class ParameterFields implements Parameter {
    private final Map<?, ?> fields;

    ParameterFields(Map<?, ?> fields) {
      this.fields = fields;
    }

    @Override
    public String name() {
      return text(fields, "name");
    }

    @Override
    public String type() {
      return text(fields, "type");
    }

    @Override
    public String defaultValue() {
      return textOrNull(fields, "default_value");
    }

    @Override
    public String dtype() {
      Long code = (Long) fields.get("dtype");
      return code == null ? null : ElementType.withCode(code.intValue()).toString();
    }

    @Override
    public long[] shape() {
      List<?> sizes = (List<?>) fields.get("shape");
      if (sizes == null) {
        return null;
      }
      long[] shape = new long[sizes.size()];
      for (int i = 0; i < shape.length; i++) {
        shape[i] = (Long) sizes.get(i);
      }
      return shape;
    }
  }
}
