// Usage: penlight_select FILE...
//
// Loads models, and prints what a selective build must keep for them, a name on each line: readers, families of
// operators, operators, "factorizations", "attention", "decoders" and "bytes".
//
// A .ptd file among the arguments holds the weights of the others.
#include <algorithm>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include "formats/load.h"
#include "penlight/penlight.h"
#include "runtime/all_operators.h"

namespace penlight::impl {
namespace {

using Names = std::set<std::string, std::less<>>;

Names& wanted() {
  static Names names;
  return names;
}

void note_needs_of(const std::string& path, const LoadOptions& options) {
  const Module module = Module::load(path, options);
  wanted().emplace(reader_of(Buffer::map_file(path)));
  for (const OperatorInfo& op : module.info().operators) {
    if (!op.supported) std::cerr << path << " names " << op.name << ", which is not one of Penlight's operators\n";
  }
}

bool is_quantized(std::string_view family) { return family.starts_with("add_quantized_"); }

// Quantized layers share their classes, and call any of these through `call_float_layer`.
bool serves_quantized(std::string_view family) {
  return is_quantized(family) || family == "add_activations" || family == "add_convolution" ||
         family == "add_pooling" || family == "add_normalization";
}

// Adds the operators that the wanted ones are derived from, and the families of them all.
void complete(const Registry& registry, Names& names) {
  if (names.contains("xnnpack::grouped_linear")) names.emplace("decoders");
  for (size_t before = 0; std::exchange(before, names.size()) != names.size();) {
    const bool has_quantized = std::ranges::any_of(names, is_quantized);
    if (has_quantized || names.contains("xnnpack::quantize") || names.contains("add_vulkan_int8"))
      names.emplace("bytes");
    for (const Operator& op : registry.all()) {
      const Origin& origin = op.origin();
      if (has_quantized && serves_quantized(origin.family)) names.insert(op.schema().name);
      if (!names.contains(op.schema().name)) continue;
      names.emplace(origin.family);
      if (op.has(Trait::Factorizes)) names.emplace("factorizations");
      if (op.has(Trait::Attends)) names.emplace("attention");
      if (op.has(Trait::Decodes)) names.emplace("decoders");
      if (origin.original != nullptr) names.insert(origin.original->schema().name);
    }
  }
}

void select(const std::vector<std::string>& paths) {
  const auto is_data = [](const std::string& path) { return path.ends_with(".ptd"); };
  LoadOptions options{.threads = 1, .allow_unrunnable = true};  // The app may register operators of its own.
  std::ranges::copy_if(paths, std::back_inserter(options.data_files), is_data);
  extend_operators([](Registry& ops) { ops.on_lookup = [](std::string_view name) { wanted().emplace(name); }; });
  for (const std::string& path : paths) {
    if (!is_data(path)) note_needs_of(path, options);
  }
  complete(all_operators(), wanted());
  for (const std::string& name : wanted()) {
    // A name from a damaged file could break the header that it goes into.
    if (name.find_first_of("\"\\;[]@$\n") == std::string::npos) std::cout << name << '\n';
  }
}

}  // namespace
}  // namespace penlight::impl

int main(int count, char** arguments) {
  try {
    penlight::impl::select({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
