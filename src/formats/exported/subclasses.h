#pragma once

#include <map>
#include <string>

#include "formats/exported/emitter.h"

namespace penlight::impl::exported {

/// The weights of a method that are tensor subclasses. A graph takes the tensors out of one by their names, and then
/// spells out the arithmetic, so the subclass itself never exists.
class Subclasses {
 public:
  /// `inner` is a dict of tensors and of further subclasses. The slot only stands for it.
  Slot add(Emitter& code, const std::string& name, const Value& inner);
  Slot inner_tensor(Emitter& code, Slot subclass, const std::string& attribute);
  /// Throws if the slot stands for a subclass, which an operator would need that class's code to read.
  void require_plain(Slot slot) const;

 private:
  struct Subclass {
    std::string name;
    Value inner;
  };

  const Subclass* find(Slot slot) const;

  std::map<int32_t, Subclass> by_constant_;
};

}  // namespace penlight::impl::exported
