#include "api/calls.h"

#include <algorithm>

#include "api/signature.h"
#include "ops/shapes/views.h"
#include "program/methods.h"
#include "values/dict.h"

namespace penlight::impl {
namespace {

class Outliner {
 public:
  explicit Outliner(Outline& outline) : outline_(outline) {}

  bool add(const std::vector<penlight::Value>& items, int depth) {
    outline_.add_number(items.size());
    return std::ranges::all_of(items, [&](const penlight::Value& item) { return add(item, depth); });
  }

 private:
  bool add(const penlight::Value& value, int depth) {
    using Given = penlight::Value::Kind;
    if (depth >= limits().nesting) return false;
    outline_.add_number(value.kind());
    switch (value.kind()) {
      case Given::None: break;
      case Given::Bool: outline_.add_number(value.to_bool()); break;
      case Given::Int: outline_.add_number(value.to_int()); break;
      case Given::Float: outline_.add_number(value.to_float()); break;
      case Given::Complex: outline_.add_number(value.to_complex()); break;
      case Given::String:
        outline_.add_number(value.to_string().size());
        outline_.key += value.to_string();
        break;
      case Given::Tensor: return add(Boundary::state_of(value.to_tensor()));
      case Given::List:
      case Given::Tuple: return add(value.items(), depth + 1);
      case Given::Dict:
        outline_.add_number(value.entries().size());
        return std::ranges::all_of(value.entries(), [&](const auto& entry) {
          return add(entry.first, depth + 1) && add(entry.second, depth + 1);
        });
    }
    return true;
  }

  // Not if two tensors share memory, since a tape could not tell them apart.
  bool add(const auto& tensor) {
    const auto is_same = [&](std::span<const std::byte> other) {
      return other.data() == tensor.memory.data() || overlap(other, tensor.memory);
    };
    if (tensor.requires_grad || outline_.arguments.size() == Outline::kMaxTensors ||
        std::ranges::any_of(outline_.arguments, is_same))
      return false;
    outline_.arguments.emplace_back(tensor.memory);
    outline_.add_number(tensor.dtype);
    outline_.add_number(tensor.memory.size());
    outline_.add_number(tensor.shape.size());
    for (const Shape* numbers : {&tensor.shape, &tensor.strides}) {
      for (const int64_t number : *numbers) outline_.add_number(number);
    }
    outline_.add_number(tensor.quantization.has_value());
    if (tensor.quantization) {
      outline_.add_number(tensor.quantization->scale);
      outline_.add_number(tensor.quantization->zero_point);
    }
    return true;
  }

  Outline& outline_;
};

Value last_rows(const Value& value, int depth) {
  check_nesting(depth, "the result is");
  if (value.is_tensor()) {
    const Tensor& tensor = value.to_tensor();
    return tensor.rank() < 2 || tensor.is_quantized() ? tensor : slice(tensor, -2, -1, {}, 1);
  }
  if (value.kind() == Value::Kind::Dict) {
    Value dict = Value::dict();
    for (const auto& [key, item] : value.to_dict().entries()) dict.to_dict().set(key, last_rows(item, depth + 1));
    return dict;
  }
  if (!value.is_sequence()) return value;
  std::vector<Value> items;
  for (const Value& item : value.items()) items.push_back(last_rows(item, depth + 1));
  return value.kind() == Value::Kind::List ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

// Without `arguments` it is never traced.
class WorkExchange final : public Exchange {
 public:
  WorkExchange(const Session& session, Work work, const std::vector<penlight::Value>* arguments)
      : work_(work), arguments_(arguments), keeps_channels_last_(session.model()->keeps_channels_last()) {}

  bool describe(Outline& outline) const override {
    outline.add_number(options.last_row_only);
    outline.add_number(options.steady_argument.value_or(SIZE_MAX));
    return arguments_ != nullptr && Outliner(outline).add(*arguments_, 0);
  }

  Value perform(Run run) override {
    Value computed = Boundary::compute_result(work_(boundary_, run), keeps_channels_last_);
    result = Boundary::hand_over(computed);
    boundary_.write_back();
    return computed;
  }

  void end() override { boundary_.stop_borrowing(); }
  void receive(const ValueTemplate& pattern, Trace::Take take) override { result = Boundary::hand_over(pattern, take); }

  penlight::Value result;
  CallOptions options;

 private:
  Work work_;
  const std::vector<penlight::Value>* arguments_;
  bool keeps_channels_last_;
  Boundary boundary_;
};

}  // namespace

penlight::Value call_method(Session& session, std::string_view name, const std::vector<penlight::Value>& arguments,
                            Session::Probes probes, Stops stops, const CallOptions& options) {
  const Model& model = *session.model();
  const size_t method = find_method(model.program(), name);
  const auto work = [&](Boundary& boundary, Exchange::Run run) {
    Recorder& recorder = Recorder::current();
    recorder.tracker = model.tracker();
    recorder.grad_enabled = model.tracker() != nullptr;
    std::vector<Value> bound = bind_arguments(model.program(), session.state(), method, arguments, boundary);
    if (const std::optional<size_t> steady = options.steady_argument) {
      require(*steady < arguments.size() && bound[*steady + 1].is_tensor(), "the steady argument, {}, is no tensor",
              *steady);
      bound[*steady + 1].to_tensor().storage()->is_steady = true;
    }
    Value result = run(method, std::move(bound));
    return options.last_row_only ? last_rows(result, 0) : result;
  };
  WorkExchange exchange(session, work, &arguments);
  exchange.options = options;
  session.call(method, exchange, probes, stops);
  return std::move(exchange.result);
}

penlight::Value work_alone(Session& session, Work work) {
  WorkExchange exchange(session, work, nullptr);
  session.alone(exchange);
  return std::move(exchange.result);
}

}  // namespace penlight::impl
