#include "report/top_classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/summary.h"
#include "support/failure.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

bool scores_classes(const Tensor& tensor, int64_t classes) {
  const Shape& shape = tensor.shape();
  if (!(is_floating(tensor.dtype()) || tensor.quantization()) || shape.empty()) return false;
  if (shape.size() == 1) return shape[0] == classes;
  return shape[1] == classes && tensor.numel() == shape[0] * classes;
}

Tensor find_scores(const Value& result, int64_t classes) {
  for (const Tensor& tensor : result.tensors()) {
    if (scores_classes(tensor, classes)) return tensor;
  }
  fail("there are {0} labels, one on each line, so the scores should be [{0}] or [N,{0}], but the result is {1}",
       classes, result.describe());
}

/// True of a model that ends in a softmax, whose scores a second softmax would flatten.
bool are_probabilities(std::span<const double> scores, DType dtype) {
  const double tolerance = size_of(dtype) == 2 ? 1e-2 : 1e-4;
  return std::ranges::all_of(scores, [](double score) { return score >= 0; }) &&
         std::abs(std::accumulate(scores.begin(), scores.end(), 0.0) - 1) < tolerance;
}

/// NaN ranks highest, as in `torch.topk`, so that it is seen.
std::vector<size_t> best_first(std::span<const double> scores) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::stable_sort(order, [&](size_t a, size_t b) {
    return std::isnan(scores[a]) ? !std::isnan(scores[b]) : scores[a] > scores[b];
  });
  return order;
}

std::string table(std::span<const double> scores, DType dtype, const std::vector<std::string>& labels, size_t count) {
  const std::vector<size_t> order = best_first(scores);
  const bool logits = !are_probabilities(scores, dtype);
  const double highest = scores[order[0]];
  double total = 0;
  for (const double score : scores) total += std::exp(score - highest);

  std::string text = fmt::format("{:>7}{:>11}{:>13}  label\n", "index", logits ? "logit" : "score", "probability");
  for (const size_t index : std::span(order).first(std::min(count, order.size()))) {
    const double probability = logits ? std::exp(scores[index] - highest) / total : scores[index];
    text += fmt::format("{:>7} {:>10.4f}{:>12.2f}%  {}\n", index, scores[index], 100 * probability,
                        printable(labels[index]));
  }
  return text;
}

}  // namespace

std::string top_classes(const Value& result, const std::vector<std::string>& labels, size_t count) {
  const Tensor found = find_scores(result, std::ssize(labels));
  const Tensor converted = found.to(DType::Float64);
  const std::span<const double> scores = converted.data<double>();
  const size_t items = scores.size() / labels.size();
  std::string text;
  for (size_t item = 0; item < items; ++item) {
    text += items > 1 ? fmt::format("\nitem {}\n", item) : "\n";
    text += table(scores.subspan(item * labels.size(), labels.size()), found.dtype(), labels, count);
  }
  return text;
}

}  // namespace penlight::cli
