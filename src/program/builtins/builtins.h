#pragma once

namespace penlight::impl {

class Registry;

/// Adds the script language's own operators: on numbers, strings, lists and dicts. They follow the tensor operators,
/// as they do in PyTorch's order of overloads.
void add_builtins(Registry& ops);

}  // namespace penlight::impl
