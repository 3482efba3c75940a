#pragma once

#include <optional>

#include "handles.h"

namespace penlight::python {

struct Cancellation {
  Owned<penlight_cancellation> handle{checked(penlight_cancellation_new)};
};

struct Options {
  Options(int32_t threads, penlight_device device, const nb::list& data_files, std::optional<size_t> extra_weight_bytes,
          bool allow_unrunnable, bool float16_weights, const nb::bytes& pipeline_cache) {
    penlight_options_set_threads(handle.get(), threads);
    penlight_options_set_device(handle.get(), device);
    for (const nb::handle path : data_files) {
      checked(penlight_options_add_data_file, handle.get(), nb::bytes(path).c_str());
    }
    if (extra_weight_bytes) penlight_options_set_extra_weight_bytes(handle.get(), *extra_weight_bytes);
    penlight_options_set_allow_unrunnable(handle.get(), allow_unrunnable);
    penlight_options_set_float16_weights(handle.get(), float16_weights);
    checked(penlight_options_set_pipeline_cache, handle.get(), pipeline_cache.data(), pipeline_cache.size());
  }

  void set_limit(const nb::bytes& name, int64_t value) const {
    checked(penlight_options_set_limit, handle.get(), name.c_str(), value);
  }
  void set_quantize(int code) const {
    penlight_options_set_quantize(handle.get(), static_cast<penlight_quantize>(code));
  }
  void set_float16_arithmetic(bool is_on) const { penlight_options_set_float16_arithmetic(handle.get(), is_on); }
  void set_map_files(bool map) const { penlight_options_set_map_files(handle.get(), map); }
  void set_verify_checksums(bool verify) const { penlight_options_set_verify_checksums(handle.get(), verify); }
  void set_eval(bool is_on) const { penlight_options_set_eval(handle.get(), is_on); }
  void set_flat_arguments(bool is_on) const { penlight_options_set_flat_arguments(handle.get(), is_on); }

  Owned<penlight_options> handle{checked(penlight_options_new)};
};

}  // namespace penlight::python
