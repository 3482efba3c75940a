#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include <cmath>
#include "ops/harness.h"
#include "support/arrays.h"
#include "support/runtime.h"

namespace penlight::impl {
namespace {

using testing::HasSubstr;

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

Tensor ones(const Dims& sizes, DType dtype = DType::Float32) {
  return make_tensor(dtype, View::contiguous(sizes), std::vector<Scalar>(2 * numel(sizes), 1));
}

Tensor i64(const std::vector<Scalar>& values) {
  return make_tensor(DType::Int64, View::contiguous({std::ssize(values)}), values);
}

Value list(std::vector<Value> items) { return Value::list(std::move(items)); }

Value text(const char* value) { return std::string(value); }

Value call(std::string_view name, std::vector<Value> arguments) {
  const Operator& op = operator_named(name);
  return op.call(with_defaults(op, std::move(arguments)));
}

class Recorded : public testing::TestWithParam<std::string> {};

TEST_P(Recorded, MatchesPyTorch) {
  const std::vector<Row> rows = recorded_rows(GetParam());
  ASSERT_FALSE(rows.empty());
  for (const std::string& target : simd_targets()) {
    const TestRuntime runtime(target);
    for (size_t i = 0; i < rows.size(); ++i) {
      SCOPED_TRACE(fmt::format("line {} of {}.jsonl, on {}", i + 1, GetParam(), target));
      check_row(rows[i]);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Operators, Recorded, testing::ValuesIn(recorded_families()),
                         [](const auto& family) { return family.param; });

struct Refusal {
  std::string op;
  std::vector<Value> arguments;
  std::string message;
  ErrorCode code = ErrorCode::InvalidArgument;
};

std::vector<Refusal> mistakes_of_callers() {
  const Tensor kernel = ones({8, 3, 3, 3});
  const Value one = list({1, 1});
  return {
      {"aten::conv2d", {ones({1, 5, 5, 3}), kernel}, "looks like [N,H,W,C]"},
      {"aten::conv2d", {ones({1, 4, 5, 5}), kernel}, "needs 3 input channels, but the input float32[1,4,5,5] has 4"},
      {"aten::conv2d", {ones({1, 3, 5, 5}, DType::UInt8), kernel}, "from 0-255 to 0-1"},
      {"aten::conv2d", {ones({1, 3, 2, 2}), kernel}, "the kernel covers 3 elements"},
      {"aten::conv1d", {ones({1, 2, 5}), ones({1, 1, 3})}, "the input float32[1,2,5] has 2"},
      {"aten::convolution", {ones({3, 5, 5}), kernel, {}, one, one, one, false, one, 1}, "add a batch dimension"},
      {"aten::linear", {ones({2, 3}, DType::Float64), ones({4, 3})}, "convert the input to float32"},
      {"aten::linear", {ones({2, 2, 5}), ones({4, 3})}, "needs 3 input features, but the input float32[2,2,5] has 5"},
      {"aten::matmul", {ones({2, 2, 5}), ones({4})}, "float32[2,2,5] and float32[4] cannot be multiplied"},
      {"aten::embedding", {ones({4, 2}), ones({3})}, "pass token ids and other indices as int64"},
      {"aten::embedding", {ones({4, 2}), i64({7341})}, "7341"},
      {"aten::index.Tensor", {ones({4}), list({i64({-5})})}, "-5"},
      {"aten::index.Tensor", {ones({4}), list({ones({3}, DType::Bool)})}, "the mask bool[3] does not match"},
      {"aten::layer_norm", {ones({2, 3}), list({4})}, "ends in [4], got float32[2,3]"},
      {"aten::mean", {i64({1})}, "expected a floating-point tensor, got int64[1]"},
      {"aten::add.Tensor", {ones({2}), ones({3})}, "do not broadcast"},
      {"aten::add_.Scalar", {i64({1}), 0.5}, "can't be cast"},
      {"aten::floor_divide", {i64({1}), i64({0})}, "zero"},
      {"aten::view", {ones({2, 3}), list({4, -1})}, "does not hold the 6 elements"},
      {"aten::glu", {ones({3})}, "even size, got 3"},
      {"aten::pad", {ones({1, 3}), list({3, 0}), text("reflect")}, "too short for 'reflect' padding"},
      {"aten::istft", {ones({3, 2}, DType::Complex64), 4, 5}, "must overlap"},
  };
}

std::vector<Refusal> numbers_out_of_range() {
  const Tensor x = ones({2, 3});
  const Tensor image = ones({1, 1, 2, 2});
  return {
      {"aten::clamp", {ones({1}, DType::UInt8), 0, 300}, "300 cannot be converted to uint8 without overflow"},
      {"aten::clamp_max", {ones({1}, DType::Int8), -200}, "without overflow"},
      {"aten::hardtanh", {ones({1}, DType::Int8), 0, 200}, "without overflow"},
      {"aten::fill_.Scalar", {ones({1}, DType::UInt8), -1.0}, "without overflow"},
      {"aten::full_like", {ones({1}, DType::Int32), double{NAN}}, "without overflow"},
      {"aten::masked_fill.Scalar", {ones({1}, DType::Int16), ones({1}, DType::Bool), 40000}, "without overflow"},
      {"aten::constant_pad_nd", {ones({1}, DType::UInt8), list({1, 0}), 256}, "without overflow"},
      {"aten::select.int", {x, 1, 3}, "index 3 is out of range"},
      {"aten::narrow", {x, 1, 2, kHuge}, "out of range"},
      {"aten::permute", {x, list({0, 0})}, "repeated"},
      {"aten::transpose.int", {x, 0, -kHuge}, "out of range"},
      {"aten::slice.Tensor", {x, 0, 0, 1, 0}, "step must be positive"},
      {"aten::as_strided", {x, list({2}), list({6})}, "do not fit"},
      {"aten::chunk", {x, 0}, "number of pieces"},
      {"aten::topk", {x, 4}, "k = 4 is out of range"},
      {"aten::arange.start_step", {0, 1, 0}, "there is no range"},
      {"aten::constant_pad_nd", {x, list({kHuge, kHuge})}, "does not fit"},
      {"aten::max_pool2d", {image, list({2}), list({0})}, "must all be positive"},
      {"aten::conv_transpose2d.input", {image, image, {}, list({kHuge})}, "too large", ErrorCode::OutOfMemory},
      {"aten::repeat", {x, list({kHuge, kHuge})}, "too large", ErrorCode::OutOfMemory},
      {"aten::zeros", {list({-1})}, "negative size"},
      {"aten::einsum", {text("ij,jk"), list({x})}, "does not fit 1 tensors"},
      {"aten::tensor", {list({list({1}), list({1, 2})})}, "expected a list of length 1"},
  };
}

std::vector<Refusal> bad_data() {
  const Tensor singular = ones({2, 2});
  const Tensor not_finite = make_tensor(DType::Float32, View::contiguous({1, 1}), {NAN});
  return {
      {"aten::linalg_inv", {singular}, "the matrix is singular"},
      {"aten::linalg_solve", {ones({3, 2, 2}), ones({2})}, "matrix 0 of the batch is singular"},
      {"aten::linalg_cholesky", {singular}, "not positive definite"},
      {"aten::linalg_det", {ones({2, 3})}, "expected square matrices, got float32[2,3]"},
      {"aten::linalg_svdvals", {not_finite}, "not finite"},
      {"aten::linalg_lu_solve", {singular, i64({1, 3}), singular}, "a pivot must be from 1 to 2, got 3"},
      {"aten::linalg_ldl_solve", {singular, i64({1, -2}), singular}, "-2 is no valid pivot"},
      {"aten::multinomial", {not_finite, 1}, "must be finite"},
      {"aten::bincount", {i64({-1, 2})}, "-1"},
      {"aten::binary_cross_entropy", {not_finite, not_finite}, "from 0 to 1"},
      {"aten::ctc_loss.IntList", {ones({2, 1, 3}), i64({1}), list({2}), list({2})}, "the length 2 does not fit"},
  };
}

std::vector<Refusal> unsupported() {
  return {
      {"aten::erfc", {ones({1}, DType::Complex64)}, "complex64 is not supported", ErrorCode::Unsupported},
      {"aten::zeros", {list({1}), {}, 1}, "only strided tensors", ErrorCode::Unsupported},
  };
}

// PyTorch's own norms leave a constant some way from 0, so these can't be rows.
TEST(Norms, TakeAConstantToZero) {
  const TestRuntime runtime;
  for (const int64_t size : {7, 37, 1000}) {
    const Tensor x = array({1, 1, size}, std::vector<double>(size, 100000.1));
    const std::vector<double> zeros(size);
    EXPECT_EQ(values_of(call("aten::layer_norm", {x, list({size})}).to_tensor()), zeros);
    EXPECT_EQ(values_of(call("aten::group_norm", {x, 1}).to_tensor()), zeros);
    EXPECT_EQ(values_of(call("aten::batch_norm", {x, {}, {}, {}, {}, true, 0.1, 1e-5, false}).to_tensor()), zeros);
  }
}

void expect_refusals(const std::vector<Refusal>& rows) {
  for (const Refusal& row : rows) {
    SCOPED_TRACE(row.op + ": " + row.message);
    const TestRuntime runtime;
    try {
      elements_of(call(row.op, row.arguments).to_tensor());
      ADD_FAILURE() << "it was not refused";
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(row.message));
      EXPECT_EQ(error.code(), row.code);
    }
  }
}

TEST(Operators, ExplainTheCallersMistakes) { expect_refusals(mistakes_of_callers()); }

TEST(Operators, RefuseNumbersOutOfRange) { expect_refusals(numbers_out_of_range()); }

TEST(Operators, RefuseDataWithoutAnAnswer) { expect_refusals(bad_data()); }

TEST(Operators, SayWhatIsUnsupported) { expect_refusals(unsupported()); }

TEST(Operators, EachHasARow) {
  std::set<const Operator*> covered;
  for (const std::string& family : recorded_families()) {
    for (const Row& row : recorded_rows(family)) {
      for (const Operator* form : forms_of(row)) covered.insert(form);
    }
  }

  for (const Operator& op : tensor_operators().all()) {
    EXPECT_TRUE(covered.contains(&op)) << full_name(op.schema()) << " has no row";
  }
}

std::string signature_of(const Schema& schema) {
  std::string signature;
  for (const Argument& argument : schema.arguments) {
    signature += fmt::format("{}{}{} {} {}={}, ", argument.keyword_only ? "*" : "", argument.type,
                             argument.is_written ? "!" : "", argument.fixed_size, argument.name,
                             argument.default_value ? to_string(*argument.default_value) : "");
  }
  return signature + to_string(schema.result);
}

TEST(Operators, HavePyTorchsSchemasInItsOrder) {
  std::ifstream file("fixtures/operators/schemas.txt");
  const Operator* previous = nullptr;
  for (std::string line; std::getline(file, line);) {
    const Schema expected = parse_schema(line);
    const Operator& op = operator_named(full_name(expected));
    EXPECT_EQ(signature_of(op.schema()), signature_of(expected)) << line;
    if (previous != nullptr && previous->schema().name == expected.name) {
      const auto overloads = tensor_operators().overloads(expected.name);
      EXPECT_TRUE(std::ranges::find(overloads, previous) < std::ranges::find(overloads, &op))
          << line << " is too early";
    }
    previous = &op;
  }
  EXPECT_NE(previous, nullptr);
}

TEST(Operators, WriteThroughViews) {
  const TestRuntime runtime;
  const Tensor x = i64({0, 1, 2, 3, 4, 5});
  const Value matrix = call("aten::view", {x, list({2, 3})});
  const Value before = call("aten::clone", {x});
  call("aten::mul_.Scalar", {call("aten::select.int", {matrix, 1, 1}), 10});
  call("aten::index_put_", {call("aten::t", {matrix}), list({i64({2}), i64({0})}), i64({-1})});
  EXPECT_TRUE(call("aten::equal", {x, i64({0, 10, -1, 3, 40, 5})}).to_bool());
  EXPECT_TRUE(call("aten::equal", {before, i64({0, 1, 2, 3, 4, 5})}).to_bool());
}

TEST(Operators, WriteByIndexInPlaceInCpuMemory) {
  TestRuntime runtime;
  for (const DType dtype : {DType::Float32, DType::Float16, DType::Int32}) {
    const Tensor cache = ones({2, 3, 40}, dtype);
    const std::byte* memory = cache.storage()->buffer().data();
    const auto expect_in_place = [&](std::string_view name, std::vector<Value> arguments) {
      call(name, std::move(arguments));
      EXPECT_THAT(runtime.flush(), testing::Contains("scatter in place")) << name << " on " << name_of(dtype);
      EXPECT_EQ(cache.storage()->buffer().data(), memory) << name << " on " << name_of(dtype);
    };
    const Tensor column = ones({2, 3, 1}, dtype);
    expect_in_place("aten::index_copy_", {cache, 2, i64({5}), column});
    expect_in_place("aten::index_add_", {cache, 2, i64({5}), column});
    expect_in_place("aten::index_put_", {cache, list({{}, {}, i64({5})}), column});
    expect_in_place("aten::index_put_", {cache, list({i64({1}), {}, i64({5})}), ones({3}, dtype), true});
    expect_in_place("aten::scatter_.src", {cache, 2, ones({2, 3, 1}, DType::Int64), column});
    expect_in_place("aten::scatter_.src", {cache, 2, ones({1, 2, 1}, DType::Int64), column});
  }
}

// Small ones are converted in runs, and the loops over a long row have their own code.
TEST(Operators, EachMatrixOfABatchGetsItsOwnInverse) {
  const TestRuntime runtime;
  Random random(1);
  for (const auto& [count, size] : {std::pair<int64_t, int64_t>{250, 3}, {7, 21}}) {
    std::vector<double> entries = random.numbers(count * size * size);
    std::vector<double> identities(entries.size());
    for (int64_t row = 0; row < count * size; ++row) {
      entries[row * size + (row + 1) % size] +=
          static_cast<double>(size);  // Off the diagonal, so that rows are swapped.
      identities[row * size + row % size] = 1;
    }
    const Tensor a = array({count, size, size}, entries);
    ASSERT_ALL_NEAR(values_of(call("aten::bmm", {a, call("aten::inverse", {a})}).to_tensor()), identities, 1e-5);
  }
}

TEST(Operators, TracedSizeArithmeticDoesNotFlush) {
  const TestRuntime runtime;
  const Tensor pending = call("aten::relu", {ones({2})}).to_tensor();
  const Value size = call("prim::NumToTensor.Scalar", {6});
  EXPECT_EQ(call("aten::item", {call("aten::floor_divide", {call("aten::mul.Tensor", {size, size}), size})}).to_int(),
            6);
  EXPECT_TRUE(pending.storage()->is_pending());
}

}  // namespace
}  // namespace penlight::impl
