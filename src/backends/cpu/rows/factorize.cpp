// Each matrix is converted to float64 and handled by one thread.

#include <algorithm>
#include <limits>
#include <vector>

#include "backends/cpu/compile.h"
#include "core/convert.h"
#include "numerics/matrix.h"

namespace penlight::impl::cpu {
namespace {

using Complex = std::complex<double>;

// An operand that is a batch of matrices, row by row.
struct Matrices {
  Matrices(const Operand& operand, bool is_complex) : dtype(operand.dtype) {
    const Dims& sizes = operand.view.sizes;
    const int batch_rank = sizes.size() - (is_complex ? 3 : 2);
    count = numel(sizes.slice(0, batch_rank));
    rows = sizes[batch_rank];
    columns = sizes[batch_rank + 1];
    floats = rows * columns * (is_complex ? 2 : 1);
  }

  size_t offset_of(int64_t index) const { return index * floats * size_of(dtype); }

  template <class T>
  void load(const std::byte* batch, int64_t first, int64_t some, std::vector<T>& to) const {
    to.resize(some * rows * columns);
    if (floats > 0) convert(batch + offset_of(first), dtype, to.data(), DType::Float64, some * floats);
  }

  // Small matrices are converted many at a time.
  int64_t in_one_run() const { return 1024 / (floats + 1) + 1; }

  DType dtype;
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t floats;  // Of one matrix.
};

template <class T>
void turn_into(numerics::Matrix<T> a, const T* by_rows) {
  constexpr int64_t kBand = 8;  // Rows that are turned together, which fill a cache line of each column.
  for (int64_t top = 0; top < a.rows; top += kBand) {
    for (int64_t column = 0; column < a.columns; ++column) {
      for (int64_t row = top; row < std::min(top + kBand, a.rows); ++row)
        a(row, column) = by_rows[row * a.columns + column];
    }
  }
}

// `length` is that of one matrix's result, whose last float is `info` if it can fail.
template <class T>
void factorize_range(Factorization kind, const Matrices& input, int64_t length, const KernelCall& call, int64_t first,
                     int64_t end) {
  std::vector<T> by_rows;
  std::vector<T> by_columns(input.rows * input.columns);
  const numerics::Matrix<T> a{by_columns.data(), input.rows, input.columns};
  numerics::Factors factors;
  for (int64_t start = first; start < end; start += input.in_one_run()) {
    const int64_t some = std::min(input.in_one_run(), end - start);
    input.load(call.in(0), start, some, by_rows);
    factors.clear();
    for (int64_t index = 0; index < some; ++index) {
      turn_into(a, by_rows.data() + index * a.rows * a.columns);
      if (kind < Factorization::HermitianEigen) {
        numerics::eliminate(kind, a, factors);
      } else {
        const bool found = a.rows == 0 || numerics::find_spectrum(kind, a, factors);
        for (int64_t i = 1; !found && i < length; ++i) factors.add(std::numeric_limits<double>::quiet_NaN());
        factors.add(found ? 0.0 : 1.0);
      }
    }
    ensure(std::ssize(factors.values()) == some * length, "a factorization has the wrong length");
    convert(factors.values().data(), DType::Float64, call.result + start * length * size_of(input.dtype), input.dtype,
            some * length);
  }
}

template <class T>
void solve_range(const SolveTriangular& solve, const Matrices& left, const Matrices& right, const KernelCall& call,
                 int64_t first, int64_t end) {
  std::vector<T> a;
  std::vector<T> b;
  const int64_t step = std::min(left.in_one_run(), right.in_one_run());
  for (int64_t start = first; start < end; start += step) {
    const int64_t some = std::min(step, end - start);
    left.load(call.in(0), start, some, a);
    right.load(call.in(1), start, some, b);
    for (int64_t index = 0; index < some; ++index) {
      numerics::substitute(solve, a.data() + index * left.rows * left.columns,
                           b.data() + index * right.rows * right.columns, right.rows, right.columns);
    }
    convert(b.data(), DType::Float64, call.result + right.offset_of(start), right.dtype, some * right.floats);
  }
}

}  // namespace

Kernel compile(const Factorize& factorize, const Node& node, const Context& context) {
  const Matrices input(node.operands[0], factorize.is_complex != 0);
  const auto run = factorize.is_complex != 0 ? factorize_range<Complex> : factorize_range<double>;
  const int64_t cost = 4 * input.floats * std::min(input.rows, input.columns);
  return {[=, &context, length = node.type.sizes.back()](const KernelCall& call) {
    context.for_ranges(input.count, cost, [&](int64_t first, int64_t end, int /*thread*/) {
      run(factorize.kind, input, length, call, first, end);
    });
  }};
}

Kernel compile(const SolveTriangular& solve, const Node& node, const Context& context) {
  const Matrices left(node.operands[0], solve.is_complex != 0);
  const Matrices right(node.operands[1], solve.is_complex != 0);
  const auto run = solve.is_complex != 0 ? solve_range<Complex> : solve_range<double>;
  return {[=, &context](const KernelCall& call) {
    context.for_ranges(right.count, 4 * right.floats * right.rows,
                       [&](int64_t first, int64_t end, int /*thread*/) { run(solve, left, right, call, first, end); });
  }};
}

}  // namespace penlight::impl::cpu
