#include "ops/creation/random.h"

#include "ops/arguments.h"

namespace penlight::impl {
namespace {

Tensor dropout(const Tensor& input, double p, bool train) {
  require_no_dropout(p, train);
  return input;
}

Value refuse(std::span<const Value> /*arguments*/) {
  fail_with_hint(ErrorCode::Unsupported, "call model.eval() before saving, or pass the random values in as an argument",
                 "random numbers are not supported");
}

}  // namespace

void require_no_dropout(double p, bool train) {
  require(p >= 0 && p <= 1, "a dropout probability must be from 0 to 1, got {}", p);
  if (train && p > 0) {
    fail_with_hint(ErrorCode::Unsupported, "call model.eval() before saving",
                   "dropout with p = {} is in training mode, which needs random numbers", p);
  }
}

void add_random(Registry& ops) {
  for (const std::string_view name : {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}) {
    ops.add(fmt::format("aten::{}(Tensor input, float p, bool train) -> Tensor", name), dropout);
    ops.add(fmt::format("aten::{}_(Tensor(a!) self, float p, bool train) -> Tensor(a!)", name), dropout);
  }
  // These are registered only to say what to do about them.
  for (const std::string_view schema : {
           "aten::bernoulli_.float(Tensor(a!) self, float p=0.5, *, Generator? generator=None) -> Tensor(a!)",
           "aten::uniform_(Tensor(a!) self, float from=0., float to=1., *, Generator? generator=None) -> Tensor(a!)",
           "aten::normal_(Tensor(a!) self, float mean=0., float std=1., *, Generator? generator=None) -> Tensor(a!)",
           "aten::bernoulli(Tensor self, *, Generator? generator=None) -> Tensor",
       }) {
    ops.add(schema, refuse);
  }
  ops.add(
      "aten::multinomial(Tensor self, SymInt num_samples, bool replacement=False, *, Generator? generator=None) "
      "-> Tensor",
      refuse);
  for (const std::string_view name : {"rand", "randn"}) {
    ops.add(fmt::format("aten::{}(SymInt[] size, *, {}) -> Tensor", name, kTensorOptions), refuse);
    ops.add(fmt::format("aten::{}_like(Tensor self, *, {}, MemoryFormat? memory_format=None) -> Tensor", name,
                        kTensorOptions),
            refuse);
  }
  ops.add(
      "aten::randperm(SymInt n, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? "
      "pin_memory=None) -> Tensor",
      refuse);
}

}  // namespace penlight::impl
