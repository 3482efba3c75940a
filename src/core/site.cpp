#include "core/site.h"

namespace penlight::impl {

Error located(const Error& error, const Site& site) {
  if (!error.place().empty()) return error;
  const bool names_operator = !site.op.empty() && error.code() != ErrorCode::Raised;
  std::string place = site.layer.empty() ? "in the root module" : fmt::format("in layer {}", site.layer);
  const std::string line = site.source != nullptr ? site.source->describe(site.position) : "";
  if (!line.empty()) place += "\nat " + line;
  return {error.code(), names_operator ? fmt::format("{}: {}", site.op, error.cause()) : error.cause(), place,
          error.hint()};
}

}  // namespace penlight::impl
