#include <array>
#include <utility>

#include "graph/record.h"

namespace penlight::impl {

template <int kIndex>
void keep_kernel() {}

template <int... kIndex>
constexpr std::array<void (*)(), sizeof...(kIndex)> keepers(std::integer_sequence<int, kIndex...> /*indices*/) {
  return {keep_kernel<kIndex>...};
}

extern const auto kKernelKeepers = keepers(std::make_integer_sequence<int, AllPrimitives::index_of<Pack>() + 1>());

}  // namespace penlight::impl
