package org.penlight;

import java.util.List;
import java.util.Map;

/** What is known of a model before any call. */
public interface ModelInfo {
  /** For people, such as "TorchScript, version 3". */
  String format();

  /** By name, in the file's order. */
  Map<String, Method> methods();

  /** What the author saved with {@code _extra_files}, by name. */
  Map<String, byte[]> extraFiles();

  /** What is likely a mistake of the author's, such as saving in training mode. */
  List<String> warnings();

  /** Types are spelt as in Python, such as "Optional[Tensor]". */
  interface Method {
    List<Parameter> parameters();

    String resultType();
  }

  /** One of a method's. */
  interface Parameter {
    String name();

    String type();

    /** As Python spells it, or null if the argument must be given. */
    String defaultValue();

    /** Such as "float32", or null if the file does not say. */
    String dtype();

    /** With -1 for a size that is left open, or null if the file does not say. */
    long[] shape();
  }
}
