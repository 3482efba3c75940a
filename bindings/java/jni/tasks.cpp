#include "bridge.h"
#include "penlight/tasks/c_api.h"

namespace penlight::jni {
namespace {

struct Receiver {
  JNIEnv* env;
  jobject delivery;
};

void deliver(void* context, const penlight_value* part) {
  auto [env, delivery] = *static_cast<Receiver*>(context);
  env->CallStaticVoidMethod(native.type, native.deliver, delivery, handle(part));
  // `deliver` keeps what the app throws, so this is only the JVM's own lack of stack.
  if (env->ExceptionCheck() == JNI_TRUE) env->ExceptionClear();
}

}  // namespace

std::vector<JNINativeMethod> tasks() {
  return {
      method("loadTask", "(I[BJJ)J",
             [](JNIEnv* env, jint kind, jbyteArray path, jlong options, jlong settings) {
               return handle(checked(env, penlight_task_load, kind, from_java(env, path).c_str(),
                                     pointer<penlight_options>(options), pointer(settings)));
             }),
      method("taskFromModule", "(IJJ)J",
             [](JNIEnv* env, jint kind, jlong module, jlong files) {
               return handle(checked(env, penlight_task_from_module, kind, pointer<penlight_module>(module),
                                     pointer(files), nullptr));
             }),
      method("newTaskSession", "(J)J",
             [](JNIEnv* env, jlong task) {
               return handle(checked(env, penlight_task_new_session, pointer<penlight_task>(task)));
             }),
      method("runTask", "(J[BJJLjava/lang/Object;J)J",
             [](JNIEnv* env, jlong task, jbyteArray name, jlong input, jlong settings, jobject delivery,
                jlong cancellation) {
               Receiver receiver{env, delivery};
               return handle(checked(env, penlight_task_run, pointer<penlight_task>(task), from_java(env, name).c_str(),
                                     pointer(input), pointer(settings), deliver, &receiver,
                                     pointer<penlight_cancellation>(cancellation)));
             }),
      method("closeTask", "(J)V",
             [](JNIEnv* /*env*/, jlong task) { penlight_task_close(pointer<penlight_task>(task)); }),
      method("freeTask", "(J)V", [](JNIEnv* /*env*/, jlong task) { penlight_task_free(pointer<penlight_task>(task)); }),
  };
}

}  // namespace penlight::jni
