#include "program/builtins/builtins.h"

#include "program/builtins/families.h"

namespace penlight::impl {

void add_builtins(Registry& ops) {
  add_arithmetic_builtins(ops);
  add_math_builtins(ops);
  add_cast_builtins(ops);
  add_list_builtins(ops);
  add_dict_builtins(ops);
  add_string_builtins(ops);
  add_character_builtins(ops);
  add_message_builtins(ops);
  add_language_builtins(ops);
}

}  // namespace penlight::impl
