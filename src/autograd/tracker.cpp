#include "autograd/tracker.h"

#include <array>
#include <atomic>
#include <cstring>

#include "autograd/rules/rules.h"
#include "graph/record.h"
#include "graph/recorder.h"
#include "ops/creation/conversion.h"

namespace penlight::impl::autograd {
namespace {

template <class P>
Rule decoded_rule(PrimitiveBytes bytes, Operands in, const Tensor& out) {
  P primitive{};
  if constexpr (!std::is_empty_v<P>) std::memcpy(&primitive, bytes.attributes.data(), sizeof(P));
  if constexpr (requires { rule_of(primitive, in, out); }) {
    return rule_of(primitive, in, out);
  } else {
    return {no_gradient(std::string(P::name))};
  }
}

template <class... Primitives>
Rule rule_for(PrimitiveBytes bytes, Operands in, const Tensor& out, PrimitiveList<Primitives...> /*list*/) {
  static constexpr std::array kRules = {&decoded_rule<Primitives>...};
  return kRules[bytes.kind](bytes, in, out);
}

Derivation::Link link_to(const Tensor& x) {
  if (!x.defined()) return {};
  return {requires_grad(x) ? x.lineage().derivation : nullptr, x.alias(), x.dtype(), x.view()};
}

std::shared_ptr<Derivation> derivation_of(const Tensor& result, Operands inputs, Operands saved, GradientRule rule) {
  static std::atomic<uint64_t> last_order = 0;
  Recorder& recorder = Recorder::current();
  // Saving a weight, or adding to its gradient, changes what the module's calls share.
  recorder.begin_state_write();
  auto derivation = std::make_shared<Derivation>(result);
  derivation->order = ++last_order;
  derivation->operator_call = recorder.operator_calls;
  derivation->site = recorder.site;
  derivation->rule = std::move(rule);
  derivation->inputs.reserve(inputs.size());
  for (const Tensor& input : inputs) derivation->inputs.push_back(link_to(input));
  derivation->saved.reserve(saved.size());
  for (const Tensor& x : saved) {
    Derivation::Saved& kept = derivation->saved.emplace_back();
    if (!x.defined()) continue;
    kept = {link_to(x), Storage::save(x.storage()), x.is(result)};
    if (kept.is_result) kept.link.derivation = nullptr;
  }
  return derivation;
}

class RuleTracker final : public Tracker {
 public:
  Tensor after_record(PrimitiveBytes primitive, Operands operands, const Tensor& result) const override {
    Rule rule = rule_for(primitive, operands, result, AllPrimitives{});
    const std::shared_ptr<Derivation> derivation = derivation_of(result, operands, rule.saved, std::move(rule.apply));
    derivation->is_per_element = primitive.kind == AllPrimitives::index_of<Special>();
    if (primitive.kind == AllPrimitives::index_of<Elementwise>()) {
      const ElementOp op = reinterpret_cast<const Elementwise*>(primitive.attributes.data())->op;
      derivation->is_choice = op == ElementOp::Select || op == ElementOp::Max || op == ElementOp::Min;
      derivation->is_per_element = !derivation->is_choice && !rule.saved.empty();
    }
    return result.with_derivation(derivation);
  }

  void before_write(const Tensor& target, const Tensor& source) const override {
    if (requires_grad(target) && target.lineage().derivation->is_leaf()) {
      fail_with_hint(ErrorCode::InvalidArgument, "write to it under torch.no_grad(), or through .data",
                     "cannot write to {}, which is a leaf that requires a gradient, or a view of one", target);
    }
    const int64_t size = target.storage()->numel();
    if (target.numel() == size && target.view().is_dense()) {
      // The old contents get zeros, as in PyTorch, only if nothing else reaches them.
      target.lineage().derivation = derivation_of(target, std::array{source, target}, {}, [](const Backward& b) {
        return Tensors{b.grad, {}};
      });
      return;
    }
    const Tensor whole = target.with_view(View::contiguous({size}));
    target.lineage().derivation =
        derivation_of(whole, std::array{source, whole}, {}, [region = target.view()](const Backward& b) {
          const Tensor rest = copy_of(b.grad);
          const Tensor part = copy_of(rest.with_view(region));
          write(rest.with_view(region), literal(0, rest.dtype()));
          return Tensors{part, rest};
        });
  }

  Tensor derive(const Tensor& result, Operands inputs, Operands saved, GradientRule rule) const override {
    return result.with_derivation(derivation_of(result, inputs, saved, std::move(rule)));
  }
};

}  // namespace

const Tracker& tracker() {
  static const Tracker* const instance = new RuleTracker;  // Never destroyed, as a call may outlive main.
  return *instance;
}

}  // namespace penlight::impl::autograd
