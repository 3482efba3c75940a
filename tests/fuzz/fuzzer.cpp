// The libFuzzer program, which scripts/fuzz runs. It takes --target=NAME, and --seeds=FOLDER to write seeds there.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <span>

#include "fuzz/mutation.h"

namespace {

using penlight::fuzz::Input;

const penlight::fuzz::Target* target = nullptr;

Input input_of(const uint8_t* data, size_t size) { return Input::parse({reinterpret_cast<const char*>(data), size}); }

std::string option(std::span<char*> arguments, std::string_view prefix) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
  }
  return {};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

int LLVMFuzzerInitialize(const int* count, char*** values) {
  const std::span<char*> arguments(*values, *count);
  const std::string name = option(arguments, "--target=");
  if (name.empty()) {
    for (const auto& each : penlight::fuzz::all_targets()) std::puts(std::string(each.name).c_str());
    std::exit(0);
  }
  target = &penlight::fuzz::target_named(name);
  if (const std::string folder = option(arguments, "--seeds="); !folder.empty()) {
    int number = 0;
    for (const Input& seed : seeds_of(*target))
      std::ofstream(folder + "/seed-" + std::to_string(++number), std::ios::binary) << seed.bytes();
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target->run(input_of(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Input input = input_of(data, size);
  mutate(input, *target, seed, LLVMFuzzerMutate);
  const std::string bytes = input.bytes();
  if (bytes.size() > max_size) return size;
  std::ranges::copy(bytes, data);
  return bytes.size();
}
}
// NOLINTEND(readability-identifier-naming)
