#include <array>

#include "graph/history.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/indexing/indexing.h"
#include "ops/reductions/reductions.h"
#include "ops/reductions/statistics.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding = -1, bool scale_by_frequency = false,
                 Unused /*sparse*/ = {}) {
  require(weight.rank() == 2, "the weight must have 2 dimensions, got {}", weight);
  const Tensor ids = flatten(as_indices(indices));
  Tensor rows = index_select(weight, 0, ids);
  if (is_tracked(rows) && (padding >= 0 || scale_by_frequency)) {
    Tensor shares = cast(ne(ids, padding), rows.dtype());
    if (scale_by_frequency) {
      const Tensor none = repeated(0, {weight.size(0)}, DType::Int64);
      shares = shares / index_select(index_update(none, 0, ids, literal(1, DType::Int64), true), 0, ids);
    }
    rows = with_gradient(rows, {rows}, {unsqueeze(shares, 1)},
                         [](const Backward& b) { return Tensors{where(eq(b.saved[0], 0), 0, b.grad * b.saved[0])}; });
  }
  return reshape(rows, concat(indices.sizes(), {weight.size(1)}));
}

// Each element's bag is the number of offsets up to it. So bag 0 is spare, and can take the padding.
Tensor bag_numbers(const Tensor& offsets, int64_t count) {
  const Tensor starts =
      index_update(repeated(0, {count + 1}, DType::Int64), 0, offsets, literal(1, DType::Int64), true);
  return narrow(cumsum(starts, 0), 0, 0, count);
}

// The last three results are PyTorch's notes for the gradient, which `F.embedding_bag` drops. Here they are empty.
Value embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool scale_by_frequency,
                    int64_t mode, Unused /*sparse*/, const OptionalTensor& sample_weights, bool include_last_offset,
                    OptionalInt padding) {
  constexpr std::array<std::string_view, 3> kModes = {"sum", "mean", "amax"};
  require(mode >= 0 && mode < std::ssize(kModes), "there is no mode {} for bags", mode);
  require(indices.rank() == 1 && offsets.rank() == 1 && (offsets.numel() > 0 || !include_last_offset),
          "expected vectors of indices and offsets, got {} and {}", indices, offsets);
  const auto results = [&](const Tensor& bags, int64_t first) {
    return Value::tuple(
        {narrow(bags, 0, first, offsets.numel() - (include_last_offset ? 1 : 0)), iota(0), iota(0), iota(0)});
  };
  if (kModes[mode] != "amax" && !padding && !scale_by_frequency && weight.rank() == 2) {
    Tensors operands = {weight, as_indices(indices), as_indices(offsets)};
    if (sample_weights) operands.push_back(expand(*sample_weights, indices.sizes()));
    return results(record_fused(Bags{mode}, operands), 0);
  }
  Tensor rows = embedding(weight, indices);
  // PyTorch's own scaling of bags does not follow the counts of the indices.
  if (scale_by_frequency) rows = with_gradient(rows, {rows}, {}, no_gradient("bags with scale_grad_by_freq"));
  if (sample_weights) rows = rows * unsqueeze(expand(*sample_weights, indices.sizes()), 1);
  Tensor bags = bag_numbers(offsets, indices.numel());
  if (padding) bags = where(eq(indices, *padding < 0 ? *padding + weight.size(0) : *padding), 0, bags);
  const Tensor zeros = repeated(0, {offsets.numel() + 1, weight.size(1)}, rows.dtype());
  Tensor all_bags = index_reduce(zeros, 0, bags, rows, kModes[mode], mode == 0);
  if (kModes[mode] == "amax" && is_tracked(rows)) {
    // The gradient goes to the first row that has the maximum. An empty bag takes a row of zeros after the last.
    const int64_t count = rows.size(0);
    const Tensor places = where(rows < index_select(all_bags, 0, bags), count, unsqueeze(iota(count), 1));
    const Tensor first = index_reduce(repeated(count, zeros.sizes(), DType::Int64), 0, bags, places, "amin", true);
    all_bags = gather(pad_dim(rows, 0, 0, 1), 0, first);
  }
  return results(all_bags, 1);
}

Tensor embedding_renorm_(const Tensor& self, const Tensor& indices, double max_norm, double order) {
  const GradMode untracked(false);
  const Tensor positions = binary(ElementOp::WrapIndex, flatten(as_indices(indices)), self.size(0));
  const Tensor rows = embedding(self, positions);
  const Tensor norms = vector_norm(rows, order, Dims{1}, true);
  write(self,
        index_update(self, 0, positions, where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows), false));
  return self;
}

}  // namespace

Tensor decompose(const Bags& bags, std::span<const Tensor> operands) {
  Tensor rows = embedding(operands[0], operands[1]);
  if (operands.size() > 3) rows = rows * unsqueeze(operands[3], 1);
  const int64_t count = operands[2].numel();
  const Tensor zeros = repeated(0, {count + 1, rows.size(1)}, rows.dtype());
  const Tensor all = index_reduce(zeros, 0, bag_numbers(operands[2], rows.size(0)), rows,
                                  bags.averages != 0 ? "mean" : "sum", bags.averages == 0);
  return narrow(all, 0, 1, count);
}

void add_embedding(Registry& ops) {
  ops.declare(Trait::Decodes);
  ops.add(
      "aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool "
      "sparse=False) -> Tensor",
      embedding);
  const auto bag_schema = [](std::string_view name, std::string_view more) {
    return fmt::format(
        "aten::{}(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool "
        "sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False{}) -> (Tensor, Tensor, Tensor, "
        "Tensor)",
        name, more);
  };
  ops.add(bag_schema("embedding_bag", ""), [](const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                                              bool scale, int64_t mode, Unused sparse,
                                              const OptionalTensor& sample_weights, bool include_last_offset) {
    return embedding_bag(weight, indices, offsets, scale, mode, sparse, sample_weights, include_last_offset, {});
  });
  ops.add(
      "aten::embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq, int "
      "mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, int? padding_idx) -> (Tensor, Tensor, "
      "Tensor, Tensor)",
      embedding_bag);
  for (const std::string_view name : {"_embedding_bag", "_embedding_bag_forward_only"}) {
    ops.add(bag_schema(name, ", int padding_idx=-1"),
            [](const Tensor& weight, const Tensor& indices, const Tensor& offsets, bool scale, int64_t mode,
               Unused sparse, const OptionalTensor& sample_weights, bool include_last_offset, int64_t padding) {
              return embedding_bag(weight, indices, offsets, scale, mode, sparse, sample_weights, include_last_offset,
                                   padding < 0 ? OptionalInt() : padding);
            });
  }
  ops.add("aten::embedding_renorm_(Tensor(a!) self, Tensor indices, float max_norm, float norm_type) -> Tensor(a!)",
          embedding_renorm_);
  ops.add_functional_form("aten::embedding_renorm_");
  ops.add("aten::_no_grad_embedding_renorm_(Tensor weight, Tensor input, float max_norm, float norm_type) -> Tensor",
          embedding_renorm_);
}

}  // namespace penlight::impl
