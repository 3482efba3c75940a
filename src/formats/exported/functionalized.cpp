// `auto_functionalized` calls an operator that writes on copies of its arguments, and gives those after its results.
// The planner makes a copy's write in place again where nothing else reads the original.

#include <algorithm>

#include "formats/exported/graph_compiler.h"

namespace penlight::impl::exported {
namespace {

std::optional<Choice> keyword(const Json& node, std::string_view name) {
  for (const Json& input : node["inputs"].items()) {
    if (input["name"].to_text() != name) continue;
    const Choice given = choice_of(input["arg"]);
    return given.tag == "as_none" ? std::nullopt : std::optional(given);
  }
  return std::nullopt;
}

}  // namespace

void GraphCompiler::call_functionalized(const Json& node, bool lists_bases) {
  const Nodes inputs = node["inputs"].items();
  const std::string& target = choice_of(inputs[0]["arg"]).value->to_text();
  std::string name;
  const Operator* op = find_operator(target, name);
  if (op == nullptr) return refuse_missing(node, name);

  const auto copy = [&](Choice tensor) {
    return tensor.tag == "as_none" ? code_.constant({}) : code_.builtin("aten::clone", {operand(tensor)});
  };
  Slots copies;
  if (const std::optional<Choice> bases = lists_bases ? keyword(node, "_all_bases") : std::nullopt) {
    for (const Choice& base : items_of(*bases)) copies.push_back(copy(base));
  }
  NamedSlots written;
  for (const Argument& parameter : op->schema().arguments) {
    if (!parameter.is_written) continue;
    if (parameter.type.kind == Type::Kind::List) return refuse_missing(node, name, " where it writes to a list");
    if (lists_bases) {
      written[parameter.name] = view_of_base(node, "_" + parameter.name, copies);
    } else {
      const std::optional<Choice> given = keyword(node, parameter.name);
      written[parameter.name] = copies.emplace_back(given ? copy(*given) : code_.constant({}));
    }
  }

  const Nodes outputs = node["outputs"].items();
  require_valid(copies.size() <= outputs.size(), "the model is damaged: a call of {} lacks results", name);
  const size_t own = outputs.size() - copies.size();
  call_operator(target, node, inputs.subspan(1), outputs.first(own), written);
  for (size_t i = 0; i < copies.size(); ++i) define(choice_of(outputs[own + i]), copies[i]);
}

// The keywords that start with `prefix` say which base an argument views, and how.
Slot GraphCompiler::view_of_base(const Json& node, const std::string& prefix, const Slots& bases) {
  const std::optional<Choice> index = keyword(node, prefix + "_base_index");
  if (!index) return code_.constant({});
  const int64_t position = index->value->to_int();
  require_valid(position >= 0 && position < std::ssize(bases), "the model is damaged: it has no base {}", position);
  const auto setting = [&](const char* suffix) {
    const std::optional<Choice> given = keyword(node, prefix + suffix);
    return given ? operand(*given) : code_.constant({});
  };
  const Slot base = bases[position];
  if (keyword(node, prefix + "_slice_dim"))
    return code_.builtin("aten::slice.Tensor",
                         {base, setting("_slice_dim"), setting("_slice_start"), setting("_slice_end")});
  if (keyword(node, prefix + "_size"))
    return code_.builtin("aten::as_strided", {base, setting("_size"), setting("_stride"), setting("_storage_offset")});
  return base;
}

}  // namespace penlight::impl::exported
