#include <algorithm>
#include <string>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/linalg/matmul.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

constexpr std::string_view kEllipsis = "...";

// A tensor with a label for each dimension. The dimensions under an ellipsis have the labels 1, 2, ... from the right.
struct Labelled {
  Tensor tensor;
  std::string labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string spell_out(std::string_view term, int64_t hidden) {
  std::string labels;
  for (bool seen_ellipsis = false; !term.empty();) {
    if (term.starts_with(kEllipsis) && !std::exchange(seen_ellipsis, true)) {
      for (int64_t i = hidden; i > 0; --i) labels += static_cast<char>(i);
      term.remove_prefix(kEllipsis.size());
    } else {
      require(is_letter(term[0]), "subscripts must be letters, got '{}'", term);
      labels += term[0];
      term.remove_prefix(1);
    }
  }
  return labels;
}

// Takes the diagonal wherever a label repeats.
Labelled without_repeats(Labelled x) {
  for (size_t i = 0; i < x.labels.size(); ++i) {
    const char label = x.labels[i];
    const size_t j = x.labels.find(label, i + 1);
    if (j == std::string::npos) continue;
    require(x.tensor.size(i) == x.tensor.size(j), "the subscript {} repeats over different sizes of {}", label,
            x.tensor);
    x.tensor = diagonal(x.tensor, 0, i, j);
    x.labels.erase(j, 1).erase(i, 1) += label;
    return without_repeats(std::move(x));
  }
  return x;
}

Dims dims_of(const Labelled& x, std::string_view labels) {
  Dims dims;
  for (const char label : labels) dims.push_back(static_cast<int64_t>(x.labels.find(label)));
  return dims;
}

Dims sizes_of(const Labelled& x, std::string_view labels) { return x.tensor.sizes().permuted(dims_of(x, labels)); }

// Those of `labels` that are, or are not, among `others`.
std::string filter(std::string_view labels, std::string_view others, bool present) {
  std::string kept;
  for (const char label : labels) {
    if (has(others, label) == present) kept += label;
  }
  return kept;
}

Labelled sum_all_but(const Labelled& x, std::string_view needed) {
  const std::string dropped = filter(x.labels, needed, false);
  if (dropped.empty()) return x;
  return {reduce(x.tensor, Reduction::Sum, dims_of(x, dropped), false), filter(x.labels, needed, true)};
}

// Without the dimensions of size 1 that `other` broadcasts, so that they become rows or columns and not a batch.
Labelled without_broadcast(Labelled x, const Labelled& other) {
  for (const char label : filter(x.labels, other.labels, true)) {
    const size_t dim = x.labels.find(label);
    if (x.tensor.size(dim) != 1 || other.tensor.size(other.labels.find(label)) == 1) continue;
    x.tensor = squeeze(x.tensor, dim);
    x.labels.erase(dim, 1);
  }
  return x;
}

// One batched matrix product, which sums over the shared labels that are not `needed` later.
Labelled contract(Labelled a, Labelled b, const std::string& needed) {
  a = without_broadcast(a, b);
  b = without_broadcast(b, a);
  a = sum_all_but(a, needed + b.labels);
  b = sum_all_but(b, needed + a.labels);
  const std::string shared = filter(a.labels, b.labels, true);
  const std::string batch = filter(shared, needed, true);
  const std::string inner = filter(shared, needed, false);
  const std::string rows = filter(a.labels, shared, false);
  const std::string columns = filter(b.labels, shared, false);
  const Dims batch_sizes = broadcast_shapes(sizes_of(a, batch), sizes_of(b, batch));
  const Dims inner_sizes = broadcast_shapes(sizes_of(a, inner), sizes_of(b, inner));
  const auto matrices = [&](const Labelled& x, const std::string& order, const Dims& down, const Dims& across) {
    const Tensor whole =
        expand(permute(x.tensor, dims_of(x, batch + order)), concat(batch_sizes, concat(down, across)));
    return reshape(whole, concat(batch_sizes, {numel(down), numel(across)}));
  };
  const Tensor left = matrices(a, rows + inner, sizes_of(a, rows), inner_sizes);
  const Tensor right = matrices(b, inner + columns, inner_sizes, sizes_of(b, columns));
  const Tensor product = inner.empty() ? left * right : matmul(left, right);
  return {reshape(product, concat(batch_sizes, concat(sizes_of(a, rows), sizes_of(b, columns)))),
          batch + rows + columns};
}

// The ellipsis, then the letters that appear once, in alphabetical order.
std::string implicit_output(std::string_view inputs) {
  std::string output(kEllipsis);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (is_letter(letter) && std::ranges::count(inputs, letter) == 1) output += letter;
  }
  return output;
}

Tensor einsum(std::string_view given, const Tensors& tensors, Unused /*path*/) {
  std::string equation(given);
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow);
  require(std::ranges::count(inputs, ',') + 1 == std::ssize(tensors), "the equation '{}' does not fit {} tensors",
          given, tensors.size());

  std::vector<Labelled> operands;
  std::string all_labels;
  int64_t widest = 0;
  std::string_view rest = inputs;
  for (const Tensor& tensor : tensors) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    const int64_t hidden = tensor.rank() - std::ranges::count_if(term, is_letter);
    const std::string labels = spell_out(term, hidden);
    require(std::ssize(labels) == tensor.rank(), "the subscripts '{}' do not fit {}", term, tensor);
    operands.push_back(without_repeats({tensor, labels}));
    all_labels += labels;
    widest = std::max(widest, hidden);
  }
  const std::string output =
      spell_out(arrow == std::string::npos ? implicit_output(inputs) : equation.substr(arrow + 2), widest);
  for (const char label : output) {
    require(has(all_labels, label) && std::ranges::count(output, label) == 1,
            "the output subscript {} of '{}' must appear once, and in an input", label, given);
  }

  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    result = contract(result, operands[i], needed);
  }
  result = sum_all_but(result, output);
  return permute(result.tensor, dims_of(result, output));
}

Tensor tensordot(const Tensor& self, const Tensor& other, const Dims& dims_self, const Dims& dims_other) {
  require(dims_self.size() == dims_other.size(), "the dimensions {} and {} differ in number", dims_self, dims_other);
  Labelled a{self, std::string("abcdefghijkl").substr(0, self.rank())};
  Labelled b{other, std::string("ABCDEFGHIJKL").substr(0, other.rank())};
  static_assert(kMaxRank <= 12, "there must be a label for each dimension");
  const Dims left = wrap_dims(dims_self, self.rank());
  const Dims right = wrap_dims(dims_other, other.rank());
  require(left.empty() || (self.rank() > 0 && other.rank() > 0), "{} and {} have no dimensions to contract", self,
          other);
  for (int i = 0; i < left.size(); ++i) b.labels[right[i]] = a.labels[left[i]];
  return contract(a, b, filter(a.labels, b.labels, false) + filter(b.labels, a.labels, false)).tensor;
}

}  // namespace

void add_einsum(Registry& ops) {
  ops.add("aten::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor", einsum);
  ops.add("aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor", tensordot, kOut);
}

}  // namespace penlight::impl
