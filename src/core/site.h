#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/error.h"

namespace penlight::impl {

/// Turns a position in a model's code into words. It is asked only when an error is reported, so it may be slow.
class SourceMap {
 public:
  virtual ~SourceMap() = default;
  /// Such as "model.py:12: x = self.conv(x)". Empty if nothing is known. It does not throw for a damaged map.
  virtual std::string describe(uint32_t position) const = 0;
};

/// The place in a model that is running. It points into the loaded program.
struct Site {
  std::string_view op;
  std::string_view layer;
  const SourceMap* source = nullptr;
  uint32_t position = 0;
};

/// `error` with the operator's name before its cause, and the site as its place. One that has a place keeps it.
Error located(const Error& error, const Site& site);

}  // namespace penlight::impl
