package org.pytorch.executorch;

/** What ExecuTorch tells of a method. {@link Module#info} tells more. */
public class MethodMetadata {
  private final String name;

  MethodMetadata(String name) {
    this.name = name;
  }

  public String getName() {
    return name;
  }

  /** None: Penlight runs a delegate's part of the file itself. */
  public String[] getBackends() {
    return new String[0];
  }
}
