#pragma once

#include <chrono>
#include <cstddef>
#include <string_view>

namespace penlight::cli {

/// One line on standard error that is drawn over and over. It shows only on a terminal.
class ProgressBar {
 public:
  /// `done` of the `total` steps were made before now.
  ProgressBar(size_t done, size_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// Until the next `show`, so that other output can have the line.
  void hide();
  void show(std::string_view title, size_t done, std::string_view detail);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_visible_;
  size_t done_before_;
  size_t total_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace penlight::cli
