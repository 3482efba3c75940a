#include "schema/grammar.h"

#include <algorithm>
#include <array>
#include <map>

#include "support/failure.h"
#include "support/json.h"

namespace penlight::tasks {
namespace {

// A model held to a schema without these would break them unseen.
constexpr auto kUnsupportedKeywords =
    std::to_array<std::string_view>({"not", "if", "patternProperties", "propertyNames", "dependentRequired",
                                     "dependentSchemas", "dependencies", "contains", "multipleOf", "minProperties",
                                     "maxProperties", "unevaluatedItems", "unevaluatedProperties", "$dynamicRef"});
constexpr auto kTypes = std::to_array<std::string_view>({"object", "array", "string", "number", "boolean", "null"});

std::string pattern_of_format(std::string_view format) {
  // February has no 29th here, which not every year has.
  constexpr std::string_view kDate =
      R"([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))";
  constexpr std::string_view kTime = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]([01]\d|2[0-3]):[0-5]\d))";
  if (format == "date" || format == "time") return std::string(format == "date" ? kDate : kTime);
  if (format == "date-time") return joined(kDate, "T", kTime);
  return format == "uuid" ? "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}" : "";
}

class SchemaCompiler {
 public:
  SchemaCompiler(const Json& root, std::deque<Rule>& rules)
      : root_(root),
        rules_(rules),
        space_(choice({sequence({}), literal(" ")})),
        comma_(sequence({literal(","), space_})) {}

  const Rule* whole() { return sequence({space_, compile(root_, 0)}); }

 private:
  using Kind = Rule::Kind;

  Rule* add(Rule rule) {
    constexpr size_t kMostRules = 100'000;
    require(rules_.size() < kMostRules, "it has more than the limit of ", kMostRules, " parts");
    return &rules_.emplace_back(std::move(rule));
  }
  Rule* literal(std::string text) { return add({Kind::Literal, std::move(text)}); }
  Rule* sequence(std::vector<const Rule*> parts) { return add({Kind::Sequence, {}, std::move(parts)}); }
  // Null stands for a part that nothing fits.
  Rule* choice(std::vector<const Rule*> parts) {
    std::erase(parts, nullptr);
    return add({Kind::Choice, {}, std::move(parts)});
  }
  Rule* repeat(const Rule* part, int64_t least, int64_t most) { return add({Kind::Repeat, {}, {part}, least, most}); }

  const Rule* compile(const Json& schema, int depth) {
    require(depth < 100, "it is nested more than 100 deep");
    require(schema.is_object() || schema == true, "each schema in it must be an object, or true");
    if (schema.is_boolean() || schema.empty()) return anything();
    for (const std::string_view keyword : kUnsupportedKeywords) {
      if (schema.contains(keyword)) fail(ErrorCode::Unsupported, "the keyword ", keyword, " is not supported");
    }
    if (flag_of(schema, "uniqueItems", false)) fail(ErrorCode::Unsupported, "the keyword uniqueItems is not supported");
    if (schema.contains("const")) return literal(schema["const"].dump());
    std::vector<const Rule*> options;
    for (const Json& value : items_of(schema, "enum")) options.push_back(literal(value.dump()));
    if (schema.contains("$ref")) return referred(schema, depth);
    for (const char* keyword : {"anyOf", "oneOf", "allOf"}) {
      if (keyword[1] == 'l' && items_of(schema, keyword).size() > 1)
        fail(ErrorCode::Unsupported, "allOf with several schemas is not supported");
      for (const Json& each : items_of(schema, keyword))
        options.push_back(compile(merged(schema, keyword, each), depth + 1));
    }
    if (options.empty() && !schema.contains("enum")) {
      for (const std::string& type : types_of(schema)) options.push_back(of_type(type, schema, depth));
    }
    require(!options.empty(), "nothing fits a part of it");
    return choice(std::move(options));
  }

  static bool is_annotation(std::string_view keyword) {
    static constexpr auto kAnnotations =
        std::to_array<std::string_view>({"title", "description", "default", "examples", "deprecated", "discriminator",
                                         "definitions", "$defs", "$schema", "$id", "$comment"});
    return std::ranges::count(kAnnotations, keyword) > 0;
  }

  // What stands beside a keyword holds for each of its schemas too.
  static Json merged(const Json& schema, std::string_view keyword, const Json& inner) {
    Json both = inner.is_object() ? inner : Json::object();
    for (const auto& [name, value] : schema.items()) {
      if (name == keyword || is_annotation(name)) continue;
      if (both.contains(name) && both[name] != value)
        fail(ErrorCode::Unsupported, name, " both in and beside ", keyword, " is not supported");
      both[name] = value;
    }
    return both;
  }

  // Not by `at(pointer)`, which is deprecated inside Apple's libc++.
  const Json& part_at(Json::json_pointer pointer) const {
    std::vector<std::string> keys;
    for (; !pointer.empty(); pointer.pop_back()) keys.push_back(pointer.back());
    const Json* part = &root_;
    for (auto key = keys.rbegin(); key != keys.rend(); ++key)
      part = part->is_array() ? &part->at(std::stoul(*key)) : &part->at(*key);
    return *part;
  }

  const Rule* referred(const Json& schema, int depth) {
    const std::string reference = text_of(schema, "$ref");
    const Json* target = nullptr;
    try {
      if (reference.starts_with('#')) target = &part_at(Json::json_pointer(reference.substr(1)));
    } catch (const std::exception&) {
      target = nullptr;
    }
    require(target != nullptr, "the reference ", reference, " is to no part of it");
    if (!merged(schema, "$ref", {}).empty()) return compile(merged(schema, "$ref", *target), depth + 1);
    const auto [known, is_new] = references_.try_emplace(target);
    if (!is_new) return known->second;
    Rule* rule = known->second = sequence({});
    rule->parts = {compile(*target, depth + 1)};
    return rule;
  }

  const Rule* anything() {
    if (anything_ != nullptr) return anything_;
    anything_ = choice({});
    for (const std::string_view type : kTypes) anything_->parts.push_back(of_type(type, Json::object(), 0));
    return anything_;
  }

  static std::vector<std::string> types_of(const Json& schema) {
    if (member(schema, "type").is_string()) return {text_of(schema, "type")};
    std::vector<std::string> types;
    for (const Json& type : items_of(schema, "type")) types.push_back(type.is_string() ? type.get<std::string>() : "");
    if (schema.contains("type")) return types;
    if (schema.contains("properties") || schema.contains("required")) return {"object"};
    if (schema.contains("items") || schema.contains("prefixItems")) return {"array"};
    return {kTypes.begin(), kTypes.end()};
  }

  const Rule* of_type(std::string_view type, const Json& schema, int depth) {
    if (type == "null") return literal("null");
    if (type == "boolean") return choice({literal("true"), literal("false")});
    if (type == "number" || type == "integer") return number(schema, type == "integer");
    if (type == "string") return string(schema);
    if (type == "array") return array(schema, depth + 1);
    require(type == "object", "there is no type \"", type, "\"");
    return sequence({literal("{"), space_, members(schema, depth + 1), space_, literal("}")});
  }

  const Rule* number(const Json& schema, bool is_integer) {
    Rule rule{.kind = Kind::Number, .is_integer = is_integer};
    const auto bound = [&](const char* keyword, double otherwise) {
      require(!schema.contains(keyword) || schema[keyword].is_number(), keyword, " must be a number");
      return schema.contains(keyword) ? schema[keyword].get<double>() : otherwise;
    };
    rule.lowest = std::max(bound("minimum", -HUGE_VAL), std::nextafter(bound("exclusiveMinimum", -HUGE_VAL), HUGE_VAL));
    rule.highest = std::min(bound("maximum", HUGE_VAL), std::nextafter(bound("exclusiveMaximum", HUGE_VAL), -HUGE_VAL));
    if (is_integer) rule.lowest = std::ceil(rule.lowest);
    if (is_integer) rule.highest = std::floor(rule.highest);
    require(rule.lowest <= rule.highest, "no number lies between a minimum and its maximum");
    return add(std::move(rule));
  }

  const Rule* string(const Json& schema) {
    Rule rule{Kind::String, {}, {}, count_of(schema, "minLength", 0), count_of(schema, "maxLength", INT64_MAX)};
    require(rule.least <= rule.most, "a minLength is above its maxLength");
    const std::string pattern = text_of(schema, "pattern", pattern_of_format(text_of(schema, "format")));
    if (!pattern.empty()) rule.pattern.emplace(joined("^(?:", pattern, ")$"), ErrorCode::InvalidArgument, false);
    return add(std::move(rule));
  }

  // From `least` to `most` items, none of which is the first if `follows`.
  const Rule* listed(const Rule* item, int64_t least, int64_t most, bool follows) {
    if (most == 0) return sequence({});
    if (follows) return repeat(sequence({comma_, item}), least, most);
    return choice({least == 0 ? sequence({}) : nullptr,
                   sequence({item, listed(item, std::max<int64_t>(least - 1, 0), most - 1, true)})});
  }

  const Rule* array(const Json& schema, int depth) {
    const bool is_old_tuple = member(schema, "items").is_array();
    const std::span<const Json> first = items_of(schema, is_old_tuple ? "items" : "prefixItems");
    const Json& rest = member(schema, is_old_tuple ? "additionalItems" : "items");
    const int64_t least = count_of(schema, "minItems", 0);
    int64_t most = count_of(schema, "maxItems", INT64_MAX);
    if (rest == false || (rest.is_null() && !first.empty() && least <= std::ssize(first)))
      most = std::min<int64_t>(most, std::ssize(first));
    require(least <= most, "no list has as many items as minItems asks for");
    const int64_t fixed = std::min<int64_t>(most, std::ssize(first));
    std::vector<const Rule*> parts = {literal("["), space_};
    for (int64_t i = 0; i < fixed; ++i)
      parts.push_back(sequence({i > 0 ? comma_ : sequence({}), compile(first[i], depth)}));
    if (most > fixed)
      parts.push_back(listed(rest.is_null() ? anything() : compile(rest, depth), std::max<int64_t>(least - fixed, 0),
                             most - fixed, fixed > 0));
    parts.insert(parts.end(), {space_, literal("]")});
    return sequence(std::move(parts));
  }

  const Rule* property(const Rule* name, const Json& schema, int depth) {
    return sequence({name, literal(":"), space_, schema.is_null() ? anything() : compile(schema, depth)});
  }

  // An object that names its properties gets no others.
  const Rule* members(const Json& schema, int depth) {
    const Json& others = member(schema, "additionalProperties");
    const std::span<const Json> required = items_of(schema, "required");
    Json properties = member(schema, "properties").is_object() ? schema["properties"] : Json::object();
    for (const Json& name : required) {
      require(name.is_string(), "required must list names");
      if (!properties.contains(name)) properties[name.get<std::string>()] = others;
    }
    if (properties.empty())
      return others == false ? sequence({})
                             : listed(property(string(Json::object()), others, depth), 0, INT64_MAX, false);
    // What may come from some property on, as the first one and as a later one.
    const Rule* first = sequence({});
    const Rule* later = first;
    for (auto each = properties.crbegin(); each != properties.crend(); ++each) {
      const bool is_required = std::ranges::count(required, Json(each.key())) > 0;
      if (*each == false && !is_required) continue;
      const Rule* from_here = sequence({property(literal(Json(each.key()).dump()), *each, depth), later});
      first = choice({from_here, is_required ? nullptr : first});
      later = choice({sequence({comma_, from_here}), is_required ? nullptr : later});
    }
    return first;
  }

  const Json& root_;
  std::deque<Rule>& rules_;
  const Rule* space_;
  const Rule* comma_;
  Rule* anything_ = nullptr;
  std::map<const Json*, Rule*> references_;
};

}  // namespace

Grammar::Grammar(std::string_view schema) {
  constexpr size_t kLongest = 1 << 18;
  require(schema.size() <= kLongest, "the JSON schema is longer than the limit of ", kLongest >> 10, " KiB");
  const Json parsed = parse_json(schema, "the JSON schema", ErrorCode::InvalidArgument);
  try {
    root_ = SchemaCompiler(parsed, rules_).whole();
  } catch (const Error& error) {
    fail(error.code() == ErrorCode::Unsupported ? error.code() : ErrorCode::InvalidArgument,
         "the JSON schema: ", error.cause());
  }
}

}  // namespace penlight::tasks
