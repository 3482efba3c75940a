#include "formats/executorch/positions.h"

#include <algorithm>
#include <array>

namespace penlight::impl::executorch {
namespace {

// Each has an overload "Tensor", which gives the same result.
constexpr auto kTakeTensors = std::to_array<std::string_view>(
    {"aten::add", "aten::sub", "aten::eq", "aten::ne", "aten::lt", "aten::le", "aten::gt", "aten::ge",
     "et_vk::apply_rotary_emb_hf", "llama::custom_sdpa", "llama::sdpa_with_kv_cache", "llama::update_cache",
     "llama::update_cache_with_indices"});

Operand as_tensor(Emitter& emitter, const Operand::Unread& integer) {
  return integer.addend ? emitter.call("aten::add.Scalar", {integer.tensor, *integer.addend}) : integer.tensor;
}

std::optional<Operand> unread_sum(Emitter& emitter, Operand sum, const Operand& addend) {
  if (!sum.unread || sum.unread->addend || addend.unread || addend.kind != Value::Kind::Int) return std::nullopt;
  sum.unread->addend = emitter.slot_of(addend);
  return sum;
}

// (x, dim, start, end, step), where the end is the start plus a length.
std::optional<Operand> rows_from_position(Emitter& emitter, const Operands& slice) {
  const std::optional<Operand::Unread>& start = slice[2].unread;
  const std::optional<Operand::Unread>& end = slice[3].unread;
  const bool is_dense = slice[4].is_constant() && slice[4].constant.is(Value(int64_t{1}));
  if (!is_dense || !start || !end || start->addend || !end->addend || start->tensor.index != end->tensor.index)
    return std::nullopt;
  const Operand positions =
      emitter.call("aten::add.Tensor", {emitter.call("aten::arange", {*end->addend}), start->tensor});
  return emitter.call("aten::index_select", {slice[0], slice[1], positions});
}

}  // namespace

Operand integer_in(Emitter& emitter, const Operand& tensor) {
  Operand integer;
  integer.kind = Value::Kind::Int;
  if (emitter.defers_reads) {
    // A copy, since the original may be written before the number is used.
    const Operand copy = emitter.call("aten::to.dtype", {tensor, DType::Int64, false, true});
    integer.unread = {emitter.slot_of(emitter.call("aten::reshape", {copy, Dims{}}))};
  } else {
    integer.slot = emitter.slot_of(emitter.call("aten::item", {tensor}));
  }
  return integer;
}

std::optional<Operand> emit_without_reading(Emitter& emitter, KernelCall& call) {
  Operands& given = call.arguments;
  if (call.name == "aten::_local_scalar_dense" && given.size() == 1 && call.gives_integer)
    return integer_in(emitter, given[0]);
  if (std::ranges::none_of(given, [](const Operand& each) { return each.unread.has_value(); })) return std::nullopt;

  if (call.name == "executorch_prim::add" && given.size() == 2)
    return given[0].unread ? unread_sum(emitter, given[0], given[1]) : unread_sum(emitter, given[1], given[0]);
  if (call.name == "aten::slice_copy" && given.size() == 5) return rows_from_position(emitter, given);
  if (call.name == "aten::scalar_tensor" && given[0].unread && call.dtype)
    return emitter.call("aten::to.dtype", {as_tensor(emitter, *given[0].unread), *call.dtype, false, true});
  if (std::ranges::count(kTakeTensors, call.name) == 0) return std::nullopt;
  // The position is the first of them. Any other, such as the factor of an addition, is read after all.
  const auto position = std::ranges::find_if(given, [](const Operand& each) { return each.unread.has_value(); });
  if (position > given.begin() && (position - 1)->kind == Value::Kind::Tensor &&
      (!call.name.starts_with("aten::") || position == given.begin() + 1)) {
    *position = as_tensor(emitter, position->unread.value_or(Operand::Unread()));
    call.overload = "Tensor";
  }
  return std::nullopt;
}

}  // namespace penlight::impl::executorch
