// Gives a model an operator that PyTorch does not have. Usage: custom_operator MODEL
//
// examples/export_custom_operator.py makes the model, which calls my::median3.
#include <penlight/penlight.h>

#include <algorithm>
#include <cstdio>
#include <vector>

namespace {

/// Each element becomes the middle one of itself and its two neighbours.
penlight::Value median3(const std::vector<penlight::Value>& arguments) {
  const penlight::Tensor signal = arguments[0].to_tensor();
  const auto in = signal.data<float>();
  penlight::Tensor result = signal.to(penlight::DType::Float32);
  const auto out = result.mutable_data<float>();
  for (size_t i = 1; i + 1 < in.size(); ++i) {
    out[i] = std::clamp(in[i], std::min(in[i - 1], in[i + 1]), std::max(in[i - 1], in[i + 1]));
  }
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: custom_operator MODEL\n", stderr);
    return 2;
  }
  try {
    penlight::register_operator("my::median3(Tensor signal) -> Tensor", median3);
    const auto module = penlight::Module::load(argv[1]);
    const std::vector<float> signal = {1, 2, 90, 4, 5};
    const auto result = module.forward({penlight::Tensor::borrow(signal, {5})}).to_tensor();
    for (const float value : result.data<float>()) std::printf("%g ", value);
    std::puts("");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
