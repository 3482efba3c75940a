#include "formats/missing_operator.h"

#include <string>
#include "core/selection.h"

namespace penlight::impl {
namespace {

std::string_view advice_for_missing(std::string_view name) {
  if (kIsSelectiveBuild) return kSelectiveHint;
  const std::string_view space = name.substr(0, name.find("::"));
  if (space == "aten" || space == "prim" || space == "prims" || space == "higher_order" || space == name) {
    return "write this step with other operators, or ask for this one";
  }
  if (space.starts_with("quantized") || name.find("prepack") != std::string_view::npos) {
    return "save the model without quantization or optimize_for_mobile";
  }
  return "this operator comes from an extension library, not from PyTorch; write this step with PyTorch's own "
         "operators, or do it in the app";
}

}  // namespace

Error missing_operator_error(std::string_view name, std::string_view detail) {
  return {ErrorCode::Unsupported,
          fmt::format("the operator {} is not supported{}", name, detail),
          {},
          std::string(advice_for_missing(name))};
}

}  // namespace penlight::impl
