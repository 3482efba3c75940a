package org.pytorch;

import java.util.ArrayList;
import java.util.List;

/**
 * A type as Python spells it, such as "Dict[str, List[Tensor]]". It tells the kind of a list, even
 * an empty one.
 */
final class DeclaredType {
  private static final DeclaredType ANY = new DeclaredType("Any");

  final String name;
  private final List<DeclaredType> arguments = new ArrayList<>();

  private DeclaredType(String name) {
    this.name = name;
  }

  static DeclaredType parse(String text) {
    int open = text.indexOf('[');
    if (open < 0 || !text.endsWith("]")) {
      return new DeclaredType(text);
    }
    DeclaredType type = new DeclaredType(text.substring(0, open));
    int start = open + 1;
    int depth = 0;
    for (int i = start; i < text.length(); i++) {
      char c = text.charAt(i);
      if (depth == 0 && (c == ',' || c == ']')) {
        type.arguments.add(parse(text.substring(start, i).trim()));
        start = i + 1;
      }
      depth += c == '[' ? 1 : c == ']' ? -1 : 0;
    }
    return type;
  }

  /**
   * Of a value that is a `container`, such as "List". It is Any where the declaration does not say.
   */
  DeclaredType argument(String container, int index) {
    if (name.equals("Optional") && !arguments.isEmpty()) {
      return arguments.get(0).argument(container, index);
    }
    return name.equals(container) && index < arguments.size() ? arguments.get(index) : ANY;
  }

  boolean isKnown() {
    return this != ANY;
  }
}
