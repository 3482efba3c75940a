#include <mutex>
#include <optional>

#include "api/c/handles.h"
#include "api/c/info.h"
#include "penlight/penlight.h"

using namespace penlight;
using namespace penlight::c;

// NOLINTBEGIN(readability-identifier-naming): the names are the C interface's.
struct penlight_options {
  LoadOptions load;
  // As they were given: a setter can't fail, so the load checks them.
  penlight_device device = PENLIGHT_DEVICE_CPU;
  penlight_quantize quantize = PENLIGHT_QUANTIZE_NONE;
};

struct penlight_cancellation {
  Cancellation cancellation;
};

struct penlight_module {
  std::mutex mutex;
  std::optional<Module> open;
};
// NOLINTEND(readability-identifier-naming)

namespace {

const char* or_forward(const char* method) { return method != nullptr ? method : "forward"; }

static_assert(static_cast<penlight_device>(Device::Cpu) == PENLIGHT_DEVICE_CPU &&
              static_cast<penlight_device>(Device::Auto) == PENLIGHT_DEVICE_AUTO);
static_assert(static_cast<penlight_quantize>(Quantize::Int4) == PENLIGHT_QUANTIZE_INT4);

penlight_module* new_module(Module module) { return new penlight_module{{}, std::move(module)}; }

}  // namespace

LoadOptions penlight::from_handle(const penlight_options* options) {
  if (options == nullptr) return {};
  impl::require(options->device >= PENLIGHT_DEVICE_CPU && options->device <= PENLIGHT_DEVICE_AUTO,
                "there is no device with the number {}", options->device);
  impl::require(options->quantize >= PENLIGHT_QUANTIZE_NONE && options->quantize <= PENLIGHT_QUANTIZE_INT4,
                "there is no quantization with the number {}", options->quantize);
  LoadOptions load = options->load;
  load.quantize = static_cast<Quantize>(options->quantize);
  load.device = static_cast<Device>(options->device);
  return load;
}

std::optional<Cancellation> penlight::from_handle(const penlight_cancellation* cancellation) {
  return cancellation != nullptr ? std::optional(cancellation->cancellation) : std::nullopt;
}

Value penlight::from_handle(const penlight_value* value) { return value != nullptr ? value_of(value) : Value(); }

Module penlight::from_handle(penlight_module* module) {
  const std::lock_guard lock(not_null(module, "module")->mutex);
  if (!module->open) impl::fail(ErrorCode::Closed, "the module is closed");
  return *module->open;
}

int32_t penlight_interface_version() { return PENLIGHT_INTERFACE_VERSION; }

const char* penlight_version() { return PENLIGHT_VERSION; }

penlight_options* penlight_options_new(penlight_error** error) {
  return reporting(error, [] { return new penlight_options; });
}

void penlight_options_free(penlight_options* options) { delete options; }

void penlight_options_set_threads(penlight_options* options, int32_t threads) {
  if (options != nullptr) options->load.threads = threads;
}

void penlight_options_set_device(penlight_options* options, penlight_device device) {
  if (options != nullptr) options->device = device;
}

void penlight_options_set_extra_weight_bytes(penlight_options* options, size_t bytes) {
  if (options != nullptr) options->load.extra_weight_bytes = bytes;
}

void penlight_options_set_allow_unrunnable(penlight_options* options, bool allow) {
  if (options != nullptr) options->load.allow_unrunnable = allow;
}

void penlight_options_set_keep_channels_last(penlight_options* options, bool keep) {
  if (options != nullptr) options->load.keep_channels_last = keep;
}

void penlight_options_set_float16_weights(penlight_options* options, bool as_float16) {
  if (options != nullptr) options->load.float16_weights = as_float16;
}

void penlight_options_set_float16_arithmetic(penlight_options* options, bool in_float16) {
  if (options != nullptr) options->load.float16_arithmetic = in_float16;
}

bool penlight_options_set_pipeline_cache(penlight_options* options, const void* data, size_t size,
                                         penlight_error** error) {
  return reporting(error, [&] {
    const std::span<const std::byte> bytes = array_of(static_cast<const std::byte*>(data), size, "data");
    not_null(options, "options")->load.pipeline_cache.assign(bytes.begin(), bytes.end());
    return true;
  });
}

bool penlight_options_add_data_file(penlight_options* options, const char* path, penlight_error** error) {
  return reporting(error, [&] {
    not_null(options, "options")->load.data_files.emplace_back(not_null(path, "path"));
    return true;
  });
}

bool penlight_options_set_limit(penlight_options* options, const char* name, int64_t value, penlight_error** error) {
  return reporting(error, [&] {
    not_null(options, "options")->load.limits.set(not_null(name, "name"), value);
    return true;
  });
}

void penlight_options_set_map_files(penlight_options* options, bool map) {
  if (options != nullptr) options->load.map_files = map;
}

void penlight_options_set_quantize(penlight_options* options, penlight_quantize quantize) {
  if (options != nullptr) options->quantize = quantize;
}

void penlight_options_set_verify_checksums(penlight_options* options, bool verify) {
  if (options != nullptr) options->load.verify_checksums = verify;
}

void penlight_options_set_eval(penlight_options* options, bool eval) {
  if (options != nullptr) options->load.eval = eval;
}

void penlight_options_set_flat_arguments(penlight_options* options, bool flat) {
  if (options != nullptr) options->load.flat_arguments = flat;
}

penlight_cancellation* penlight_cancellation_new(penlight_error** error) {
  return reporting(error, [] { return new penlight_cancellation; });
}

void penlight_cancel(penlight_cancellation* cancellation) {
  if (cancellation != nullptr) cancellation->cancellation.cancel();
}

void penlight_cancellation_free(penlight_cancellation* cancellation) { delete cancellation; }

penlight_module* penlight_load(const char* path, const penlight_options* options, penlight_error** error) {
  return reporting(error, [&] { return new_module(Module::load(not_null(path, "path"), from_handle(options))); });
}

penlight_module* penlight_load_bytes(const void* data, size_t size, const penlight_options* options,
                                     penlight_error** error) {
  return reporting(error, [&] {
    const std::span<const std::byte> bytes = array_of(static_cast<const std::byte*>(data), size, "data");
    return new_module(Module::load_bytes(bytes, from_handle(options)));
  });
}

penlight_module* penlight_load_descriptor(int descriptor, uint64_t offset, uint64_t size,
                                          const penlight_options* options, penlight_error** error) {
  return reporting(error,
                   [&] { return new_module(Module::load_descriptor(descriptor, offset, size, from_handle(options))); });
}

penlight_value* penlight_call(penlight_module* module, const char* method, const penlight_value* const* arguments,
                              size_t count, const penlight_cancellation* cancellation, penlight_error** error) {
  return reporting(error, [&] {
    const CallOptions options{.cancellation = from_handle(cancellation)};
    return to_handle(from_handle(module).call(or_forward(method), values_of(arguments, count, "arguments"), options));
  });
}

penlight_value* penlight_module_profile(penlight_module* module, const char* method,
                                        const penlight_value* const* arguments, size_t count, penlight_error** error) {
  return reporting(error, [&] {
    return to_handle(
        to_value(from_handle(module).profile(or_forward(method), values_of(arguments, count, "arguments"))));
  });
}

penlight_value* penlight_module_example_arguments(penlight_module* module, const char* method, penlight_error** error) {
  return reporting(error, [&] {
    auto arguments = from_handle(module).example_arguments(or_forward(method));
    return to_handle(arguments ? Value::list(std::move(*arguments)) : Value());
  });
}

penlight_value* penlight_module_info(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] { return to_handle(to_value(from_handle(module).info())); });
}

penlight_value* penlight_module_device_status(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] { return to_handle(to_value(from_handle(module).device_status())); });
}

penlight_value* penlight_module_check_device(penlight_module* module, const char* method,
                                             const penlight_value* const* arguments, size_t count, double tolerance,
                                             penlight_error** error) {
  return reporting(error, [&] {
    const std::optional<DeviceMismatch> found =
        from_handle(module).check_device(or_forward(method), values_of(arguments, count, "arguments"), tolerance);
    return to_handle(found ? to_value(*found) : Value());
  });
}

penlight_value* penlight_module_pipeline_cache(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] {
    const std::vector<std::byte> bytes = from_handle(module).pipeline_cache();
    return to_handle(Tensor::borrow(std::span(bytes), DType::UInt8, {std::ssize(bytes)}).to(DType::UInt8));
  });
}

bool penlight_module_train(penlight_module* module, bool mode, penlight_error** error) {
  return reporting(error, [&] {
    from_handle(module).train(mode);
    return true;
  });
}

bool penlight_module_is_training(penlight_module* module, bool* result, penlight_error** error) {
  return reporting(error, [&] {
    *not_null(result, "result") = from_handle(module).is_training();
    return true;
  });
}

bool penlight_module_seed(penlight_module* module, uint64_t seed, penlight_error** error) {
  return reporting(error, [&] {
    from_handle(module).seed(seed);
    return true;
  });
}

penlight_module* penlight_module_new_session(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] { return new_module(from_handle(module).new_session()); });
}

penlight_module* penlight_module_fork(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] { return new_module(from_handle(module).fork()); });
}

bool penlight_module_reset(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] {
    from_handle(module).reset();
    return true;
  });
}

bool penlight_module_release_memory(penlight_module* module, penlight_error** error) {
  return reporting(error, [&] {
    from_handle(module).release_memory();
    return true;
  });
}

void penlight_module_close(penlight_module* module) {
  if (module == nullptr) return;
  std::optional<Module> closing;  // Freed after the lock is let go.
  const std::lock_guard lock(module->mutex);
  closing.swap(module->open);
}

void penlight_module_free(penlight_module* module) { delete module; }
