#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "ops/registry.h"

namespace penlight::impl {

const Registry& tensor_operators();

/// By a name such as "aten::add.Tensor". Throws if there is none.
const Operator& operator_named(std::string_view name);
std::string full_name(const Schema& schema);

/// `positional` with the rest of the operator's arguments taken from their defaults, or None if they have none.
std::vector<Value> with_defaults(const Operator& op, std::vector<Value> positional);

/// A tensor with `values` in row-major order, pairs if it is complex. What `view` skips holds another number.
Tensor make_tensor(DType dtype, const View& view, const std::vector<Scalar>& values, bool is_constant = false);

/// The elements in row-major order, pairs if it is complex.
std::vector<Scalar> elements_of(const Tensor& tensor);

/// One call, with what PyTorch gave for it. fixtures/operators/record.py writes them.
using Row = nlohmann::json;

/// The names of the recorded families, and the rows of one.
std::vector<std::string> recorded_families();
std::vector<Row> recorded_rows(const std::string& family);

/// The operators that a row exercises: its own, then the in-place and `out=` forms that must give the same values.
std::vector<const Operator*> forms_of(const Row& row);

/// The arguments of a row's own operator, as recorded.
std::vector<Value> arguments_of(const Row& row);

/// Runs each form on inputs as recorded, strided, and constant, and compares with PyTorch. It needs a TestRuntime.
void check_row(const Row& row);

}  // namespace penlight::impl
