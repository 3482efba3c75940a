#include "backends/gpu/self_check.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/gpu/regions.h"
#include "core/convert.h"

namespace penlight::impl {
namespace {

constexpr double kIncomparable = std::numeric_limits<double>::infinity();

std::vector<double> numbers_in(const Buffer& buffer, const Node& node) {
  std::vector<double> numbers(node.numel());
  convert(buffer.data(), node.type.dtype, numbers.data(), DType::Float64, node.numel());
  return numbers;
}

double error_between(const std::vector<double>& got, const std::vector<double>& expected) {
  double difference = 0;
  double magnitude = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(expected[i])) {
      difference = std::max(difference, std::abs(got[i] - expected[i]));
      magnitude = std::max(magnitude, std::abs(expected[i]));
    } else if (got[i] != expected[i] && !(std::isnan(got[i]) && std::isnan(expected[i]))) {
      return kIncomparable;
    }
  }
  return difference == 0 ? 0 : magnitude == 0 ? kIncomparable : difference / magnitude;
}

}  // namespace

double relative_error(const Buffer& got, const Buffer& expected, const Node& node) {
  return error_between(numbers_in(got, node), numbers_in(expected, node));
}

std::optional<Mismatch> find_mismatch(const Tape& tape, Accelerator& accelerator, PlannedEvaluator& host,
                                      double tolerance) {
  const Graph graph(tape);
  std::vector<int32_t> computed = graph.schedule;
  std::erase_if(computed, [&](int32_t id) { return !is_computed(graph[id]); });
  if (computed.empty()) return std::nullopt;

  // Whole beginnings of the tape are compared, not single nodes, so that kernels are fused as they are in a call.
  const auto error_after = [&](size_t count) {
    const Region region = first_nodes(graph, count);
    const Tape part = tape_of(region, graph, tape, std::vector<Buffer>(graph.size()));
    const std::vector<Buffer> expected = host.evaluate(part, nullptr);
    const std::vector<Buffer> got = MixedRun{accelerator, host}.evaluate(part, nullptr);
    double error = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      error = std::max(error, relative_error(got[i], expected[i], graph[region.outputs[i]]));
    }
    return error;
  };

  size_t agreeing = 0;
  size_t differing = computed.size();
  double error = error_after(differing);
  if (error <= tolerance) return std::nullopt;
  while (differing - agreeing > 1) {
    const size_t middle = (agreeing + differing) / 2;
    const double found = error_after(middle);
    (found <= tolerance ? agreeing : differing) = middle;
    if (found > tolerance) error = found;
  }
  const Node& node = graph[computed[differing - 1]];
  const auto* elementwise = node.as<Elementwise>();
  return Mismatch{tape.site(node.origin),
                  elementwise != nullptr ? std::string(name_of(elementwise->op)) : describe(node), error};
}

}  // namespace penlight::impl
