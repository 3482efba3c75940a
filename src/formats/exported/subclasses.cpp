#include "formats/exported/subclasses.h"

#include "formats/exported/weights.h"
#include "values/dict.h"

namespace penlight::impl::exported {

Slot Subclasses::add(Emitter& code, const std::string& name, const Value& inner) {
  if (inner.kind() != Value::Kind::Dict) refuse_object(name);
  const Slot slot = code.constant(Value::dict());
  by_constant_[slot.index] = {name, inner};
  return slot;
}

const Subclasses::Subclass* Subclasses::find(Slot slot) const {
  const auto found = by_constant_.find(slot.index);
  return slot.is_constant && found != by_constant_.end() ? &found->second : nullptr;
}

Slot Subclasses::inner_tensor(Emitter& code, Slot subclass, const std::string& attribute) {
  const Subclass* outer = find(subclass);
  if (outer == nullptr) refuse_object(fmt::format("the tensor that has {} inside", attribute));
  for (const auto& [name, value] : outer->inner.to_dict().entries()) {
    if (name.to_text() != attribute) continue;
    return value.is_tensor() ? code.constant(value) : add(code, outer->name + "." + attribute, value);
  }
  fail(ErrorCode::InvalidModel, "the archive is incomplete: the weight {} has no {}", outer->name, attribute);
}

void Subclasses::require_plain(Slot slot) const {
  if (const Subclass* subclass = find(slot)) refuse_object(subclass->name);
}

}  // namespace penlight::impl::exported
