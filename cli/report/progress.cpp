#include "report/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <string>

namespace penlight::cli {
namespace {

void draw(std::string_view line) { static_cast<void>(std::fputs(fmt::format("\r{}\x1b[K", line).c_str(), stderr)); }

}  // namespace

ProgressBar::ProgressBar(size_t done, size_t total)
    : is_visible_(isatty(STDERR_FILENO) != 0), done_before_(done), total_(total) {}

ProgressBar::~ProgressBar() { hide(); }

void ProgressBar::hide() {
  drawn_ = {};
  if (is_visible_) draw("");
}

void ProgressBar::show(std::string_view title, size_t done, std::string_view detail) {
  constexpr size_t kWidth = 20;
  const Clock::time_point now = Clock::now();
  if (!is_visible_ || done <= done_before_ || now - drawn_ < std::chrono::milliseconds(100)) return;
  drawn_ = now;
  const double each = std::chrono::duration<double>(now - start_).count() / static_cast<double>(done - done_before_);
  const auto left = static_cast<size_t>(each * static_cast<double>(total_ - done));
  draw(fmt::format("{} [{:<{}}] {}/{}, {}, {}:{:02} left", title, std::string(kWidth * done / total_, '#'), kWidth,
                   done, total_, detail, left / 60, left % 60));
}

}  // namespace penlight::cli
