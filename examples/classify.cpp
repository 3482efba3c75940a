// Classifies a picture with the demo's model, through the C++ interface alone:
//
//   classify examples/fashion/model.pt examples/fashion/picture.pgm

#include <penlight/penlight.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr int kSide = 28;

/// Stands in for an app's camera or image decoder. Returns the pixels of a binary PGM file, from 0 to 1.
std::vector<float> read_pixels(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int width = 0;
  int height = 0;
  int white = 0;
  file >> magic >> width >> height >> white;
  file.ignore();
  std::vector<float> pixels(kSide * kSide);
  for (float& pixel : pixels) pixel = static_cast<float>(file.get()) / 255;
  if (!file || magic != "P5" || width != kSide || height != kSide || white != 255) {
    throw std::runtime_error("cannot read " + path + " as an 8-bit PGM picture of 28 by 28 pixels");
  }
  return pixels;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: classify MODEL PICTURE.pgm\n", stderr);
    return 2;
  }
  try {
    const auto module = penlight::Module::load(argv[1]);
    const std::vector<float> pixels = read_pixels(argv[2]);
    const auto result = module.forward({penlight::Tensor::borrow(pixels, {1, 1, kSide, kSide})}).to_tensor();

    const auto logits = result.data<float>();
    const auto best = std::ranges::max_element(logits);
    std::printf("class %td, logit %.2f\n", best - logits.begin(), *best);
    return 0;
  } catch (const std::exception& error) {  // penlight::Error is one.
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
