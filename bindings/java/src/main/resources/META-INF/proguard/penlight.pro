# libpenlight_jni.so finds these by name.
-keep class org.penlight.internal.Native {
  native <methods>;
  static java.lang.RuntimeException failure(int, byte[]);
  static void deliver(java.lang.Object, long);
}
