#pragma once

#include <map>
#include <string>
#include <string_view>

#include "program/program.h"

namespace penlight::impl::lite {

/// The classes that bytecode names. It declares none: a class gets its fields from the objects in the file, and a
/// named tuple from the text of its type.
class Classes {
 public:
  explicit Classes(Program& program) : program_(program) {}

  /// Adds the class if it is new.
  Class& named(std::string_view name);
  /// The class, with room for every slot that the code may set in a new object.
  Class& with_all_slots(std::string_view name);
  void note_slot(int32_t slot);

  /// From text such as "Dict[str, List[int]]". What has no type here is Any.
  Type parse_type(std::string_view text);

 private:
  Type take_type(std::string_view& rest, int depth);
  Type take_named_tuple(std::string_view name, std::string_view& rest, int depth);

  Program& program_;
  std::map<std::string, Class*, std::less<>> by_name_;
  size_t slot_count_ = 0;
};

}  // namespace penlight::impl::lite
