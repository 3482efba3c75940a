#include "ops/harness.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "graph/generator.h"
#include "graph/record.h"
#include "ops/operators.h"

namespace penlight::impl {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kFolder = "fixtures/operators";

enum class Inputs { AsRecorded, Strided, Constant };

bool is_tensor(const Json& json) { return json.is_object() && json.contains("dtype"); }

DType dtype_of(const Json& tensor) { return dtype_from_code(tensor["dtype"].get<int64_t>()); }

Dims dims_of(const Json& list) { return Dims(list.get<std::vector<int64_t>>()); }

View view_of(const Json& tensor) {
  View view = View::contiguous(dims_of(tensor["sizes"]));
  if (tensor.contains("strides")) view.strides = dims_of(tensor["strides"]);
  return view;
}

// Column-major, with gaps and an offset.
View scattered(const Dims& sizes) {
  Dims order = Dims::iota(sizes.size());
  std::ranges::reverse(order);
  View view = View::dense(sizes, order);
  for (int64_t& stride : view.strides) stride *= 2;
  view.offset = 1;
  return view;
}

// JSON has no infinities or NaN, so those are text.
Scalar number_of(const Json& json) {
  if (json.is_string()) return std::stod(json.get<std::string>());
  return json.is_number_integer() ? Scalar(json.get<int64_t>()) : Scalar(json.get<double>());
}

Value decode(const Json& json, Inputs inputs) {
  if (json.is_null()) return {};
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number()) return number_of(json);
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) {
    std::vector<Value> items;
    for (const Json& item : json) items.push_back(decode(item, inputs));
    return Value::list(std::move(items));
  }
  if (json.contains("device")) return Value::device();
  if (json.contains("float")) return number_of(json["float"]);
  if (json.contains("complex")) return Scalar::complex(json["complex"][0], json["complex"][1]);
  std::vector<Scalar> values;
  for (const Json& value : json["values"]) values.push_back(number_of(value));
  const View view = inputs == Inputs::Strided ? scattered(dims_of(json["sizes"])) : view_of(json);
  return make_tensor(dtype_of(json), view, values, inputs == Inputs::Constant);
}

// Two roundings for the 16-bit floats, and about a hundred for float32, where the order of additions differs from
// PyTorch's. For float64 it is what the fixtures' digits allow.
double tolerance_of(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::Float16: return 0x1p-9;
    case DType::BFloat16: return 0x1p-6;
    case DType::Float32: return 1e-5;
    case DType::Float64: return 1e-12;
    default: return 0;
  }
}

void expect_values(const Tensor& got, const Json& expected) {
  ASSERT_EQ(to_string(got.sizes()), to_string(dims_of(expected["sizes"])));
  const std::vector<Scalar> values = elements_of(got);
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = values[i].to_double();
    const double wanted = number_of(expected["values"][i]).to_double();
    // Inputs are of the order of 1, and so is what may cancel in a sum.
    const double bound = tolerance_of(got.dtype()) * std::max(std::abs(wanted), 1.0);
    const bool same = std::isnan(wanted)   ? std::isnan(value)
                      : std::isinf(wanted) ? value == wanted
                                           : std::abs(value - wanted) <= bound;
    ASSERT_TRUE(same) << "element " << i << " is " << value << ", but PyTorch gave " << wanted;
  }
}

bool shares_storage(const Tensor& tensor, const Value& value) {
  if (value.is_tensor()) return value.to_tensor().storage() == tensor.storage();
  return value.is_sequence() &&
         std::ranges::any_of(value.items(), [&](const Value& item) { return shares_storage(tensor, item); });
}

void expect_layout(const Tensor& got, const Json& expected, const Value& arguments) {
  if (got.numel() == 0) return;
  const View wanted = view_of(expected);
  for (int dim = 0; dim < got.rank(); ++dim) {
    ASSERT_TRUE(got.sizes()[dim] == 1 || got.strides()[dim] == wanted.strides[dim])
        << "the strides are " << to_string(got.strides()) << ", but PyTorch gave " << to_string(wanted.strides);
  }
  EXPECT_EQ(shares_storage(got, arguments), expected.contains("view")) << "whether the result is a view of an input";
}

// Strides and aliasing are compared too if `arguments` is not None.
void expect_same(const Value& got, const Json& expected, const Value& arguments) {
  if (expected.is_array()) {
    ASSERT_EQ(got.items().size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) expect_same(got.items()[i], expected[i], arguments);
  } else if (is_tensor(expected)) {
    ASSERT_EQ(name_of(got.to_tensor().dtype()), name_of(dtype_of(expected)));
    expect_values(got.to_tensor(), expected);
    if (!arguments.is_none() && got.to_tensor().sizes() == dims_of(expected["sizes"]))
      expect_layout(got.to_tensor(), expected, arguments);
  } else {
    EXPECT_EQ(to_string(got), to_string(decode(expected, Inputs::AsRecorded)));
  }
}

std::vector<Value> bound_arguments(const Operator& op, const Row& row, Inputs inputs) {
  std::vector<Value> arguments = with_defaults(op, decode(row["args"], inputs).items());
  const Json keywords = row.value("kwargs", Json::object());
  size_t used = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = op.schema().arguments[i].name;
    if (!keywords.contains(name)) continue;
    arguments[i] = decode(keywords[name], inputs);
    ++used;
  }
  EXPECT_EQ(used, keywords.size()) << "a keyword is not in the schema";
  return arguments;
}

void check_plain_form(const Operator& op, const Row& row, Inputs inputs) {
  std::vector<Value> arguments = bound_arguments(op, row, inputs);
  expect_same(op.call(arguments), row["result"], inputs == Inputs::Strided ? Value() : Value::list(arguments));
  SCOPED_TRACE("the arguments after the call");
  arguments.resize(row["args"].size());
  expect_same(Value::list(arguments), row.value("args_after", row["args"]), {});
}

void check_writing_form(const Operator& op, const Row& row, Inputs inputs) {
  std::vector<Value> arguments = bound_arguments(op, row, inputs);
  const bool has_out = op.schema().arguments.back().name == "out";
  if (has_out) arguments.back() = make_tensor(dtype_of(row["result"]), View::contiguous({0}), {});
  const Value& target = has_out ? arguments.back() : arguments.front();
  EXPECT_TRUE(op.call(arguments).is(target));
  expect_values(target.to_tensor(), row["result"]);
}

// Whether `form` takes the arguments of `plain`, and then `extra` more.
bool extends(const Schema& form, const Schema& plain, size_t extra) {
  return form.arguments.size() == plain.arguments.size() + extra &&
         std::equal(plain.arguments.begin(), plain.arguments.end(), form.arguments.begin(),
                    [](const Argument& a, const Argument& b) { return a.type == b.type; });
}

bool fits_in_place(const Row& row) {
  if (row["args"].empty() || !is_tensor(row["args"][0])) return false;
  const Json& self = row["args"][0];
  const Json& result = row["result"];
  return self["sizes"] == result["sizes"] && !view_of(self).is_broadcast() &&
         (dtype_of(self) == dtype_of(result) || (dtype_of(result) == DType::Bool && !is_complex(dtype_of(self))));
}

}  // namespace

const Registry& tensor_operators() {
  static const std::unique_ptr<const Registry> kRegistry = [] {
    auto registry = std::make_unique<Registry>();
    add_tensor_operators(*registry);
    return registry;
  }();
  return *kRegistry;
}

const Operator& operator_named(std::string_view name) {
  const size_t dot = std::min(name.find('.'), name.size());
  const Operator* found = tensor_operators().find(name.substr(0, dot), name.substr(std::min(dot + 1, name.size())));
  if (found == nullptr) throw std::out_of_range(std::string(name) + " is not registered");
  return *found;
}

std::string full_name(const Schema& schema) {
  return schema.overload.empty() ? schema.name : schema.name + "." + schema.overload;
}

std::vector<Value> with_defaults(const Operator& op, std::vector<Value> positional) {
  const std::vector<Argument>& all = op.schema().arguments;
  while (positional.size() < all.size()) positional.push_back(all[positional.size()].default_value.value_or(Value()));
  return positional;
}

Tensor make_tensor(DType dtype, const View& view, const std::vector<Scalar>& values, bool is_constant) {
  const DType real = real_dtype(dtype);
  const int64_t parts = is_complex(dtype) ? 2 : 1;
  const int64_t length = (view.offset + view.extent()) * parts;
  Buffer buffer = Buffer::allocate(length * size_of(real));
  const auto store = [&](int64_t at, const Scalar& value) {
    value.store(buffer.mutable_data() + at * size_of(real), real);
  };
  for (int64_t at = 0; at < length; ++at) store(at, 77);
  for (int64_t i = 0; i < view.numel(); ++i) {
    int64_t at = view.offset;
    int64_t rest = i;
    for (int dim = view.rank() - 1; dim >= 0; --dim) {
      at += rest % view.sizes[dim] * view.strides[dim];
      rest /= view.sizes[dim];
    }
    for (int64_t part = 0; part < parts; ++part) store(at * parts + part, values.at(i * parts + part));
  }
  return {(is_constant ? Storage::constant : Storage::variable)(dtype, std::move(buffer)), dtype, view};
}

std::vector<Scalar> elements_of(const Tensor& tensor) {
  const Buffer buffer = contents(tensor);
  const DType real = real_dtype(tensor.dtype());
  std::vector<Scalar> values;
  for (size_t at = 0; at < buffer.size(); at += size_of(real)) values.push_back(Scalar::load(buffer.data() + at, real));
  return values;
}

std::vector<std::string> recorded_families() {
  std::vector<std::string> families;
  for (const auto& entry : std::filesystem::directory_iterator(kFolder)) {
    if (entry.path().extension() == ".jsonl") families.push_back(entry.path().stem());
  }
  std::ranges::sort(families);
  return families;
}

std::vector<Row> recorded_rows(const std::string& family) {
  std::ifstream file(std::filesystem::path(kFolder) / (family + ".jsonl"));
  std::vector<Row> rows;
  for (std::string line; std::getline(file, line);) rows.push_back(Json::parse(line));
  return rows;
}

std::vector<const Operator*> forms_of(const Row& row) {
  std::vector<const Operator*> forms = {&operator_named(row["op"].get<std::string>())};
  if (!is_tensor(row["result"])) return forms;
  const Schema& schema = forms[0]->schema();
  for (const Operator* other : tensor_operators().overloads(schema.name + "_")) {
    if (fits_in_place(row) && extends(other->schema(), schema, 0)) forms.push_back(other);
  }
  for (const Operator* other : tensor_operators().overloads(schema.name)) {
    if (extends(other->schema(), schema, 1) && other->schema().arguments.back().name == "out") forms.push_back(other);
  }
  return forms;
}

std::vector<Value> arguments_of(const Row& row) {
  return bound_arguments(operator_named(row["op"].get<std::string>()), row, Inputs::AsRecorded);
}

void check_row(const Row& row) {
  const std::vector<const Operator*> forms = forms_of(row);
  for (const auto& [inputs, description] :
       {std::pair{Inputs::AsRecorded, "as recorded"}, {Inputs::Strided, "strided"}, {Inputs::Constant, "constant"}}) {
    if (inputs == Inputs::Strided && row.contains("only_as_given")) continue;
    for (const Operator* form : forms) {
      SCOPED_TRACE(full_name(form->schema()) + ", with inputs " + description);
      Generator::for_drawing().seed(0);
      try {
        (form == forms[0] ? check_plain_form : check_writing_form)(*form, row, inputs);
      } catch (const Error& error) {
        ADD_FAILURE() << error.what();
      }
    }
  }
}

}  // namespace penlight::impl
