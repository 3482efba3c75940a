#include "ops/registry.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/allowance.h"
#include "graph/record.h"
#include "graph/recorder.h"
#include "ops/creation/generators.h"
#include "ops/quantized/rules.h"
#include "ops/term.h"
#include "ops/tracked_call.h"

namespace penlight::impl {
namespace {

void require_castable(const Tensor& result, const Tensor& target) {
  require(can_cast(result.dtype(), target.dtype()), "the result {} can't be cast to the output {}", result, target);
}

void write_in_place(const Tensor& self, Tensor result) {
  require_castable(result, self);
  require(result.sizes() == self.sizes(), "the result {} does not fit the output {}", result, self);
  write(self, std::move(result));
}

void write_out(const Tensor& out, Tensor result) {
  if (result.sizes() == out.sizes()) return write_in_place(out, std::move(result));
  require_castable(result, out);
  const Dims order = result.view().memory_order();
  // With nothing else on its storage, a new one will do, and needs no flush.
  if (out.storage().use_count() == 1) return out.rebind(copy_in_order(cast(result, out.dtype()), order));
  resize_in_place(out, result.sizes(), order);
  write(out, std::move(result));
}

bool holds_tensors(const Type& type) {
  const bool is_wrapper = type.kind == Type::Kind::List || type.kind == Type::Kind::Optional;
  return is_wrapper ? holds_tensors(type.arguments[0]) : type.kind == Type::Kind::Tensor;
}

Value contiguous_copies(const Value& views) {
  if (views.is_tensor()) return copy_in_order(views.to_tensor(), Dims::iota(views.to_tensor().rank()));
  std::vector<Value> copies;
  for (const Value& view : views.items()) copies.push_back(contiguous_copies(view));
  return Value::list(std::move(copies));
}

void check_signature(const Schema& schema, const BoxedFunction& function) {
  const auto& parameters = function.parameters();
  if (!parameters) return;
  require(!schema.is_variadic && parameters->size() == schema.arguments.size(),
          "the function for {}.{} takes {} arguments, but its schema has {}", schema.name, schema.overload,
          parameters->size(), schema.arguments.size());
  for (size_t i = 0; i < parameters->size(); ++i) {
    const Argument& argument = schema.arguments[i];
    require((*parameters)[i](argument.type), "the function for {}.{} does not take {} as {}", schema.name,
            schema.overload, argument.name, argument.type);
  }
}

// "aten::add" of a schema, or of "aten::add.Tensor".
std::string name_in(std::string_view text) { return std::string(text.substr(0, text.find_first_of(".("))); }

}  // namespace

Operator::Operator(Schema schema, BoxedFunction function, Form form, const Origin& origin)
    : schema_(std::move(schema)), function_(function), form_(form), origin_(origin) {
  for (int i = 0; i < std::ssize(schema_.arguments); ++i) {
    const Argument& argument = schema_.arguments[i];
    if (argument.name == "generator" && argument.type.kind == Type::Kind::Optional) generator_ = i;
    if (holds_tensors(argument.type)) tensor_arguments_ |= uint64_t{1} << i;
  }
}

Value Operator::call(std::span<const Value> arguments) const {
  ensure(
      schema_.is_variadic ? arguments.size() >= schema_.arguments.size() : arguments.size() == schema_.arguments.size(),
      "an operator was called with the wrong number of arguments");
  // An app's own operator, which alone has a fixed schema and no C++ signature, gets quantized tensors as they are.
  const bool is_custom = !function_.parameters() && !schema_.is_variadic;
  const auto run = [&] {
    if (generator_ >= 0 && !arguments[generator_].is_none() && schema_.name.starts_with("aten::")) {
      return drawing_from(arguments[generator_], [&] { return compute(arguments); });
    }
    if (is_custom || !has_quantized(arguments)) return compute(arguments);
    return call_on_quantized(schema_, arguments, [this](std::span<const Value> plain) { return compute(plain); });
  };
  if (tensor_arguments_ == 0 || Recorder::current().tracker == nullptr) return run();
  // Rounding has a derivative of 0, so a quantized layer would silently stop the gradient.
  const bool quantizes = schema_.name.find("quantized") != std::string::npos && schema_.name != "prim::is_quantized";
  return call_tracked(schema_, is_custom || quantizes, arguments, run);
}

bool Operator::has_quantized(std::span<const Value> arguments) const {
  for (uint64_t rest = tensor_arguments_; rest != 0; rest &= rest - 1) {
    const Value& argument = arguments[std::countr_zero(rest)];
    if (argument.is_quantized()) return true;
    if (argument.is_sequence() && std::ranges::any_of(argument.items(), &Value::is_quantized)) return true;
  }
  return false;
}

bool Operator::takes_number_at(size_t index) const {
  const auto& parameters = function_.parameters();
  return parameters && index < parameters->size() && (*parameters)[index]({Type::Kind::Number});
}

Value Operator::compute(std::span<const Value> arguments) const {
  if (form_ == Form::Plain) return function_(arguments);
  if (form_ == Form::CopyOfResult) return contiguous_copies(function_(arguments));
  if (form_ == Form::OnCopyOfSelf) {
    std::vector<Value> with_copy(arguments.begin(), arguments.end());
    const Tensor self = arguments.front().to_tensor();
    with_copy.front() = copy_in_order(self, self.view().memory_order());
    return function_(with_copy);
  }
  // A statement of its own, so that the result has one owner when it is written.
  Tensor result = function_(arguments).to_tensor();
  if (form_ == Form::InPlace) {
    write_in_place(arguments.front().to_tensor(), std::move(result));
    return arguments.front();
  }
  write_out(arguments.back().to_tensor(), std::move(result));
  return arguments.back();
}

std::span<const Operator* const> Registry::overloads(std::string_view name) const {
  if (on_lookup != nullptr) on_lookup(name);
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(std::string(name));
  if (found == by_name_.end()) return {};
  return make(found->second, recipe_count_).made;
}

const std::deque<Operator>& Registry::all() const {
  const std::lock_guard lock(mutex_);
  for (auto& [name, overloads] : by_name_) make(overloads, recipe_count_);
  return operators_;
}

const Operator* Registry::find(std::string_view name, std::string_view overload) const {
  for (const Operator* candidate : overloads(name)) {
    if (candidate->schema().overload == overload) return candidate;
  }
  return nullptr;
}

void Registry::add_family(const char* name, void (*add_operators)(Registry& ops)) {
  const char* outer = std::exchange(family_, name);
  const uint32_t outer_traits = std::exchange(family_traits_, 0);
  add_operators(*this);
  family_traits_ = outer_traits;
  family_ = outer;
}

void Registry::declare(Trait trait, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) declared_traits_[name] |= 1U << static_cast<int>(trait);
}

void Registry::add_alias(std::string_view schema, std::string_view original) {
  note(name_in(schema), {std::string(schema), std::string(original), std::nullopt, Operator::Form::Plain});
}

void Registry::add_copying_form(std::string_view original) {
  note(name_in(original) + "_copy", {{}, std::string(original), std::nullopt, Operator::Form::CopyOfResult});
}

void Registry::add_functional_form(std::string_view original) {
  std::string name = name_in(original);
  name.pop_back();
  note(std::move(name), {{}, std::string(original), std::nullopt, Operator::Form::OnCopyOfSelf});
}

void Registry::add_boxed(std::string_view text, const BoxedFunction& function, const Derive& derive) {
  if (derive.in_place) note(name_in(text) + "_", {std::string(text), {}, function, Operator::Form::InPlace, derive});
  note(name_in(text), {std::string(text), {}, function, Operator::Form::Plain, derive});
}

void Registry::note(std::string name, Recipe recipe) {
  if (filter != nullptr && !filter(name)) return;
  recipe.family = family_;
  recipe.traits = family_traits_;
  const std::string_view whole = name;
  for (const std::string_view key : {whole, whole.substr(0, whole.find("::") + 2)}) {
    if (const auto found = declared_traits_.find(key); found != declared_traits_.end()) recipe.traits |= found->second;
  }
  recipe.number = recipe_count_++;
  Overloads& overloads = by_name_[std::move(name)];
  if (defers) return overloads.recipes.push_back(std::move(recipe));
  make(overloads, recipe.number);
  follow(recipe, overloads);
}

const Registry::Overloads& Registry::make(Overloads& overloads, size_t end) const {
  while (overloads.followed < overloads.recipes.size() && overloads.recipes[overloads.followed].number < end) {
    follow(overloads.recipes[overloads.followed], overloads);
    ++overloads.followed;
  }
  return overloads;
}

const Operator& Registry::plain_operator(std::string_view full_name, size_t end) const {
  const std::string name = name_in(full_name);
  const std::string_view overload = full_name.substr(std::min(name.size() + 1, full_name.size()));
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    for (const Operator* each : make(found->second, end).made) {
      if (each->schema().overload == overload && each->form_ == Operator::Form::Plain) return *each;
    }
  }
  fail(ErrorCode::InvalidArgument, "nothing can be derived from {}", full_name);
}

void Registry::follow(const Recipe& recipe, Overloads& overloads) const {
  using Form = Operator::Form;
  // The operators outlive the model that first asks for them, and are no part of its memory.
  const Allowance::Scope uncharged;
  const Operator* original = recipe.function ? nullptr : &plain_operator(recipe.original, recipe.number);
  const BoxedFunction& function = recipe.function ? *recipe.function : original->function_;
  Schema schema = original != nullptr && recipe.schema.empty() ? original->schema() : parse_schema(recipe.schema);
  check_signature(schema, function);
  if (recipe.form == Form::CopyOfResult) schema.name += "_copy";
  if (recipe.form == Form::OnCopyOfSelf) schema.name.pop_back();
  if (recipe.form == Form::InPlace) schema.name += "_";
  if (recipe.form == Form::InPlace && recipe.derive.in_place_name != nullptr)
    schema.overload = recipe.derive.in_place_name;
  if (recipe.form == Form::InPlace || recipe.form == Form::OnCopyOfSelf)
    schema.arguments.at(0).is_written = recipe.form == Form::InPlace;

  // All or none, so that a recipe can be followed again after a lack of memory.
  std::vector<const Operator*> made = overloads.made;
  const auto insert = [&](const Schema& each, Form form) {
    const auto is_same = [&](const Operator* other) { return other->schema().overload == each.overload; };
    require(std::ranges::none_of(made, is_same), "{}.{} is registered twice", each.name, each.overload);
    Operator& added = operators_.emplace_back(each, function, form, Origin{recipe.family, original});
    added.traits_ = recipe.traits | (original != nullptr ? original->traits_ : 0);
    made.push_back(&added);
  };
  insert(schema, recipe.form);
  if (recipe.form == Form::Plain && recipe.derive.out) {
    schema.overload = schema.overload.empty() ? "out" : schema.overload + "_out";
    if (recipe.derive.out_name != nullptr) schema.overload = recipe.derive.out_name;
    schema.arguments.push_back({.name = "out", .type = {Type::Kind::Tensor}, .keyword_only = true, .is_written = true});
    insert(schema, Form::Out);
  }
  overloads.made = std::move(made);
}

}  // namespace penlight::impl
