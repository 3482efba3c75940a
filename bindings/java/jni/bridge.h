#pragma once

// Between Java and the C interface: its handles are longs, and its errors exceptions. Text crosses as bytes, since
// JNI's strings are not UTF-8.

#include <jni.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <vector>

#include "penlight/c_api.h"

namespace penlight::jni {

// A Java exception has been raised, and the method must return.
struct Raised {};

// The class Native, and those of its methods that are written in Java.
struct NativeClass {
  jclass type = nullptr;
  jmethodID failure = nullptr;
  jmethodID deliver = nullptr;
};
inline NativeClass native;

template <class T = penlight_value>
T* pointer(jlong handle) {
  return reinterpret_cast<T*>(static_cast<intptr_t>(handle));  // NOLINT(performance-no-int-to-ptr)
}

inline jlong handle(const void* object) { return static_cast<jlong>(reinterpret_cast<intptr_t>(object)); }

inline jbyteArray to_java(JNIEnv* env, const char* text, size_t size) {
  if (size > INT32_MAX) throw std::bad_alloc();
  jbyteArray bytes = env->NewByteArray(static_cast<jsize>(size));
  if (bytes == nullptr) throw Raised();
  env->SetByteArrayRegion(bytes, 0, static_cast<jsize>(size), reinterpret_cast<const jbyte*>(text));
  return bytes;
}

inline jlongArray to_java(JNIEnv* env, const int64_t* values, size_t count) {
  jlongArray array = env->NewLongArray(static_cast<jsize>(count));
  if (array == nullptr) throw Raised();
  if (count > 0) env->SetLongArrayRegion(array, 0, static_cast<jsize>(count), reinterpret_cast<const jlong*>(values));
  return array;
}

inline std::string from_java(JNIEnv* env, jbyteArray bytes) {
  std::string text(env->GetArrayLength(bytes), '\0');
  env->GetByteArrayRegion(bytes, 0, static_cast<jsize>(text.size()), reinterpret_cast<jbyte*>(text.data()));
  return text;
}

inline std::vector<int64_t> from_java(JNIEnv* env, jlongArray array) {
  std::vector<int64_t> values(env->GetArrayLength(array));
  if (!values.empty())
    env->GetLongArrayRegion(array, 0, static_cast<jsize>(values.size()), reinterpret_cast<jlong*>(values.data()));
  return values;
}

inline std::vector<const penlight_value*> values_in(JNIEnv* env, jlongArray handles) {
  std::vector<const penlight_value*> values;
  for (const int64_t value : from_java(env, handles)) values.push_back(pointer(value));
  return values;
}

// Calls a function of the C interface with all but its last argument, and raises its error.
template <class Function, class... Arguments>
auto checked(JNIEnv* env, Function function, Arguments... arguments) {
  penlight_error* error = nullptr;
  const auto result = function(arguments..., &error);
  if (result) return result;
  const std::unique_ptr<penlight_error, void (*)(penlight_error*)> owner(error, penlight_error_free);
  const char* message = penlight_error_message(error);
  jobject failure = env->CallStaticObjectMethod(native.type, native.failure, penlight_error_code(error),
                                                to_java(env, message, std::strlen(message)));
  if (env->ExceptionCheck() == JNI_FALSE) env->Throw(static_cast<jthrowable>(failure));
  throw Raised();
}

template <class T>
T read(JNIEnv* env, bool (*getter)(const penlight_value*, T*, penlight_error**), jlong value) {
  T result{};
  checked(env, getter, pointer(value), &result);
  return result;
}

// Binds a lambda that takes a JNIEnv and the method's arguments, and keeps C++ exceptions out of the JVM.
template <class Lambda, class Result, class... Arguments>
JNINativeMethod bind(const char* name, const char* signature,
                     Result (Lambda::* /*call*/)(JNIEnv*, Arguments...) const) {
  const auto entry = [](JNIEnv* env, jclass /*type*/, Arguments... arguments) -> Result {
    try {
      return Lambda()(env, arguments...);
    } catch (const std::exception&) {
      env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"), "Penlight is out of memory");
    } catch (const Raised&) {
    }
    return Result();
  };
  return {const_cast<char*>(name), const_cast<char*>(signature), reinterpret_cast<void*>(+entry)};
}

template <class Lambda>
JNINativeMethod method(const char* name, const char* signature, Lambda /*body*/) {
  return bind(name, signature, &Lambda::operator());
}

std::vector<JNINativeMethod> tasks();

}  // namespace penlight::jni
