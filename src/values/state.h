#pragma once

#include "values/value.h"

namespace penlight::impl {

/// To be called before a list, a dict or an object that the module holds between calls is changed. If what is pending
/// can then not be computed, it gets its contents back.
void begin_store_to(const Value& container);

}  // namespace penlight::impl
