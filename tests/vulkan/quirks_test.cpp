// What no shader may do, since some driver gets it wrong.

#include <gtest/gtest.h>

#include <map>
#include <vector>

#include "backends/vulkan/shaders.h"

namespace penlight::impl::vulkan {
namespace {

// SPIR-V's numbers.
enum Opcode : uint8_t {
  kTypeVector = 23,
  kTypeStruct = 30,
  kTypePointer = 32,
  kConstant = 43,
  kFunctionParameter = 55,
  kVariable = 59,
  kAccessChain = 65,
  kVectorExtractDynamic = 77,
  kVectorInsertDynamic = 78,
};

int variable_indices_into_vectors(Shader shader) {
  std::map<uint32_t, std::span<const uint32_t>> types;
  std::map<uint32_t, uint32_t> constants;
  std::map<uint32_t, uint32_t> pointer_types;
  const auto opcode_of = [](std::span<const uint32_t> words) { return words[0] & 0xffff; };
  int found = 0;
  for (Shader rest = shader.subspan(5); !rest.empty(); rest = rest.subspan(rest[0] >> 16)) {
    const std::span words = rest.first(rest[0] >> 16);
    const uint32_t opcode = opcode_of(words);
    if (opcode >= kTypeVector && opcode <= kTypePointer) types[words[1]] = words;
    if (opcode == kConstant) constants[words[2]] = words[3];
    if (opcode == kVariable || opcode == kFunctionParameter || opcode == kAccessChain)
      pointer_types[words[2]] = words[1];
    if (opcode == kVectorExtractDynamic || opcode == kVectorInsertDynamic) ++found;
    if (opcode != kAccessChain) continue;
    uint32_t type = types.at(pointer_types.at(words[3]))[3];
    for (const uint32_t index : words.subspan(4)) {
      const std::span whole = types.at(type);
      if (opcode_of(whole) == kTypeVector && !constants.contains(index)) ++found;
      type = whole[opcode_of(whole) == kTypeStruct ? 2 + constants.at(index) : 2];
    }
  }
  return found;
}

TEST(Quirks, NoShaderIndexesAVectorWithAVariable) {
  ASSERT_GT(kAllShaders.size(), 10);
  for (size_t i = 0; i < kAllShaders.size(); ++i)
    EXPECT_EQ(variable_indices_into_vectors(*kAllShaders[i]), 0) << "shader " << i;
}

TEST(Quirks, SuchAnIndexWouldBeFound) {
  const auto op = [](uint32_t opcode, uint32_t words) { return words << 16 | opcode; };
  // After the header: a vector, a pointer to it, a variable, and its element at something that is no constant.
  const std::vector<uint32_t> words = {0, 0,
                                       0, 0,
                                       0, op(kTypeVector, 4),
                                       2, 1,
                                       4, op(kTypePointer, 4),
                                       3, 7,
                                       2, op(kVariable, 4),
                                       3, 4,
                                       7, op(kAccessChain, 5),
                                       9, 5,
                                       4, 8};
  EXPECT_EQ(variable_indices_into_vectors(words), 1);
}

}  // namespace
}  // namespace penlight::impl::vulkan
