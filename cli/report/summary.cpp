#include "report/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/text.h"

namespace penlight::cli {
namespace {

constexpr size_t kElementsShown = 8;
constexpr size_t kItemsShown = 20;
constexpr size_t kCharactersShown = 1000;

std::string element(bool value) { return value ? "True" : "False"; }
std::string element(int64_t value) { return std::to_string(value); }
std::string element(double value) { return std::isnan(value) ? "nan" : fmt::format("{:.6g}", value); }
std::string element(std::complex<double> value) { return fmt::format("{:.6g}{:+.6g}j", value.real(), value.imag()); }

template <class T>
std::string statistics(std::span<const T> values) {
  T lowest = std::numeric_limits<T>::max();
  T highest = std::numeric_limits<T>::lowest();
  double sum = 0;
  size_t finite = 0;
  size_t nans = 0;
  for (const T value : values) {
    if (std::isnan(value)) ++nans;
    if (!std::isfinite(value)) continue;
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    sum += static_cast<double>(value);
    ++finite;
  }
  std::string text;
  if (finite > 0) {
    text = fmt::format("  min {}  mean {}  max {}", element(lowest), element(sum / static_cast<double>(finite)),
                       element(highest));
  }
  if (finite < values.size()) text += fmt::format("  ({} NaN, {} infinite)", nans, values.size() - finite - nans);
  return text;
}

std::string statistics(std::span<const bool> values) {
  return fmt::format("  {} true", std::ranges::count(values, true));
}

std::string statistics(std::span<const std::complex<double>> /*values*/) { return {}; }

template <class T>
std::string contents(const Tensor& tensor, const std::string& indent) {
  const Tensor converted = tensor.to(dtype_of<T>());
  const std::span<const T> values = converted.data<T>();
  std::vector<std::string> first;
  for (const T& value : values.first(std::min(values.size(), kElementsShown))) first.push_back(element(value));
  if (values.size() <= kElementsShown) return fmt::format("  [{}]\n", join(first));
  return fmt::format("{}\n{}  [{}, ...]\n", statistics(values), indent, join(first));
}

std::string tensor_lines(const Tensor& tensor, const std::string& indent) {
  std::vector<std::string> sizes;
  for (const int64_t size : tensor.shape()) sizes.push_back(std::to_string(size));
  const DType dtype = tensor.dtype();
  const std::string type = fmt::format("{}[{}]", name_of(dtype), join(sizes, ","));
  if (tensor.quantization()) return "q" + type + contents<double>(tensor, indent);
  if (dtype == DType::Bool) return type + contents<bool>(tensor, indent);
  if (dtype == DType::Complex64 || dtype == DType::Complex128) {
    return type + contents<std::complex<double>>(tensor, indent);
  }
  return type + (is_floating(dtype) ? contents<double>(tensor, indent) : contents<int64_t>(tensor, indent));
}

/// What is not a tensor or a container, in full and as Python would show it.
std::string plain(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::None: return "None";
    case Value::Kind::Bool: return element(value.to_bool());
    case Value::Kind::Int: return element(value.to_int());
    case Value::Kind::Float: {
      const std::string text = fmt::format("{}", value.to_float());
      return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
    }
    case Value::Kind::Complex: return element(value.to_complex());
    case Value::Kind::String: return excerpt(value.to_string(), kCharactersShown);
    default: return printable(value.describe());
  }
}

// The library bounds the nesting of results.
std::string lines(const Value& value, const std::string& indent) {
  const Value::Kind kind = value.kind();
  if (kind == Value::Kind::Tensor) return tensor_lines(value.to_tensor(), indent);
  const bool dict = kind == Value::Kind::Dict;
  if (!dict && kind != Value::Kind::List && kind != Value::Kind::Tuple) return plain(value) + "\n";

  const size_t count = dict ? value.entries().size() : value.items().size();
  const std::string_view sequence = kind == Value::Kind::List ? "list" : "tuple";
  std::string text = fmt::format("{} of {}\n", dict ? "dict" : sequence, count);
  const std::string inner = indent + "  ";
  for (size_t i = 0; i < std::min(count, kItemsShown); ++i) {
    const std::string key = dict ? plain(value.entries()[i].first) : std::to_string(i);
    text += fmt::format("{}{}: {}", inner, key, lines(dict ? value.entries()[i].second : value.items()[i], inner));
  }
  if (count > kItemsShown) text += fmt::format("{}and {} more\n", inner, count - kItemsShown);
  return text;
}

}  // namespace

std::string summary(const Value& result) { return lines(result, ""); }

bool is_floating(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16 || dtype == DType::Float32 || dtype == DType::Float64;
}

}  // namespace penlight::cli
