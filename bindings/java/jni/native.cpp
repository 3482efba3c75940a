// The methods of org.penlight.internal.Native.

#include <algorithm>

#include "bridge.h"

namespace penlight::jni {
namespace {

std::vector<JNINativeMethod> making_values() {
  return {
      method("newNone", "()J", [](JNIEnv* env) { return handle(checked(env, penlight_none)); }),
      method("newBool", "(Z)J", [](JNIEnv* env, jboolean x) { return handle(checked(env, penlight_bool, x != 0)); }),
      method("newInt", "(J)J", [](JNIEnv* env, jlong x) { return handle(checked(env, penlight_int, x)); }),
      method("newFloat", "(D)J", [](JNIEnv* env, jdouble x) { return handle(checked(env, penlight_float, x)); }),
      method("newString", "([B)J",
             [](JNIEnv* env, jbyteArray bytes) {
               const std::string text = from_java(env, bytes);
               return handle(checked(env, penlight_string, text.data(), text.size()));
             }),
      method("newSequence", "(Z[J)J",
             [](JNIEnv* env, jboolean is_tuple, jlongArray handles) {
               const auto items = values_in(env, handles);
               return handle(checked(env, is_tuple != 0 ? penlight_tuple : penlight_list, items.data(), items.size()));
             }),
      method("newDict", "([J[J)J",
             [](JNIEnv* env, jlongArray key_handles, jlongArray item_handles) {
               const auto keys = values_in(env, key_handles);
               const auto items = values_in(env, item_handles);
               return handle(
                   checked(env, penlight_dict, keys.data(), items.data(), std::min(keys.size(), items.size())));
             }),
      method("newTensor", "(Ljava/nio/Buffer;JZI[J[J)J",
             [](JNIEnv* env, jobject buffer, jlong bytes, jboolean writable, jint dtype, jlongArray shape,
                jlongArray strides) {
               const auto sizes = from_java(env, shape);
               return handle(checked(env, penlight_tensor_borrow, env->GetDirectBufferAddress(buffer), bytes,
                                     writable != 0, dtype, sizes.data(), from_java(env, strides).data(), sizes.size()));
             }),
      method("newQuantized", "(JDJ)J",
             [](JNIEnv* env, jlong integers, jdouble scale, jlong zero_point) {
               return handle(checked(env, penlight_tensor_quantized, pointer(integers), scale, zero_point));
             }),
      method("freeValue", "(J)V", [](JNIEnv* /*env*/, jlong value) { penlight_value_free(pointer(value)); }),
  };
}

std::vector<JNINativeMethod> reading_values() {
  return {
      method("kind", "(J)I", [](JNIEnv* /*env*/, jlong value) -> jint { return penlight_value_kind(pointer(value)); }),
      method("toBool", "(J)Z",
             [](JNIEnv* env, jlong value) -> jboolean { return read(env, penlight_to_bool, value) ? 1 : 0; }),
      method("toInt", "(J)J", [](JNIEnv* env, jlong value) -> jlong { return read(env, penlight_to_int, value); }),
      method("toFloat", "(J)D", [](JNIEnv* env, jlong value) { return read(env, penlight_to_float, value); }),
      method("toBytes", "(J)[B",
             [](JNIEnv* env, jlong value) {
               size_t size = 0;
               const char* text = checked(env, penlight_to_string, pointer(value), &size);
               return to_java(env, text, size);
             }),
      method("count", "(J)I",
             [](JNIEnv* /*env*/, jlong value) { return static_cast<jint>(penlight_value_count(pointer(value))); }),
      method("item", "(JI)J",
             [](JNIEnv* env, jlong value, jint i) {
               return handle(checked(env, penlight_value_item, pointer(value), i));
             }),
      method(
          "key", "(JI)J",
          [](JNIEnv* env, jlong value, jint i) { return handle(checked(env, penlight_value_key, pointer(value), i)); }),
      method("dtype", "(J)I",
             [](JNIEnv* /*env*/, jlong tensor) -> jint { return penlight_tensor_dtype(pointer(tensor)); }),
      method("shape", "(J)[J",
             [](JNIEnv* env, jlong tensor) {
               return to_java(env, penlight_tensor_shape(pointer(tensor)), penlight_tensor_rank(pointer(tensor)));
             }),
      method("strides", "(J)[J",
             [](JNIEnv* env, jlong tensor) {
               return to_java(env, penlight_tensor_strides(pointer(tensor)), penlight_tensor_rank(pointer(tensor)));
             }),
      method("quantization", "(J[D)Z",
             [](JNIEnv* env, jlong tensor, jdoubleArray result) -> jboolean {
               double numbers[2] = {};
               int64_t zero_point = 0;
               if (!penlight_tensor_quantization(pointer(tensor), numbers, &zero_point)) return JNI_FALSE;
               numbers[1] = static_cast<double>(zero_point);
               env->SetDoubleArrayRegion(result, 0, 2, numbers);
               return JNI_TRUE;
             }),
      method("copyElements", "(JLjava/nio/ByteBuffer;)V",
             [](JNIEnv* env, jlong tensor, jobject buffer) {
               size_t size = 0;
               const void* elements = penlight_tensor_data(pointer(tensor), &size);
               size = std::min<size_t>(size, env->GetDirectBufferCapacity(buffer));
               if (size > 0) std::memcpy(env->GetDirectBufferAddress(buffer), elements, size);
             }),
  };
}

std::vector<JNINativeMethod> loading() {
  return {
      method("newOptions", "(IIZZZZ)J",
             [](JNIEnv* env, jint threads, jint device, jboolean float16_weights, jboolean float16_arithmetic,
                jboolean keep_channels_last, jboolean flat_arguments) {
               penlight_options* options = checked(env, penlight_options_new);
               penlight_options_set_threads(options, threads);
               penlight_options_set_device(options, device);
               penlight_options_set_float16_weights(options, float16_weights != 0);
               penlight_options_set_float16_arithmetic(options, float16_arithmetic != 0);
               penlight_options_set_keep_channels_last(options, keep_channels_last != 0);
               penlight_options_set_flat_arguments(options, flat_arguments != 0);
               return handle(options);
             }),
      method("setPipelineCache", "(J[B)V",
             [](JNIEnv* env, jlong options, jbyteArray bytes) {
               const std::string cache = from_java(env, bytes);
               checked(env, penlight_options_set_pipeline_cache, pointer<penlight_options>(options), cache.data(),
                       cache.size());
             }),
      method("addDataFile", "(J[B)V",
             [](JNIEnv* env, jlong options, jbyteArray path) {
               checked(env, penlight_options_add_data_file, pointer<penlight_options>(options),
                       from_java(env, path).c_str());
             }),
      method("setLimit", "(J[BJ)V",
             [](JNIEnv* env, jlong options, jbyteArray name, jlong value) {
               checked(env, penlight_options_set_limit, pointer<penlight_options>(options),
                       from_java(env, name).c_str(), value);
             }),
      method("setVerifyChecksums", "(JZ)V",
             [](JNIEnv* /*env*/, jlong options, jboolean verify) {
               penlight_options_set_verify_checksums(pointer<penlight_options>(options), verify != 0);
             }),
      method("setMapFiles", "(JZ)V",
             [](JNIEnv* /*env*/, jlong options, jboolean map) {
               penlight_options_set_map_files(pointer<penlight_options>(options), map != 0);
             }),
      method("setQuantize", "(JI)V",
             [](JNIEnv* /*env*/, jlong options, jint quantize) {
               penlight_options_set_quantize(pointer<penlight_options>(options), quantize);
             }),
      method("setEval", "(JZ)V",
             [](JNIEnv* /*env*/, jlong options, jboolean eval) {
               penlight_options_set_eval(pointer<penlight_options>(options), eval != 0);
             }),
      method("freeOptions", "(J)V",
             [](JNIEnv* /*env*/, jlong options) { penlight_options_free(pointer<penlight_options>(options)); }),
      method("load", "([BJ)J",
             [](JNIEnv* env, jbyteArray path, jlong options) {
               return handle(
                   checked(env, penlight_load, from_java(env, path).c_str(), pointer<penlight_options>(options)));
             }),
      method("loadBytes", "([BJ)J",
             [](JNIEnv* env, jbyteArray content, jlong options) {
               const auto size = static_cast<size_t>(env->GetArrayLength(content));
               const auto release = [&](jbyte* bytes) { env->ReleaseByteArrayElements(content, bytes, JNI_ABORT); };
               const std::unique_ptr<jbyte, decltype(release)> bytes(env->GetByteArrayElements(content, nullptr),
                                                                     release);
               if (env->ExceptionCheck() == JNI_TRUE) throw Raised();
               return handle(checked(env, penlight_load_bytes, bytes.get(), size, pointer<penlight_options>(options)));
             }),
      method("loadDescriptor", "(IJJJ)J",
             [](JNIEnv* env, jint descriptor, jlong offset, jlong size, jlong options) {
               return handle(checked(env, penlight_load_descriptor, descriptor, offset, size,
                                     pointer<penlight_options>(options)));
             }),
  };
}

std::vector<JNINativeMethod> running() {
  return {
      method("call", "(J[B[JJ)J",
             [](JNIEnv* env, jlong module, jbyteArray name, jlongArray handles, jlong cancellation) {
               const auto arguments = values_in(env, handles);
               return handle(checked(env, penlight_call, pointer<penlight_module>(module), from_java(env, name).c_str(),
                                     arguments.data(), arguments.size(), pointer<penlight_cancellation>(cancellation)));
             }),
      method("info", "(J)J",
             [](JNIEnv* env, jlong module) {
               return handle(checked(env, penlight_module_info, pointer<penlight_module>(module)));
             }),
      method("seed", "(JJ)V",
             [](JNIEnv* env, jlong module, jlong seed) {
               checked(env, penlight_module_seed, pointer<penlight_module>(module), seed);
             }),
      method("newSession", "(J)J",
             [](JNIEnv* env, jlong module) {
               return handle(checked(env, penlight_module_new_session, pointer<penlight_module>(module)));
             }),
      method("fork", "(J)J",
             [](JNIEnv* env, jlong module) {
               return handle(checked(env, penlight_module_fork, pointer<penlight_module>(module)));
             }),
      method("reset", "(J)V",
             [](JNIEnv* env, jlong module) { checked(env, penlight_module_reset, pointer<penlight_module>(module)); }),
      method("releaseMemory", "(J)V",
             [](JNIEnv* env, jlong module) {
               checked(env, penlight_module_release_memory, pointer<penlight_module>(module));
             }),
      method("freeModule", "(J)V",
             [](JNIEnv* /*env*/, jlong module) { penlight_module_free(pointer<penlight_module>(module)); }),
      method("newCancellation", "()J", [](JNIEnv* env) { return handle(checked(env, penlight_cancellation_new)); }),
      method("cancel", "(J)V", [](JNIEnv* /*env*/, jlong it) { penlight_cancel(pointer<penlight_cancellation>(it)); }),
      method("freeCancellation", "(J)V",
             [](JNIEnv* /*env*/, jlong it) { penlight_cancellation_free(pointer<penlight_cancellation>(it)); }),
  };
}

std::vector<JNINativeMethod> devices() {
  return {
      method("deviceStatus", "(J)J",
             [](JNIEnv* env, jlong module) {
               return handle(checked(env, penlight_module_device_status, pointer<penlight_module>(module)));
             }),
      method("checkDevice", "(J[B[JD)J",
             [](JNIEnv* env, jlong module, jbyteArray name, jlongArray handles, jdouble tolerance) {
               const auto arguments = values_in(env, handles);
               return handle(checked(env, penlight_module_check_device, pointer<penlight_module>(module),
                                     from_java(env, name).c_str(), arguments.data(), arguments.size(), tolerance));
             }),
      method("pipelineCache", "(J)J",
             [](JNIEnv* env, jlong module) {
               return handle(checked(env, penlight_module_pipeline_cache, pointer<penlight_module>(module)));
             }),
  };
}

std::vector<JNINativeMethod> training() {
  return {
      method("newTrainer", "(JJ)J",
             [](JNIEnv* env, jlong module, jlong options) {
               return handle(checked(env, penlight_trainer_new, pointer<penlight_module>(module), pointer(options)));
             }),
      method("freeTrainer", "(J)V",
             [](JNIEnv* /*env*/, jlong trainer) { penlight_trainer_free(pointer<penlight_trainer>(trainer)); }),
      method("trainerStatus", "(J)J",
             [](JNIEnv* env, jlong trainer) {
               return handle(checked(env, penlight_trainer_status, pointer<penlight_trainer>(trainer)));
             }),
      method("weights", "(J)J",
             [](JNIEnv* env, jlong trainer) {
               return handle(checked(env, penlight_trainer_weights, pointer<penlight_trainer>(trainer)));
             }),
      method("weight", "(J[B)J",
             [](JNIEnv* env, jlong trainer, jbyteArray name) {
               return handle(checked(env, penlight_trainer_weight, pointer<penlight_trainer>(trainer),
                                     from_java(env, name).c_str()));
             }),
      method("gradient", "(J[B)J",
             [](JNIEnv* env, jlong trainer, jbyteArray name) {
               return handle(checked(env, penlight_trainer_gradient, pointer<penlight_trainer>(trainer),
                                     from_java(env, name).c_str()));
             }),
      method("setWeight", "(J[BJ)V",
             [](JNIEnv* env, jlong trainer, jbyteArray name, jlong value) {
               checked(env, penlight_trainer_set_weight, pointer<penlight_trainer>(trainer),
                       from_java(env, name).c_str(), pointer(value));
             }),
      method("setTrainable", "(J[BZ)V",
             [](JNIEnv* env, jlong trainer, jbyteArray name, jboolean is_on) {
               checked(env, penlight_trainer_set_trainable, pointer<penlight_trainer>(trainer),
                       from_java(env, name).c_str(), is_on != 0);
             }),
      method("setTraining", "(J[BZ)V",
             [](JNIEnv* env, jlong trainer, jbyteArray name, jboolean is_on) {
               checked(env, penlight_trainer_set_training, pointer<penlight_trainer>(trainer),
                       from_java(env, name).c_str(), is_on != 0);
             }),
      method("setLearningRate", "(JD)V",
             [](JNIEnv* env, jlong trainer, jdouble rate) {
               checked(env, penlight_trainer_set_learning_rate, pointer<penlight_trainer>(trainer), rate);
             }),
      method("runBatch", "(JI[JJ)J",
             [](JNIEnv* env, jlong trainer, jint pass, jlongArray handles, jlong target) {
               const auto arguments = values_in(env, handles);
               return handle(checked(env, penlight_trainer_run, pointer<penlight_trainer>(trainer), pass,
                                     arguments.data(), arguments.size(), pointer(target)));
             }),
      method("update", "(J)V",
             [](JNIEnv* env, jlong trainer) {
               checked(env, penlight_trainer_update, pointer<penlight_trainer>(trainer));
             }),
      method("clearGradients", "(J)V",
             [](JNIEnv* env, jlong trainer) {
               checked(env, penlight_trainer_clear_gradients, pointer<penlight_trainer>(trainer));
             }),
      method("saveWeights", "(J[B)V",
             [](JNIEnv* env, jlong trainer, jbyteArray name) {
               checked(env, penlight_trainer_save_weights, pointer<penlight_trainer>(trainer),
                       from_java(env, name).c_str());
             }),
      method("loadWeights", "(J[B)V",
             [](JNIEnv* env, jlong trainer, jbyteArray name) {
               checked(env, penlight_trainer_load_weights, pointer<penlight_trainer>(trainer),
                       from_java(env, name).c_str());
             }),
      method("saveCheckpoint", "(J[BJ)V",
             [](JNIEnv* env, jlong trainer, jbyteArray name, jlong notes) {
               checked(env, penlight_trainer_save_checkpoint, pointer<penlight_trainer>(trainer),
                       from_java(env, name).c_str(), pointer(notes));
             }),
      method("loadCheckpoint", "(J[B)J",
             [](JNIEnv* env, jlong trainer, jbyteArray name) {
               return handle(checked(env, penlight_trainer_load_checkpoint, pointer<penlight_trainer>(trainer),
                                     from_java(env, name).c_str()));
             }),
  };
}

}  // namespace
}  // namespace penlight::jni

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {  // NOLINT(readability-identifier-naming)
  using namespace penlight::jni;
  JNIEnv* env = nullptr;
  if (vm->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  jclass native_class = env->FindClass("org/penlight/internal/Native");
  if (native_class == nullptr) return JNI_ERR;
  native.failure = env->GetStaticMethodID(native_class, "failure", "(I[B)Ljava/lang/RuntimeException;");
  if (native.failure == nullptr) return JNI_ERR;
  native.deliver = env->GetStaticMethodID(native_class, "deliver", "(Ljava/lang/Object;J)V");
  if (native.deliver == nullptr) return JNI_ERR;
  // Weak, so that the class loader can go. The class outlives every call of its own methods.
  native.type = static_cast<jclass>(env->NewWeakGlobalRef(native_class));
  for (const auto group : {making_values, reading_values, loading, running, devices, training, tasks}) {
    const std::vector<JNINativeMethod> methods = group();
    if (env->RegisterNatives(native_class, methods.data(), static_cast<jint>(methods.size())) != JNI_OK) return JNI_ERR;
  }
  return JNI_VERSION_1_6;
}
