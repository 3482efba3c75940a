#include "program/builtins/comparison.h"

#include <algorithm>

#include "core/allowance.h"
#include "graph/record.h"
#include "values/dict.h"

namespace penlight::impl {
namespace {

bool is_numeric(const Value& value) { return value.is_number() || value.is_tensor(); }

Scalar number_in(const Value& value) { return value.is_tensor() ? item(value.to_tensor()) : value.to_scalar(); }

void check_depth(int depth) { check_nesting(depth, "the values are"); }

bool equal(const Value& a, const Value& b, int depth) {
  check_depth(depth);
  if (is_numeric(a) && is_numeric(b)) {
    const Scalar x = number_in(a);
    const Scalar y = number_in(b);
    if (x.is_integral() && y.is_integral()) return x.to_int() == y.to_int();
    return x.to_double() == y.to_double() && x.imag() == y.imag();
  }
  if (a.kind() != b.kind()) return false;
  if (a.kind() == Value::Kind::String) return a.to_text() == b.to_text();
  if (a.is_sequence()) {
    return std::ranges::equal(a.items(), b.items(),
                              [&](const Value& x, const Value& y) { return equal(x, y, depth + 1); });
  }
  if (a.kind() != Value::Kind::Dict) return a.is(b);
  return a.to_dict().entries().size() == b.to_dict().entries().size() &&
         std::ranges::all_of(a.to_dict().entries(), [&](const Dict::Entry& entry) {
           const Value* other = b.to_dict().find(entry.first);
           return other != nullptr && equal(entry.second, *other, depth + 1);
         });
}

bool less(const Value& a, const Value& b, int depth) {
  check_depth(depth);
  if (a.kind() == Value::Kind::String) return a.to_text() < b.to_text();
  if (a.is_sequence()) {
    const auto same = [&](const Value& x, const Value& y) { return equal(x, y, depth + 1); };
    const auto [x, y] = std::ranges::mismatch(a.items(), b.items(), same);
    return y != b.items().end() && (x == a.items().end() || less(*x, *y, depth + 1));
  }
  if (!is_numeric(a) || !is_numeric(b)) {
    fail(ErrorCode::Unsupported, "{} and {} can't be put in order", describe(a), describe(b));
  }
  const Scalar x = number_in(a);
  const Scalar y = number_in(b);
  return x.is_integral() && y.is_integral() ? x.to_int() < y.to_int() : x.to_double() < y.to_double();
}

}  // namespace

bool values_equal(const Value& a, const Value& b) { return equal(a, b, 0); }

bool value_less(const Value& a, const Value& b) { return less(a, b, 0); }

}  // namespace penlight::impl
