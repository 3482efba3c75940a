#include "graph/special_function.h"

namespace penlight::impl {

TensorType Special::infer(OperandTypes in) {
  ensure(in.size() == 1 || in.size() == 2, "a special function has the wrong number of operands");
  const TensorType& x = in[0];
  ensure(x.dtype == compute_dtype(x.dtype), "a primitive's operand was not cast to a compute dtype");
  ensure(in.back().dtype == x.dtype && in.back().sizes == x.sizes, "a special function's operands differ in type");
  return x;
}

}  // namespace penlight::impl
