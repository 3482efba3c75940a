#pragma once

#include <span>

#include "formats/exported/emitter.h"
#include "formats/exported/encoding.h"
#include "formats/pytree.h"

namespace penlight::impl::exported {

/// Emits the code that refuses arguments for which the graph was not exported: it has the example's dtypes, constants
/// and fixed sizes baked in, and holds for the other sizes only within their ranges, relations and guards.
/// `inputs` are the graph's for the `arguments`, one for each. `program` is the whole JSON.
void check_inputs(Emitter& code, const Json& program, std::span<const Choice> inputs,
                  std::span<const LeafArgument> arguments);

DeclaredValue declaration_of(const Json& program, Choice input);

}  // namespace penlight::impl::exported
