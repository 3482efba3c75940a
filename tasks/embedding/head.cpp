#include "embedding/head.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "support/failure.h"

namespace penlight::tasks {
namespace {

// Empty if the safetensors file has no such tensor.
std::vector<float> floats_named(std::string_view file, const char* name) {
  uint64_t length = 0;
  file.copy(reinterpret_cast<char*>(&length), sizeof(length));
  require_valid(file.size() > sizeof(length) && length <= file.size() - sizeof(length), "it is truncated or damaged");
  const Json header = parse_json(file.substr(sizeof(length), length), "its header", ErrorCode::InvalidModel);
  if (!header.contains(name)) return {};
  if (text_of(header[name], "dtype") != "F32") fail(ErrorCode::Unsupported, name, " is not float32");
  const std::string_view data = file.substr(sizeof(length) + length);
  const std::span<const Json> bounds = items_of(header[name], "data_offsets");
  require_valid(bounds.size() == 2 && bounds[0].is_number_unsigned() && bounds[1].is_number_unsigned() &&
                    bounds[0] <= bounds[1] && bounds[1].get<uint64_t>() <= data.size(),
                "it is truncated or damaged");
  std::vector<float> floats((bounds[1].get<size_t>() - bounds[0].get<size_t>()) / sizeof(float));
  data.copy(reinterpret_cast<char*>(floats.data()), floats.size() * sizeof(float), bounds[0].get<size_t>());
  return floats;
}

class Dense {
 public:
  Dense(const Folder& folder, const std::string& path) {
    const std::string activation = text_of(folder.settings(path + "/config.json"), "activation_function", "Tanh");
    has_tanh_ = activation.ends_with("Tanh");
    if (!has_tanh_ && !activation.ends_with("Identity"))
      fail(ErrorCode::Unsupported, "the activation ", activation, " is not supported");
    const std::string name = path + "/model.safetensors";
    guarded(folder.path_of(name), [&] {
      const std::optional<std::string> file = folder.read(name);
      if (!file) fail(ErrorCode::Io, "modules.json lists this layer, but the file is missing");
      weights_ = floats_named(*file, "linear.weight");
      bias_ = floats_named(*file, "linear.bias");
    });
  }

  void operator()(std::vector<float>& x) const {
    std::vector<float> y = bias_.empty() ? std::vector<float>(weights_.size() / x.size()) : bias_;
    require_valid(!y.empty() && weights_.size() == uint64_t{x.size()} * y.size(),
                  "a dense layer does not fit vectors of ", x.size());
    for (size_t row = 0; row < y.size(); ++row) {
      y[row] = std::inner_product(x.begin(), x.end(), &weights_[row * x.size()], y[row]);
      if (has_tanh_) y[row] = std::tanh(y[row]);
    }
    x = std::move(y);
  }

 private:
  std::vector<float> weights_;
  std::vector<float> bias_;
  bool has_tanh_;
};

}  // namespace

void normalize(std::span<float> vector) {
  const double length = std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& each : vector) each = static_cast<float>(each / std::max(length, 1e-12));
}

Head::Head(const Folder& folder) {
  for (const Json& module : folder.settings("modules.json")) {
    const std::string type = text_of(module, "type");
    const std::string path = text_of(module, "path");
    require_valid(!path.starts_with('/') && path.find("..") == std::string::npos,
                  "modules.json names a path outside the model's folder");
    require_valid(steps_.size() < 16, "modules.json lists more than the limit of 16 layers");
    if (type.ends_with(".Pooling")) {
      if (!folder.read(path + "/config.json"))
        fail(ErrorCode::Io, "modules.json lists ", path, ", but its config.json is missing from ", folder.describe());
      read_pooling(folder.settings(path + "/config.json"));
    } else if (type.ends_with(".Dense")) {
      steps_.emplace_back(Dense(folder, path));
    } else if (type.ends_with(".Normalize")) {
      steps_.emplace_back([](std::vector<float>& vector) { normalize(vector); });
    } else if (!type.ends_with(".Transformer")) {
      fail(ErrorCode::Unsupported, "the module ", type, " in modules.json is not supported");
    }
    normalizes_ = type.ends_with(".Normalize");
  }
}

// Newer releases name the modes, and older ones have a flag for each.
void Head::read_pooling(const Json& settings) {
  static constexpr std::array<std::array<const char*, 2>, 6> kModes = {
      {{"cls", "pooling_mode_cls_token"},
       {"max", "pooling_mode_max_tokens"},
       {"mean", "pooling_mode_mean_tokens"},
       {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
       {"weightedmean", "pooling_mode_weightedmean_tokens"},
       {"lasttoken", "pooling_mode_lasttoken"}}};
  pools_prompt_ = flag_of(settings, "include_prompt", true);
  poolings_.clear();
  for (const Json& name : member(settings, "pooling_mode")) {
    const auto found = std::ranges::find_if(kModes, [&](const auto& mode) { return name == mode[0]; });
    if (found == kModes.end()) fail(ErrorCode::Unsupported, "the pooling mode ", name.dump(), " is not supported");
    poolings_.push_back(static_cast<Pooling>(found - kModes.begin()));
  }
  const bool is_named = !poolings_.empty();
  for (size_t mode = 0; mode < kModes.size() && !is_named; ++mode) {
    if (flag_of(settings, kModes[mode][1], false)) poolings_.push_back(static_cast<Pooling>(mode));
  }
  require_valid(poolings_.size() <= kModes.size(), "the pooling has too many modes");
  if (poolings_.empty()) poolings_ = {Pooling::Mean};
}

std::vector<float> Head::from_tokens(std::span<const float> tokens, size_t width, size_t prompt) const {
  const size_t end = tokens.size() / width;
  const size_t first = pools_prompt_ ? 0 : std::min(prompt, end - 1);
  std::vector<float> vector;
  for (const Pooling pooling : poolings_) {
    std::vector<double> sums(width, pooling == Pooling::Max ? -HUGE_VAL : 0);
    double total = 0;
    for (size_t token = pooling == Pooling::Last ? end - 1 : first;
         token < (pooling == Pooling::First ? first + 1 : end); ++token) {
      const double weight = pooling == Pooling::WeightedMean ? static_cast<double>(token + 1) : 1;
      const float* row = &tokens[token * width];
      for (size_t i = 0; i < width; ++i)
        sums[i] = pooling == Pooling::Max ? std::max<double>(sums[i], row[i]) : sums[i] + weight * row[i];
      total += weight;
    }
    const double divisor = pooling == Pooling::Max                ? 1
                           : pooling == Pooling::MeanBySquareRoot ? std::sqrt(total)
                                                                  : total;
    for (const double sum : sums) vector.push_back(static_cast<float>(sum / divisor));
  }
  for (const auto& step : steps_) step(vector);
  return vector;
}

std::vector<float> Head::from_pooled(std::span<const float> vector) const {
  std::vector<float> result(vector.begin(), vector.end());
  if (normalizes_) normalize(result);
  return result;
}

}  // namespace penlight::tasks
