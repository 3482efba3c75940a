#include "flags/values.h"
#include "penlight/error.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

namespace penlight::cli {
namespace {

void set_limit(Limits& limits, const std::string& setting) {
  const std::vector<std::string_view> parts = split(setting, '=');
  const std::optional<int64_t> value = parts.size() == 2 ? whole_number(parts[1], 0, INT64_MAX) : std::nullopt;
  if (!value)
    throw UsageError("--limit takes a name and a whole number, as in milliseconds=2000, got " + excerpt(setting));
  try {
    limits.set(parts[0], *value);
  } catch (const Error& error) {
    throw UsageError(error.cause());
  }
}

}  // namespace

std::optional<int64_t> whole_number(std::string_view text, int64_t lowest, int64_t highest) {
  int64_t value = lowest - 1;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || value < lowest || value > highest) return std::nullopt;
  return value;
}

int64_t parse_count(std::string_view flag, const std::string& text, int64_t lowest, int64_t highest) {
  if (const std::optional<int64_t> count = whole_number(text, lowest, highest)) return *count;
  throw UsageError(fmt::format("{} takes a whole number from {} to {}, got {}", flag, lowest, highest, excerpt(text)));
}

std::vector<double> parse_numbers(std::string_view flag, const std::string& text) {
  std::vector<double> numbers;
  for (const std::string_view part : split(text, ',')) {
    const std::string word(trim(part));
    char* end = nullptr;
    numbers.push_back(std::strtod(word.c_str(), &end));
    if (word.empty() || *end != '\0' || !std::isfinite(numbers.back())) {
      throw UsageError(fmt::format("{} takes numbers between commas, got {}", flag, excerpt(text)));
    }
  }
  return numbers;
}

double parse_amount(std::string_view flag, const std::string& text) {
  const std::vector<double> numbers = parse_numbers(flag, text);
  if (numbers.size() != 1 || numbers[0] < 0)
    throw UsageError(fmt::format("{} takes one number from 0, got {}", flag, excerpt(text)));
  return numbers[0];
}

CLI::Option* add_text(CLI::App& command, const char* flag, const char* value_name, const char* help,
                      const std::function<void(const std::string&)>& take) {
  return command.add_option_function<std::string>(flag, take, help)->type_name(value_name);
}

/// An empty path, as from a shell variable that is not set, must not pass for a flag that was left out.
CLI::Option* add_path(CLI::App& command, const char* flag, const char* help, std::string& path) {
  return add_text(command, flag, "FILE", help, [flag, &path](const std::string& text) {
    if (text.empty()) throw UsageError(fmt::format("the path for {} is empty", flag));
    path = text;
  });
}

void add_load_options(CLI::App& command, Request& request) {
  command.add_option("--data", request.load.data_files, "A .ptd file of weights; it may be given again")
      ->type_name("FILE")
      ->allow_extra_args(false);
  const auto set_limits = [&](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) set_limit(request.load.limits, setting);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--limit", set_limits, "Such as memory_bytes=500000000 or milliseconds=2000; it may be given again")
      ->type_name("NAME=N")
      ->allow_extra_args(false);
  command.add_flag("--map-files", request.load.map_files, "Map the model's own files, not private copies of them");
  if (command.get_name() != "check")
    command.add_flag("!--no-checksums", request.load.verify_checksums, "Do not verify the weights' checksums");
}

void add_device_options(CLI::App& command, Request& request) {
  add_text(command, "--threads", "N", "Threads for a call (default 0, one for each core)",
           [&](const std::string& text) {
             request.load.threads = static_cast<int>(parse_count("--threads", text, 0, 256));
           });
  add_text(command, "--device", "NAME", "cpu (default), vulkan, or auto: a GPU if there is one",
           [&](const std::string& text) {
             if (text != "cpu" && text != "vulkan" && text != "auto") {
               throw UsageError("--device takes cpu, vulkan or auto, got " + excerpt(text));
             }
             request.load.device = text == "cpu" ? Device::Cpu : text == "vulkan" ? Device::Vulkan : Device::Auto;
           });
  add_text(command, "--quantize", "TYPE", "Make the weights of linear layers and embeddings float16, int8 or int4",
           [&](const std::string& text) {
             request.load.quantize = parse_choice<Quantize>("--quantize", text, {"none", "float16", "int8", "int4"});
           });
  command.add_flag("--float16-weights", request.load.float16_weights, "On a GPU, keep the weights as float16");
  command.add_flag("--float16-arithmetic", request.load.float16_arithmetic,
                   "Multiply 16-bit floats, where the hardware can");
}

}  // namespace penlight::cli
