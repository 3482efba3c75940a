#include "ops/arguments.h"

#include <algorithm>

namespace penlight::impl {

Term Boxing<Term>::unbox(const Value& value) {
  return value.is_number() ? Term(value.to_scalar()) : Term(value.to_tensor());
}

Strided Boxing<Strided>::unbox(const Value& value) {
  if (!value.is_none() && value.to_int() != 0) {
    fail(ErrorCode::Unsupported, "only strided tensors are supported, got layout {}", value.to_int());
  }
  return {};
}

MemoryFormat Boxing<MemoryFormat>::unbox(const Value& value) {
  const int64_t code = value.to_int();
  require(code >= 0 && code <= static_cast<int64_t>(MemoryFormat::ChannelsLast3d), "{} is no memory format", code);
  return static_cast<MemoryFormat>(code);
}

Dims per_dimension(const Dims& values, int count, std::string_view name) {
  require(values.size() == 1 || values.size() == count, "{} must have 1 or {} values, got {}", name, count, values);
  return values.size() == count ? values : Dims::filled(count, values[0]);
}

Dims wrap_dims(const Dims& dims, int rank) {
  Dims wrapped;
  for (const int64_t given : dims) {
    const int dim = wrap_dim(given, rank);
    require(std::ranges::count(wrapped, dim) == 0, "dimension {} is repeated in {}", dim, dims);
    wrapped.push_back(dim);
  }
  return wrapped;
}

}  // namespace penlight::impl
