#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ops/boxing.h"
#include "ops/schema.h"

namespace penlight::impl {

class Operator;

/// What other parts of the runtime need to know of an operator, beyond its schema.
enum class Trait : uint8_t {
  HasEffect,         ///< It does or tells something that a trace can't repeat, as `print` does.
  Raises,            ///< It is how a model refuses its arguments.
  ComparesIdentity,  ///< It is cheap and safe to run on any known values at load.
  ComparesValues,    ///< The same on numbers and strings.
  Rearranges,        ///< Its result has the elements of its first argument.
  Multiplies,        ///< Any of its arguments may be a layer's weight.
  HasFixedMode,      ///< It is the form of a layer for eval mode alone.
  ReadsPackedWeights,
  Factorizes,  ///< It may record a Factorize or a SolveTriangular, whose kernels are large.
  Attends,     ///< It records an Attention, or is the softmax of one that a model spells out.
  Decodes,     ///< Language models use it, so a selective build keeps the passes and kernels for those.
};

/// Where an operator was registered, from which a selective build tells what to keep.
struct Origin {
  const char* family = nullptr;
  /// The operator whose function it shares, if any.
  const Operator* original = nullptr;
};

class Operator {
 public:
  enum class Form { Plain, InPlace, Out, CopyOfResult, OnCopyOfSelf };

  Operator(Schema schema, BoxedFunction function, Form form, const Origin& origin = {});

  const Schema& schema() const { return schema_; }
  const Origin& origin() const { return origin_; }
  bool has(Trait trait) const { return (traits_ >> static_cast<int>(trait) & 1) != 0; }
  /// Takes every argument of the schema in order, with defaults filled in.
  Value call(std::span<const Value> arguments) const;
  /// Whether a plain number may stand for this Tensor argument, as exported graphs have it. It promotes as a Scalar.
  bool takes_number_at(size_t index) const;

 private:
  friend class Registry;

  bool has_quantized(std::span<const Value> arguments) const;
  Value compute(std::span<const Value> arguments) const;

  Schema schema_;
  BoxedFunction function_;
  Form form_;
  Origin origin_;
  uint32_t traits_ = 0;
  int generator_ = -1;             // The argument that may be a `torch.Generator` to draw from.
  uint64_t tensor_arguments_ = 0;  // A bit for each argument that is declared to be or to hold tensors.
};

/// Which other forms to derive from an operator that returns one new tensor.
struct Derive {
  /// `add_` from `add`: the result is written into `self`.
  bool in_place = false;
  /// `add.out` from `add`: the result is written into `out`, which is resized if need be.
  bool out = false;
  /// Overload names for those forms, where PyTorch's do not follow from the plain form's.
  const char* out_name = nullptr;
  const char* in_place_name = nullptr;

  constexpr Derive named(const char* out_overload, const char* in_place_overload = nullptr) const {
    return {in_place, out, out_overload, in_place_overload};
  }
};
constexpr Derive kNoOtherForm{};
constexpr Derive kInPlaceAndOut{.in_place = true, .out = true};
constexpr Derive kInPlace{.in_place = true};
constexpr Derive kOut{.out = true};

class Registry {
 public:
  /// If set, an operator whose name it refuses is left out.
  bool (*filter)(std::string_view name) = nullptr;
  /// If set, it hears each name that is looked up.
  void (*on_lookup)(std::string_view name) = nullptr;

  /// While it is set, an added operator is only noted, and made when its name is first looked up. A model uses a few
  /// dozen of the thousands, whose schemas would take milliseconds to read.
  bool defers = false;

  /// Binds a function, or a lambda without captures, to a schema. Throws, once it is made, if their parameters
  /// disagree. A script's call takes the first overload that matches, so add them in PyTorch's order.
  template <class Function>
  void add(std::string_view schema, Function function, const Derive& derive = kNoOtherForm) {
    add_boxed(schema, BoxedFunction(+function), derive);
  }
  /// Gives a trait to the operators of these names that are added from now on, and to what is derived from them. A name
  /// such as "quantized::" stands for its namespace. The names must outlive the registry.
  void declare(Trait trait, std::initializer_list<std::string_view> names);
  /// The same for the rest of the family that is being added.
  void declare(Trait trait) { family_traits_ |= 1U << static_cast<int>(trait); }
  /// Calls `add_operators`, noting `name` in their origins. PENLIGHT_FAMILY in family.h is the way to call it.
  void add_family(const char* name, void (*add_operators)(Registry& ops));

  /// Binds the function of `original`, such as "aten::add.Tensor", to another schema too.
  void add_alias(std::string_view schema, std::string_view original);
  /// Derives `slice_copy` from `slice`: the results are contiguous copies.
  void add_copying_form(std::string_view original);
  /// Derives `fill` from `fill_`: it changes and returns a copy of `self`.
  void add_functional_form(std::string_view original);

  /// The overloads of a name such as "aten::add", in the order that they were added.
  std::span<const Operator* const> overloads(std::string_view name) const;
  /// Null if there is none.
  const Operator* find(std::string_view name, std::string_view overload) const;
  /// In no particular order.
  const std::deque<Operator>& all() const;

 private:
  /// How to make an operator, and perhaps its `out` form.
  struct Recipe {
    std::string schema;    // Empty if it follows from the original's.
    std::string original;  // Empty unless it shares that one's function.
    std::optional<BoxedFunction> function;
    Operator::Form form;
    Derive derive = kNoOtherForm;
    const char* family = nullptr;
    uint32_t traits = 0;
    size_t number = 0;  // In the order of adding.
  };
  struct Overloads {
    std::vector<Recipe> recipes;
    size_t followed = 0;
    std::vector<const Operator*> made;
  };

  void add_boxed(std::string_view text, const BoxedFunction& function, const Derive& derive);
  void note(std::string name, Recipe recipe);
  /// Follows the recipes whose numbers are below `end`.
  const Overloads& make(Overloads& overloads, size_t end) const;
  void follow(const Recipe& recipe, Overloads& overloads) const;
  const Operator& plain_operator(std::string_view full_name, size_t end) const;

  const char* family_ = nullptr;
  uint32_t family_traits_ = 0;
  std::map<std::string_view, uint32_t> declared_traits_;
  size_t recipe_count_ = 0;
  mutable std::mutex mutex_;  // Several loads may look names up at once.
  mutable std::deque<Operator> operators_;
  mutable std::unordered_map<std::string, Overloads> by_name_;
};

}  // namespace penlight::impl
