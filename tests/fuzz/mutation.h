#pragma once

#include <cstdint>

#include "fuzz/targets.h"

namespace penlight::fuzz {

/// libFuzzer's own mutation of bytes. It returns the new size.
using ByteMutator = size_t (*)(uint8_t* data, size_t size, size_t max_size);

/// Changes the input where the target's parser reads it. An archive is zipped again without checksums, and text is
/// mostly changed by words and lines, since a change that is refused at once finds little.
void mutate(Input& input, const Target& target, uint64_t seed, ByteMutator mutate_bytes);

}  // namespace penlight::fuzz
