#pragma once

#include <optional>
#include <string_view>

#include "formats/executorch/emitter.h"

namespace penlight::impl::executorch {

/// A call as a program or the Vulkan delegate has it: an operator with all of its arguments, but none of its outs.
struct KernelCall {
  std::string_view name;
  /// Of the out form or of the functional one.
  std::string_view overload;
  Operands arguments;
  size_t result_count = 1;
  bool gives_list = false;
  /// Of the first result, if it is a tensor. Out forms leave it to their out argument to say what to make.
  std::optional<DType> dtype = std::nullopt;
  bool gives_integer = false;
};

/// Calls the functional operator that means the same, and returns its results.
Operands emit_kernel_call(Emitter& emitter, const KernelCall& call);

/// Whether the results may be views of the first argument. The file asks for copies there only because its runtime has
/// no strides, and they are needed only if one of the two is written later.
bool gives_views(std::string_view name);

}  // namespace penlight::impl::executorch
