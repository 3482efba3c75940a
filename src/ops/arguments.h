#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ops/boxing.h"
#include "ops/registry.h"
#include "ops/term.h"

namespace penlight::impl {

// The C++ types that operators take for a schema's arguments, beyond those in boxing.h.

using OptionalTensor = std::optional<Tensor>;
using OptionalDims = std::optional<Dims>;
using OptionalDType = std::optional<DType>;
using OptionalInt = std::optional<int64_t>;
using Tensors = std::vector<Tensor>;
using TensorPair = std::tuple<Tensor, Tensor>;
using TensorTriple = std::tuple<Tensor, Tensor, Tensor>;

/// An argument that can't change the result here, such as a device or a cuDNN flag.
struct Unused {};

/// A `Layout?`, of which only `torch.strided` is supported.
struct Strided {};

/// The numbers are PyTorch's.
enum class MemoryFormat : uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
using OptionalFormat = std::optional<MemoryFormat>;

/// The keyword arguments that every function making a tensor has.
constexpr std::string_view kTensorOptions =
    "ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None";

template <>
struct Boxing<Term> {
  static bool fits(const Type& type) { return type.kind == Type::Kind::Tensor || Boxing<Scalar>::fits(type); }
  static Term unbox(const Value& value);
};

template <>
struct Boxing<Unused> : Boxing<Value> {
  static Unused unbox(const Value& /*value*/) { return {}; }
};

template <>
struct Boxing<Strided> : Boxing<OptionalInt> {
  static Strided unbox(const Value& value);
};

template <>
struct Boxing<MemoryFormat> : Boxing<int64_t> {
  static MemoryFormat unbox(const Value& value);
};

/// A setting such as a stride, with one value for each of `count` dimensions. One value stands for them all.
Dims per_dimension(const Dims& values, int count, std::string_view name);

/// `dims` counted from 0. Throws if one is out of range or repeated.
Dims wrap_dims(const Dims& dims, int rank);

}  // namespace penlight::impl
