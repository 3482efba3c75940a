// int(), float(), bool() and tolist(). Of a tensor, each needs the data, and so computes what is pending.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "graph/record.h"
#include "program/builtins/families.h"
#include "program/builtins/sequences.h"
#include "program/builtins/text_forms.h"

namespace penlight::impl {
namespace {

Scalar only_element(const Tensor& tensor) {
  require(tensor.numel() == 1, "only a tensor with one element can be converted to a number, but {} has {}", tensor,
          tensor.numel());
  return item(tensor);
}

int64_t to_integer(const Scalar& number) {
  require(number.is_integral() || (number.to_double() >= -0x1p63 && number.to_double() < 0x1p63),
          "{} can't be converted to an integer", number);
  return number.to_int();
}

int64_t implicit_integer(const Tensor& tensor) {
  require(is_integer(tensor.dtype()) || tensor.dtype() == DType::Bool, "{} can't stand for an integer", tensor);
  return only_element(tensor).to_int();
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\n\r\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

int64_t integer_in(std::string_view text) {
  std::string_view digits = trimmed(text);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  int64_t value = 0;
  const auto read = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  require(read.ec == std::errc{} && read.ptr == digits.data() + digits.size(), "'{}' is not an integer", text);
  return value;
}

double float_in(std::string_view text) {
  std::string lowered(trimmed(text));
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  if (const std::optional<double> value = parse_float(lowered)) return *value;
  fail(ErrorCode::InvalidArgument, "'{}' is not a number", text);
}

Value nested_list(const std::byte*& next, const Tensor& tensor, int dim) {
  if (dim == tensor.rank()) {
    next += size_of(tensor.dtype());
    return Scalar::load(next - size_of(tensor.dtype()), tensor.dtype());
  }
  std::vector<Value> items(repeated_size(1, tensor.sizes()[dim], sizeof(Value)));
  for (Value& part : items) part = nested_list(next, tensor, dim + 1);
  return Value::list(std::move(items));
}

// `rank` and `element` come from the annotation that the script gives the result.
Value to_list(const Tensor& tensor, int64_t rank, int64_t element) {
  constexpr std::array<std::string_view, 4> kElements = {"int", "float", "bool", "complex"};
  const DType dtype = tensor.dtype();
  const int actual = is_integer(dtype) ? 0 : is_floating(dtype) ? 1 : dtype == DType::Bool ? 2 : 3;
  require(rank == tensor.rank() && element == actual,
          "the result's annotation does not fit {}, which gives a list of {} that is nested {} deep", tensor,
          kElements[actual], tensor.rank());
  repeated_size(1, tensor.numel(), sizeof(Value));
  const Buffer data = contents(tensor);
  const std::byte* next = data.data();
  return nested_list(next, tensor, 0);
}

}  // namespace

void add_cast_builtins(Registry& ops) {
  ops.add("aten::Int.Tensor(Tensor a) -> int", [](const Tensor& a) { return to_integer(only_element(a)); });
  ops.add("aten::Int.Scalar(Scalar a) -> int", to_integer);
  ops.add("aten::Int.bool(bool a) -> int", to_integer);
  ops.add("aten::Int.str(str a) -> int", integer_in);

  const auto to_float = [](const Scalar& a) { return a.to_double(); };
  const auto tensor_to_float = [](const Tensor& a) { return only_element(a).to_double(); };
  ops.add("aten::Float.Tensor(Tensor a) -> float", tensor_to_float);
  ops.add("aten::Float.Scalar(Scalar a) -> float", to_float);
  ops.add("aten::Float.bool(bool a) -> float", to_float);
  ops.add("aten::Float.str(str a) -> float", float_in);

  ops.add("aten::Bool.Tensor(Tensor a) -> bool", [](const Tensor& a) {
    require(a.numel() == 1, "the truth of {} is ambiguous, since it has {} elements", a, a.numel());
    return item(a).to_bool();
  });
  ops.add("aten::Bool.Scalar(Scalar a) -> bool", [](const Scalar& a) { return a.to_bool(); });

  ops.add("aten::Complex.Scalar(Scalar a) -> complex",
          [](const Scalar& a) { return Scalar::complex(a.to_double(), a.imag()); });
  ops.add("aten::Complex.parts(Scalar x, Scalar y) -> complex",
          [](const Scalar& x, const Scalar& y) { return Scalar::complex(x.to_double(), y.to_double()); });

  ops.add("aten::IntImplicit(Tensor a) -> int", implicit_integer);
  ops.add("aten::FloatImplicit(Tensor a) -> float", tensor_to_float);
  ops.add("aten::ScalarImplicit(Tensor a) -> Scalar", only_element);
  ops.add("prim::tolist(Tensor self, int rank, int element) -> Any", to_list);
}

}  // namespace penlight::impl
