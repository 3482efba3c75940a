#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "arrays/npz_reader.h"
#include "penlight/penlight.h"
#include "support/file.h"

namespace penlight::cli {

inline std::string fixture(const std::string& name) { return "fixtures/cli/" + name; }

/// What NumPy, PIL, torchvision or PyTorch gave. See fixtures/cli/make_fixtures.py.
inline Tensor recorded(const std::string& name) { return NpzReader(read_file(fixture("expected.npz"))).read(name); }

template <class T>
std::vector<T> elements(const Tensor& tensor) {
  const std::span<const T> data = tensor.data<T>();
  return {data.begin(), data.end()};
}

inline void expect_same_bits(const Tensor& actual, const Tensor& expected) {
  EXPECT_EQ(name_of(actual.dtype()), name_of(expected.dtype()));
  EXPECT_EQ(actual.shape(), expected.shape());
  EXPECT_TRUE(std::ranges::equal(actual.bytes(), expected.bytes()));
}

/// The message of the Error that `work` throws.
template <class Work>
std::string refusal(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "(accepted)";
}

/// A new folder that is removed with its files.
class Scratch {
 public:
  Scratch() : folder_(testing::TempDir() + "penlight-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("cannot create " + folder_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const {
    AtomicFile file(path(name));
    file.write(bytes);
    file.commit();
    return path(name);
  }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) found.push_back(entry.path().filename());
    return found;
  }

 private:
  std::string folder_;
};

}  // namespace penlight::cli
