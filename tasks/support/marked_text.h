#pragma once

#include <string>
#include <string_view>

namespace penlight::tasks {

/// Text that knows which of its bytes came from a user, and so must not be taken for a special token.
class MarkedText {
 public:
  MarkedText() = default;
  explicit MarkedText(std::string bytes, bool is_marked = false)
      : bytes_(std::move(bytes)), marks_(bytes_.size(), is_marked ? 1 : 0) {}

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool has_marks(size_t first = 0, size_t count = std::string::npos) const {
    return std::string_view(marks_).substr(first, count).find(char{1}) != std::string_view::npos;
  }

  MarkedText part(size_t first, size_t count = std::string::npos) const {
    MarkedText result;
    result.bytes_ = bytes_.substr(first, count);
    result.marks_ = marks_.substr(first, count);
    return result;
  }
  void append(const MarkedText& more) {
    bytes_ += more.bytes_;
    marks_ += more.marks_;
  }
  void append(std::string_view more, bool is_marked = false) {
    bytes_ += more;
    marks_.append(more.size(), is_marked ? 1 : 0);
  }

 private:
  std::string bytes_;
  std::string marks_;
};

}  // namespace penlight::tasks
