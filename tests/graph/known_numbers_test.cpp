#include <gtest/gtest.h>

#include "graph/recorder.h"
#include "support/runtime.h"

namespace penlight::impl {
namespace {

using Op = ElementOp;

// Returns whether the recorder knew the number.
bool agrees_with_kernel(const Tensor& x) {
  const std::optional<Scalar> known = Recorder::current().peek(x);
  if (!known) return false;
  EXPECT_EQ(to_string(*known), to_string(Scalar::load(contents(x).data(), x.dtype())));
  return true;
}

TEST(KnownNumbers, AreWhatTheKernelsGive) {
  const TestRuntime runtime;
  const std::vector<double> values = {0, 1, -3, 7, 0.1, -2.5, 16777217, 2147483647, 4e18};
  int known = 0;
  for (const DType dtype : {DType::Int32, DType::Int64, DType::Float32, DType::Float64}) {
    for (const double a : values) {
      for (const DType to : {DType::Bool, DType::Int32, DType::Int64, DType::Float16, DType::Float32}) {
        known += agrees_with_kernel(cast(parameter(a, dtype), to)) ? 1 : 0;
      }
      for (Op op = Op::Neg; op < Op::Select; op = static_cast<Op>(static_cast<int>(op) + 1)) {
        if (!accepts(op, dtype)) continue;
        for (const double b : values) {
          SCOPED_TRACE(fmt::format("{} of {} and {} in {}", name_of(op), a, b, dtype));
          const Tensor x = parameter(a, dtype);
          const Tensor y = arity_of(op) == 1 ? elementwise(op, {x}) : elementwise(op, {x, literal(b, dtype)});
          known += agrees_with_kernel(y) ? 1 : 0;
        }
      }
    }
  }
  EXPECT_GT(known, 2000);
}

TEST(KnownNumbers, AreReadWithoutAFlush) {
  const TestRuntime runtime;
  const Tensor size = parameter(12, DType::Int64);
  contents(size);
  const Tensor other = record(Iota{5}, {});
  write(size, elementwise(Op::Add, {size, literal(3, DType::Int64)}));
  EXPECT_EQ(item(elementwise(Op::FloorDiv, {size, parameter(2, DType::Int64)})).to_int(), 7);
  EXPECT_TRUE(other.storage()->is_pending());
  EXPECT_EQ(item(record(Reduce{Reduction::Sum, 1}, {other})).to_int(), 10);
  EXPECT_THROW(item(elementwise(Op::Div, {size, literal(0, DType::Int64)})), Error);
}

}  // namespace
}  // namespace penlight::impl
