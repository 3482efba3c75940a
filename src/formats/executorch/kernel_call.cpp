#include "formats/executorch/kernel_call.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "formats/executorch/positions.h"

namespace penlight::impl::executorch {
namespace {

using Kind = Value::Kind;
using Names = std::pair<std::string_view, std::string_view>;

constexpr auto kViews = std::to_array<Names>({
    {"aten::as_strided_copy", "aten::as_strided"},
    {"aten::diagonal_copy", "aten::diagonal"},
    {"aten::expand_copy", "aten::expand"},
    {"aten::narrow_copy", "aten::narrow"},
    {"aten::permute_copy", "aten::permute"},
    {"aten::select_copy", "aten::select"},
    {"aten::slice_copy", "aten::slice"},
    {"aten::split_copy", "aten::split"},
    {"aten::split_with_sizes_copy", "aten::split_with_sizes"},
    {"aten::squeeze_copy", "aten::squeeze"},
    {"aten::t_copy", "aten::t"},
    {"aten::transpose_copy", "aten::transpose"},
    {"aten::unbind_copy", "aten::unbind"},
    {"aten::unfold_copy", "aten::unfold"},
    {"aten::unsqueeze_copy", "aten::unsqueeze"},
    {"aten::view_copy", "aten::reshape"},
});

// They change only the dtype, which the result declares, or the layout, which is the planner's.
constexpr auto kConversions = std::to_array<std::string_view>(
    {"aten::_to_copy", "aten::alias_copy", "aten::clone", "aten::detach_copy", "aten::lift_fresh_copy",
     "dim_order_ops::_clone_dim_order", "dim_order_ops::_to_dim_order_copy", "et_vk::prepack"});

// Other names for operators that take the same arguments.
constexpr auto kRenamed = std::to_array<Names>({
    {"aten::_local_scalar_dense", "aten::item"},
    {"aten::sym_numel", "aten::numel"},
    {"aten::sym_size", "aten::size.int"},
    {"executorch_prim::add", "aten::add.number"},
    {"executorch_prim::ceil", "aten::ceil.number"},
    {"executorch_prim::eq", "aten::eq.number"},
    {"executorch_prim::et_view", "aten::reshape"},
    {"executorch_prim::floordiv", "aten::floordiv.number"},
    {"executorch_prim::ge", "aten::ge.number"},
    {"executorch_prim::gt", "aten::gt.number"},
    {"executorch_prim::le", "aten::le.number"},
    {"executorch_prim::lt", "aten::lt.number"},
    {"executorch_prim::mod", "aten::remainder.number"},
    {"executorch_prim::mul", "aten::mul.number"},
    {"executorch_prim::ne", "aten::ne.number"},
    {"executorch_prim::neg", "aten::neg.number"},
    {"executorch_prim::round", "executorch::round"},
    {"executorch_prim::sub", "aten::sub.number"},
    {"executorch_prim::sym_float", "aten::Float.Scalar"},
    {"executorch_prim::sym_int", "aten::Int.Scalar"},
    {"executorch_prim::sym_ite", "executorch::choose"},
    {"executorch_prim::sym_max", "prim::max.number"},
    {"executorch_prim::sym_min", "prim::min.number"},
    {"executorch_prim::sym_not", "aten::__not__"},
    {"executorch_prim::truediv", "aten::div.number"},
    {"executorch_prim::trunc", "aten::Int.Scalar"},
});

std::optional<std::string_view> look_up(std::span<const Names> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Names::first);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

bool is_conversion(std::string_view name) { return std::ranges::count(kConversions, name) > 0; }
bool is_number(const Operand& given) { return given.kind >= Kind::Bool && given.kind <= Kind::Float; }

// `given` as a value of `type`. The Vulkan delegate keeps one entry for both 1 and 1.0, and numbers for tensors.
std::optional<Operand> fit(const Operand& given, const Type& type, bool is_lenient) {
  const auto accept = [&](bool fits) { return fits ? std::optional(given) : std::nullopt; };
  switch (type.kind) {
    case Type::Kind::Optional: return given.is_none() ? given : fit(given, type.arguments[0], is_lenient);
    case Type::Kind::Tensor: return accept(given.kind == Kind::Tensor || (is_lenient && is_number(given)));
    case Type::Kind::Number:
    case Type::Kind::Float: return accept(is_number(given));
    case Type::Kind::Bool: return accept(given.kind == Kind::Bool);
    case Type::Kind::String: return accept(given.kind == Kind::String);
    case Type::Kind::Int:
      if (given.kind == Kind::Float && given.is_constant()) {
        const Scalar number = given.constant.to_scalar();
        if (std::trunc(number.to_double()) == number.to_double()) return number.to_int();
      }
      return accept(given.kind == Kind::Int);
    case Type::Kind::List:
      if (is_lenient && given.kind == Kind::Int && given.is_constant()) return Value::list({given.constant});
      return accept(given.kind == Kind::List);
    default: return std::nullopt;
  }
}

bool is_out(const Argument& parameter) { return parameter.keyword_only && parameter.is_written; }

bool gives_results(const Type& result, const KernelCall& call) {
  if (result.kind == Type::Kind::List) return call.gives_list;
  if (result.kind == Type::Kind::Tuple) return result.arguments.size() == call.result_count;
  return call.result_count == 1 && (result.kind == Type::Kind::Tensor) == call.dtype.has_value();
}

// An out form has the parameters of its functional form, but none of those that say what tensor to make.
std::optional<Operands> match(const Schema& schema, const KernelCall& call, bool is_lenient) {
  if (schema.is_variadic || std::ranges::any_of(schema.arguments, is_out) || !gives_results(schema.result, call)) {
    return std::nullopt;
  }
  const bool lacks_options = call.arguments.size() < schema.arguments.size();
  Operands bound;
  size_t next = 0;
  for (const Argument& parameter : schema.arguments) {
    const std::string& name = parameter.name;
    const bool is_option = parameter.type.kind == Type::Kind::Optional &&
                           (name == "dtype" || name == "layout" || name == "device" || name == "pin_memory");
    if (lacks_options && is_option) {
      bound.emplace_back();
    } else if (next < call.arguments.size()) {
      Operand given = call.arguments[next++];
      // The Vulkan delegate leaves dtypes out. Its only integers for quantized values are int8.
      if (is_lenient && given.is_none() && parameter.type.kind == Type::Kind::Int && name.ends_with("dtype"))
        given = name == "target_dtype" ? DType::Int8 : call.dtype.value_or(DType::Float32);
      std::optional<Operand> argument = fit(given, parameter.type, is_lenient);
      if (!argument) return std::nullopt;
      bound.push_back(std::move(*argument));
    } else if (is_lenient && parameter.default_value) {
      // Later releases of PyTorch added it.
      bound.emplace_back(*parameter.default_value);
    } else {
      return std::nullopt;
    }
    if (name == "dtype" && bound.back().is_none() && call.dtype) bound.back() = *call.dtype;
    if (name == "memory_format" && parameter.default_value) bound.back() = *parameter.default_value;
  }
  return next == call.arguments.size() ? std::optional(std::move(bound)) : std::nullopt;
}

// The usual naming is tried first: `Tensor_out` for `Tensor`. But `add.out` is `add.Tensor`, and `max.dim_max` is
// `max.dim`, so it is the arguments that decide.
Operand call_functional(Emitter& emitter, std::string_view name, const KernelCall& call) {
  std::string_view usual = call.overload == "out" ? "" : call.overload;
  if (usual.ends_with("_out")) usual.remove_suffix(4);
  const std::span<const Operator* const> overloads = emitter.registry().overloads(name);
  std::vector<const Operator*> candidates(overloads.begin(), overloads.end());
  if (const Operator* op = emitter.registry().find(name, usual)) candidates.insert(candidates.begin(), op);
  for (const bool is_lenient : {false, true}) {
    for (const Operator* op : candidates) {
      if (auto bound = match(op->schema(), call, is_lenient)) return emitter.call(*op, std::move(*bound));
    }
  }
  return emitter.missing(call.name, candidates.empty() ? "" : fmt::format(" in its overload '{}'", call.overload));
}

Operand emit_call(Emitter& emitter, KernelCall call) {
  if (std::optional<Operand> result = emit_without_reading(emitter, call)) return *result;
  if (!call.arguments.empty() && call.dtype) {
    const Operand& first = call.arguments[0];
    if (is_conversion(call.name)) return emitter.call("aten::to.dtype", {first, *call.dtype});
    if (call.name == "dim_order_ops::_empty_dim_order") return emitter.call("aten::zeros", {first, *call.dtype});
  }
  if (const auto renamed = look_up(kRenamed, call.name)) return emitter.call(*renamed, call.arguments);
  return call_functional(emitter, look_up(kViews, call.name).value_or(call.name), call);
}

}  // namespace

Operands emit_kernel_call(Emitter& emitter, const KernelCall& call) {
  const Operand result = emit_call(emitter, call);
  return call.gives_list || call.result_count != 1 ? emitter.unpack(result, call.result_count) : Operands{result};
}

bool gives_views(std::string_view name) { return is_conversion(name) || look_up(kViews, name); }

}  // namespace penlight::impl::executorch
