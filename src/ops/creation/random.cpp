#include "ops/creation/random.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <utility>

#include "core/function_ref.h"
#include "graph/generator.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/creation/options.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// Overwrites `self`, in the order that its elements lie in memory, with what `draw` puts into the span.
template <class T>
Tensor fill_all(const Tensor& self, FunctionRef<void(Generator&, std::span<T>)> draw) {
  Generator& generator = Generator::for_drawing();
  Buffer buffer = Buffer::allocate(self.numel() * sizeof(T));
  draw(generator, {reinterpret_cast<T*>(buffer.mutable_data()), static_cast<size_t>(self.numel())});
  const DType dtype = std::is_integral_v<T> ? DType::Int64 : DType::Float64;
  const View layout = View::dense(self.sizes(), self.view().memory_order());
  write(self, Tensor::from_buffer(std::move(buffer), dtype, self.sizes()).with_view(layout));
  return self;
}

template <class T>
Tensor fill_each(const Tensor& self, FunctionRef<T(Generator&)> draw) {
  return fill_all<T>(self, [&](Generator& generator, std::span<T> values) {
    for (T& value : values) value = draw(generator);
  });
}

void require_fractional(const Tensor& self) {
  require(is_floating(self.dtype()), "this distribution needs a floating-point tensor, got {}", self);
}

double unit(Generator& generator, DType dtype) {
  return dtype == DType::Float64 ? generator.uniform_double() : generator.uniform_float();
}

double rounded_to(DType dtype, double value) {
  if (!is_half(dtype)) return dtype == DType::Float32 ? static_cast<float>(value) : value;
  uint16_t element = 0;
  Scalar(value).store(&element, dtype);
  return Scalar::load(&element, dtype).to_double();
}

Tensor uniform_(const Tensor& self, double from, double to, Unused generator = {}) {
  if (is_complex(self.dtype())) {
    uniform_(view_as_real(self), from, to, generator);
    return self;
  }
  require_fractional(self);
  require(from <= to && std::isfinite(to - from), "there is no uniform distribution from {} to {}", from, to);
  const DType dtype = self.dtype();
  const double end = rounded_to(dtype, to);
  return fill_each<double>(self, [&](Generator& source) {
    const double value = rounded_to(dtype, unit(source, dtype) * (to - from) + from);
    return value == end ? from : value;
  });
}

constexpr size_t kNormalBlock = 16;

// Turns uniform numbers into normal ones, pairing each of a block's first half with one of its second.
void box_muller(std::span<double, kNormalBlock> block) {
  for (size_t i = 0; i < kNormalBlock / 2; ++i) {
    const double radius = std::sqrt(-2 * std::log(1 - block[i]));
    const double angle = 2 * std::numbers::pi * block[i + kNormalBlock / 2];
    block[i] = radius * std::cos(angle);
    block[i + kNormalBlock / 2] = radius * std::sin(angle);
  }
}

void normal_blocks(Generator& generator, DType dtype, std::span<double> values) {
  const size_t whole = values.size() / kNormalBlock * kNormalBlock;
  for (double& value : values.first(is_half(dtype) ? whole : values.size())) value = unit(generator, dtype);
  for (size_t at = 0; at < whole; at += kNormalBlock) box_muller(values.subspan(at).first<kNormalBlock>());
  if (whole == values.size()) return;
  for (double& value : values.last<kNormalBlock>()) value = unit(generator, dtype);
  box_muller(values.last<kNormalBlock>());
}

// The same for many float32, with the arithmetic on the tape, where it has vectors.
Tensor many_normal_floats(int64_t count) {
  constexpr auto kHalf = static_cast<int64_t>(kNormalBlock / 2);
  Generator& generator = Generator::for_drawing();
  const int64_t whole = count / (2 * kHalf);
  const int64_t blocks = ceil_div(count, 2 * kHalf);
  Buffer buffer = Buffer::allocate(blocks * kNormalBlock * sizeof(float));
  auto* halves = reinterpret_cast<float*>(buffer.mutable_data());
  for (int64_t block = 0; block < blocks; ++block) {
    // PyTorch draws for the last few elements, and then for a whole block that ends with them.
    for (int64_t i = block * 2 * kHalf; block == whole && i < count; ++i) generator.bits32();
    for (const int64_t half : {block, blocks + block}) generator.fill_uniform({halves + half * kHalf, kHalf});
  }
  const Tensor uniform = Tensor::from_buffer(std::move(buffer), DType::Float32, {2, blocks, kHalf});
  const Tensor radius = sqrt(-2 * log(1 - select(uniform, 0, 0)));
  const Tensor angle = select(uniform, 0, 1) * (2 * std::numbers::pi);
  const Tensor all = flatten(cat({radius * unary(ElementOp::Cos, angle), radius * unary(ElementOp::Sin, angle)}, 1));
  return whole == blocks ? all
                         : cat({narrow(all, 0, 0, count - 2 * kHalf), narrow(all, 0, whole * 2 * kHalf, 2 * kHalf)}, 0);
}

Tensor normal_(const Tensor& self, double mean, double deviation, Unused generator = {}) {
  require(deviation >= 0, "the standard deviation must not be negative, got {}", deviation);
  if (is_complex(self.dtype())) {
    normal_(view_as_real(self), mean, deviation / std::numbers::sqrt2, generator);
    return self;
  }
  require_fractional(self);
  constexpr int64_t kMany = 4096;
  if (self.dtype() == DType::Float32 && self.numel() >= kMany && self.view().is_contiguous()) {
    Tensor values = many_normal_floats(self.numel());
    if (deviation != 1 || mean != 0) values = values * Scalar(deviation) + Scalar(mean);
    write(self, reshape(std::exchange(values, {}), self.sizes()));
    return self;
  }
  return fill_all<double>(self, [&](Generator& source, std::span<double> values) {
    const bool in_blocks = values.size() >= kNormalBlock && self.view().is_contiguous();
    if (in_blocks) normal_blocks(source, self.dtype(), values);
    for (double& value : values) value = (in_blocks ? value : source.normal()) * deviation + mean;
  });
}

Tensor normal_around(const Term& mean, const Term& deviation, Unused /*generator*/) {
  const auto sizes_of = [](const Term& x) { return x.is_tensor() ? x.tensor().sizes() : Dims(); };
  const DType dtype = (mean.is_tensor() ? mean : deviation).dtype();
  const Tensor noise = full(broadcast_shapes(sizes_of(mean), sizes_of(deviation)), 0, dtype);
  if (!deviation.is_tensor()) return contiguous(normal_(noise, 0, deviation.number().to_double()) + mean);
  for (const double value : read_doubles(deviation.tensor())) {
    require(value >= 0, "the standard deviation must not be negative, got {}", value);
  }
  return contiguous(cast(normal_(noise, 0, 1) * deviation + mean, dtype));
}

Tensor log_normal_(const Tensor& self, double mean, double deviation, Unused /*generator*/) {
  require_fractional(self);
  require(deviation > 0, "the standard deviation must be positive, got {}", deviation);
  return fill_each<double>(self, [&](Generator& source) { return std::exp(source.normal() * deviation + mean); });
}

Tensor cauchy_(const Tensor& self, double median, double sigma, Unused /*generator*/) {
  require_fractional(self);
  require(sigma > 0, "sigma must be positive, got {}", sigma);
  return fill_each<double>(self, [&](Generator& source) {
    return median + sigma * std::tan(std::numbers::pi * (source.uniform_double() - 0.5));
  });
}

Tensor geometric_(const Tensor& self, double p, Unused /*generator*/) {
  require(p > 0 && p < 1, "the probability must be between 0 and 1, got {}", p);
  return fill_each<double>(
      self, [&](Generator& source) { return std::ceil(std::log(source.uniform_double()) / std::log1p(-p)); });
}

void require_probability(double p) { require(p >= 0 && p <= 1, "a probability must be from 0 to 1, got {}", p); }

Tensor bernoulli_(const Tensor& self, const Term& p, Unused /*generator*/) {
  if (!p.is_tensor()) return fill_bernoulli(self, p.number().to_double());
  const std::vector<double> chances =
      read_doubles(permute(expand(widen_floats(p.tensor()), self.sizes()), self.view().memory_order()));
  for (const double chance : chances) require_probability(chance);
  auto chance = chances.begin();
  return fill_each<int64_t>(self, [&](Generator& source) { return unit(source, p.dtype()) < *chance++ ? 1 : 0; });
}

Tensor bernoulli(const Tensor& self, const Term& p, Unused generator) {
  return bernoulli_(full(self.sizes(), 0, self.dtype()), p, generator);
}

// The range in which `dtype` holds every integer.
std::pair<int64_t, int64_t> whole_range(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (is_unsigned(dtype)) return {0, (int64_t{1} << 8 * size_of(dtype)) - 1};
  if (is_integer(dtype)) {
    const int64_t high = std::numeric_limits<int64_t>::max() >> (64 - 8 * size_of(dtype));
    return {-high - 1, high};
  }
  const int digits = dtype == DType::BFloat16 ? 8 : dtype == DType::Float16 ? 11 : dtype == DType::Float32 ? 24 : 53;
  return {-(int64_t{1} << digits), int64_t{1} << digits};
}

// From `low` to `high`, both included.
Tensor fill_integers(const Tensor& self, int64_t low, int64_t high, bool from_64_bits) {
  require_real(self);
  const auto [least, most] = whole_range(self.dtype());
  require(low <= high && low >= least && high <= most, "cannot draw integers from {} to {} as {}", low, high,
          self.dtype());
  const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;  // 0 for all of int64.
  constexpr uint64_t kTooManyFor32Bits = uint64_t{1} << 28;
  return fill_each<int64_t>(self, [&](Generator& source) {
    if (count == 0) return static_cast<int64_t>(source.bits64());
    const uint64_t bits = from_64_bits && count >= kTooManyFor32Bits ? source.bits64() : source.bits32();
    return static_cast<int64_t>(bits % count + static_cast<uint64_t>(low));
  });
}

Tensor random_between(const Tensor& self, int64_t from, OptionalInt to, Unused /*generator*/ = {}) {
  require(!to || from < *to, "there are no integers from {} up to {}", from, to.value_or(0));
  return fill_integers(self, from, to ? *to - 1 : whole_range(self.dtype()).second, true);
}

// A template for a new tensor, from the schema's size or `self`, and from the options that end it.
Tensor blank(const Value& model, std::span<const Value> options, DType usual) {
  const OptionalDType dtype = Boxing<OptionalDType>::unbox(options[0]);
  Boxing<Strided>::unbox(options[1]);
  if (!model.is_tensor()) return full(Boxing<Dims>::unbox(model), 0, dtype.value_or(usual));
  const Tensor self = model.to_tensor();
  const MemoryFormat format = Boxing<OptionalFormat>::unbox(options.back()).value_or(MemoryFormat::Preserve);
  return copy_in_order(repeated(0, self.sizes(), dtype.value_or(self.dtype())), order_of(format, self.view()));
}

using Arguments = std::span<const Value>;
constexpr size_t kOptionCount = 4;

// These take their arguments as they are, so that one function serves the overloads with and without a generator.
Tensor blank_for(Arguments given, size_t model, DType usual = DType::Float32) {
  return blank(given[model], given.last(kOptionCount + (given[model].is_tensor() ? 1 : 0)), usual);
}

Value new_uniform(Arguments given) { return uniform_(blank_for(given, 0), 0, 1); }

Value new_normal(Arguments given) { return normal_(blank_for(given, 0), 0, 1); }

Value randint(Arguments given) {
  if (given[1].is_sequence()) return random_between(blank_for(given, 1, DType::Int64), 0, given[0].to_int());
  return random_between(blank_for(given, 2, DType::Int64), given[0].to_int(), given[1].to_int());
}

Value randint_like(Arguments given) {
  return random_between(blank_for(given, 0), 0,
                        (given[1].is_tensor() ? item(given[1].to_tensor()) : given[1].to_scalar()).to_int());
}

Value randint_like_between(Arguments given) {
  return random_between(blank_for(given, 0), given[1].to_int(), given[2].to_int());
}

Value randperm(Arguments given) {
  const Tensor result = blank(Value::list({given[0]}), given.last(kOptionCount), DType::Int64);
  require(result.numel() - 1 <= whole_range(result.dtype()).second, "{} can't hold all its positions", result);
  return fill_all<int64_t>(result, [](Generator& source, std::span<int64_t> values) {
    const size_t count = values.size();
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<int64_t>(i);
    for (size_t i = 0; i + 1 < count; ++i) std::swap(values[i], values[i + source.bits32() % (count - i)]);
  });
}

void add_fills(Registry& ops) {
  const auto schema = [](std::string_view name, std::string_view parameters) {
    return fmt::format("aten::{}(Tensor(a!) self, {}*, Generator? generator=None) -> Tensor(a!)", name, parameters);
  };
  ops.add(schema("uniform_", "float from=0., float to=1., "), uniform_);
  ops.add(schema("normal_", "float mean=0., float std=1., "), normal_);
  ops.add(schema("log_normal_", "float mean=1., float std=2., "), log_normal_);
  ops.add(schema("cauchy_", "float median=0., float sigma=1., "), cauchy_);
  ops.add(schema("geometric_", "float p, "), geometric_);
  ops.add(schema("exponential_", "float lambd=1., "),
          [](const Tensor& self, double rate, Unused /*generator*/) { return fill_exponential(self, rate); });
  ops.add(schema("bernoulli_.Tensor", "Tensor p, "), bernoulli_);
  ops.add(schema("bernoulli_.float", "float p=0.5, "), bernoulli_);
  ops.add(schema("random_.from", "int from, int? to, "), random_between);
  ops.add(schema("random_.to", "int to, "),
          [](const Tensor& self, int64_t to, Unused /*generator*/) { return random_between(self, 0, to); });
  ops.add(schema("random_", ""), [](const Tensor& self, Unused /*generator*/) {
    return fill_integers(self, 0, whole_range(self.dtype()).second, size_of(self.dtype()) == 8);
  });
  for (const std::string_view name :
       {"uniform_", "log_normal_", "cauchy_", "geometric_", "exponential_", "random_.from", "random_.to", "random_"}) {
    ops.add_functional_form(fmt::format("aten::{}", name));
  }
}

void add_new_tensors(Registry& ops) {
  constexpr std::string_view kIntegers =
      "ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? pin_memory=None";
  const std::string like = fmt::format("{}, MemoryFormat? memory_format=None", kTensorOptions);
  struct Form {
    std::string_view name;
    std::string_view name_with_generator;
    std::string_view parameters;
    std::string_view options;
    Value (*function)(Arguments);
  };
  const std::initializer_list<Form> forms = {
      {"rand", "rand.generator", "SymInt[] size", kTensorOptions, new_uniform},
      {"randn", "randn.generator", "SymInt[] size", kTensorOptions, new_normal},
      {"rand_like", "rand_like.generator", "Tensor self", like, new_uniform},
      {"randn_like", "randn_like.generator", "Tensor self", like, new_normal},
      {"randperm", "randperm.generator", "SymInt n", kIntegers, randperm},
      {"randint", "randint.generator", "SymInt high, SymInt[] size", kIntegers, randint},
      {"randint.low", "randint.low_generator", "SymInt low, SymInt high, SymInt[] size", kIntegers, randint},
      {"randint_like", "randint_like.generator", "Tensor self, SymInt high", like, randint_like},
      {"randint_like.Tensor", "randint_like.Tensor_generator", "Tensor self, Tensor high", like, randint_like},
      {"randint_like.low_dtype", "randint_like.low_generator_dtype", "Tensor self, SymInt low, SymInt high", like,
       randint_like_between},
  };
  const auto add_with_generator = [&](const Form& form) {
    ops.add(fmt::format("aten::{}({}, *, Generator? generator, {}) -> Tensor", form.name_with_generator,
                        form.parameters, form.options),
            form.function);
  };
  // PyTorch has those of `randint_like` last.
  const auto comes_last = [](const Form& form) { return form.name.starts_with("randint_like"); };
  for (const Form& form : forms) {
    ops.add(fmt::format("aten::{}({}, *, {}) -> Tensor", form.name, form.parameters, form.options), form.function);
    if (!comes_last(form)) add_with_generator(form);
  }
  for (const Form& form : forms) {
    if (comes_last(form)) add_with_generator(form);
  }
}

}  // namespace

Tensor fill_bernoulli(const Tensor& self, double p) {
  require_probability(p);
  return fill_each<int64_t>(self, [p](Generator& source) { return source.uniform_double() < p ? 1 : 0; });
}

Tensor fill_exponential(const Tensor& self, double rate) {
  require_fractional(self);
  require(rate > 0, "the rate must be positive, got {}", rate);
  return fill_each<double>(self, [rate](Generator& source) { return -std::log1p(-source.uniform_double()) / rate; });
}

void require_no_dropout(double p, bool train) {
  require_probability(p);
  if (train && p > 0) {
    fail_with_hint(ErrorCode::Unsupported, "call model.eval() before saving",
                   "dropout with p = {} is in training mode, which is not supported here", p);
  }
}

void add_random(Registry& ops) {
  add_fills(ops);
  add_new_tensors(ops);
  const auto schema = [](std::string_view head) {
    return fmt::format("aten::{}, *, Generator? generator=None) -> Tensor", head);
  };
  ops.add(schema("bernoulli(Tensor self"),
          [](const Tensor& self, Unused generator) { return bernoulli(self, self, generator); });
  ops.add(schema("bernoulli.p(Tensor self, float p"), bernoulli);
  ops.add(schema("bernoulli.Tensor(Tensor self, Tensor p"), bernoulli);
  ops.add(schema("normal.Tensor_float(Tensor mean, float std=1."), normal_around);
  ops.add(schema("normal.float_Tensor(float mean, Tensor std"), normal_around);
  ops.add(schema("normal.Tensor_Tensor(Tensor mean, Tensor std"), normal_around);
  ops.add(
      fmt::format("aten::normal.float_float(float mean, float std, SymInt[] size, *, Generator? generator=None, "
                  "{}) -> Tensor",
                  kTensorOptions),
      [](Arguments given) { return Value(normal_(blank_for(given, 2), given[0].to_double(), given[1].to_double())); });
  ops.add(schema("normal_functional(Tensor self, float mean=0., float std=1."),
          [](const Tensor& self, double mean, double deviation, Unused /*generator*/) {
            return normal_(clone(self), mean, deviation);
          });
  ops.add("aten::_no_grad_normal_(Tensor(a!) tensor, float mean, float std, Generator? generator=None) -> Tensor(a!)",
          without_gradient<normal_, double, double, Unused>);
  ops.add("aten::_no_grad_uniform_(Tensor(a!) tensor, float a, float b, Generator? generator=None) -> Tensor(a!)",
          without_gradient<uniform_, double, double, Unused>);
  ops.add("aten::manual_seed(int seed) -> ()", [](int64_t seed) { Generator::for_drawing().seed(seed); });
}

}  // namespace penlight::impl
