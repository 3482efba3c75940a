#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "media/picture.h"
#include "penlight/module.h"

namespace penlight::cli {

/// What the command line asked for. An empty path means that its flag was not given.
struct Request {
  std::string model;
  LoadOptions load;

  std::string calls_file;
  std::string method = "forward";
  std::vector<std::string> arguments;
  PictureOptions picture;

  // For `run`.
  std::string save_file;
  std::string labels_file;
  size_t top = 5;

  // For `bench`.
  std::optional<size_t> runs;
  bool profile = false;
  bool json = false;

  // For `check`.
  std::string expect_file;
  double tolerance = 1e-4;
};

// Each prints to standard output, and throws an Error for a bad model or input.
void run(const Request& request);
void bench(const Request& request);
void check(const Request& request);
void inspect(const Request& request);

}  // namespace penlight::cli
