#include "jinja/interpreter.h"

#include <algorithm>
#include <array>
#include <map>

#include "jinja/builtins.h"

namespace penlight::tasks::jinja {
namespace {

// A loop's step, a macro's call or a captured block has its own. A macro sees those of the template's top level.
struct Scope {
  const Scope* outer = nullptr;
  std::map<std::string_view, Value> names = {};
};

class Interpreter {
 public:
  Interpreter(Heap& heap, const Dict& variables) : heap_(heap) {
    for (const auto& [name, value] : variables.entries) top_.names[name.to_text().bytes()] = value;
  }

  MarkedText run(const Node& root) {
    try {
      MarkedText text;
      execute(root, top_, text);
      return text;
    } catch (const Error& error) {
      throw Error(error.code(), error.cause(), joined("at line ", line_, " of the chat template"));
    }
  }

 private:
  using Kind = Node::Kind;
  enum class Flow : uint8_t { On, Break, Continue };

  // An error ends the whole rendering, so the count need not be put right after one.
  template <class Work>
  auto deeper(const Work& work) {
    heap_.spend(1);
    require_shallow(++depth_ / 2);
    auto result = work();
    --depth_;
    return result;
  }

  Flow execute(const Node& block, Scope& scope, MarkedText& out) {
    for (const Node& statement : block.children) {
      line_ = statement.line;
      if (const Flow flow = deeper([&] { return execute_one(statement, scope, out); }); flow != Flow::On) return flow;
    }
    return Flow::On;
  }

  Flow execute_one(const Node& statement, Scope& scope, MarkedText& out) {
    const std::vector<Node>& parts = statement.children;
    switch (statement.kind) {
      case Kind::Text:
        heap_.spend(statement.text.size() / 16);
        out.append(statement.text);
        break;
      case Kind::Output: out.append(printed(heap_, evaluate(parts[0], scope))); break;
      case Kind::If:
        for (size_t i = 0; i < parts.size(); i += 2) {
          if (evaluate(parts[i], scope).is_true()) return execute(parts[i + 1], scope, out);
        }
        break;
      case Kind::For: return loop(parts, scope, out);
      case Kind::Set: assign(parts[0], evaluate(parts[1], scope), scope); break;
      case Kind::Macro: scope.names[statement.text] = &statement; break;
      default: return statement.kind == Kind::Break ? Flow::Break : Flow::Continue;
    }
    return Flow::On;
  }

  void assign(const Node& target, const Value& value, Scope& scope) {
    heap_.spend(2);
    if (target.kind == Kind::Name) {
      scope.names[target.text] = value;
    } else if (target.kind == Kind::Attribute) {
      Dict* object = evaluate(target.children[0], scope).dict();
      if (object == nullptr || !object->is_namespace) wrong("only a namespace's members can be set");
      heap_.set(*object, heap_.text(target.text), value);
    } else {
      const std::span<const Value> items = heap_.items_of(value);
      if (target.kind != Kind::Tuple || items.size() != target.children.size())
        wrong(items.size(), " values do not fit the names that they are assigned to");
      for (size_t i = 0; i < items.size(); ++i) assign(target.children[i], items[i], scope);
    }
  }

  Flow loop(const std::vector<Node>& parts, Scope& scope, MarkedText& out) {
    std::vector<Value> items;
    for (const Value& item : heap_.items_of(evaluate(parts[1], scope))) {
      Scope inner{&scope};
      if (parts[2].kind != Kind::Absent) assign(parts[0], item, inner);
      if (parts[2].kind == Kind::Absent || evaluate(parts[2], inner).is_true()) items.push_back(item);
    }
    // Jinja takes the `else` unless some turn came to the end of the body.
    bool has_ended_turn = false;
    Dict* state = heap_.dict(true);
    for (const char* name :
         {"index0", "index", "first", "last", "length", "revindex0", "revindex", "previtem", "nextitem"})
      state->entries.emplace_back(heap_.text(name), Value());
    for (int64_t i = 0, count = std::ssize(items); i < count; ++i) {
      const std::array<Value, 9> facts = {i,
                                          i + 1,
                                          i == 0,
                                          i + 1 == count,
                                          count,
                                          count - i - 1,
                                          count - i,
                                          i > 0 ? items[i - 1] : Value(),
                                          i + 1 < count ? items[i + 1] : Value()};
      for (size_t fact = 0; fact < facts.size(); ++fact) state->entries[fact].second = facts[fact];
      Scope inner{&scope, {{"loop", state}}};
      assign(parts[0], items[i], inner);
      const Flow flow = execute(parts[3], inner, out);
      has_ended_turn |= flow == Flow::On;
      if (flow == Flow::Break) break;
    }
    return has_ended_turn ? Flow::On : execute(parts[4], scope, out);
  }

  Value evaluate(const Node& node, const Scope& scope) {
    return deeper([&] { return evaluate_one(node, scope); });
  }

  Value evaluate_one(const Node& node, const Scope& scope) {
    const auto part = [&](size_t index) { return evaluate(node.children[index], scope); };
    switch (node.kind) {
      case Kind::String: return heap_.text(node.text);
      case Kind::Integer:
      case Kind::Float: return number(node);
      case Kind::Name: return look_up(node.text, scope);
      case Kind::List:
      case Kind::Tuple: return heap_.list(arguments_of(node, 0, scope).positional, node.kind == Kind::Tuple);
      case Kind::Dict: return dict(arguments_of(node, 0, scope).positional);
      case Kind::Attribute: return item_of(heap_, part(0), heap_.text(node.text), node.text, true);
      case Kind::Item: return item_of(heap_, part(0), part(1), node.children[1].text, false);
      case Kind::Slice: return slice_of(heap_, part(0), part(1), part(2), part(3));
      case Kind::Call: return call(node, scope);
      case Kind::Filter: return apply_filter(heap_, node.text, part(0), arguments_of(node, 1, scope));
      case Kind::Test: return passes_test(heap_, node.text, part(0), arguments_of(node, 1, scope));
      case Kind::Unary:
        return node.text == "not" ? Value(!part(0).is_true())
                                  : apply_operator(heap_, "*", int64_t{node.text == "-" ? -1 : 1}, part(0));
      case Kind::Binary: return binary(node, scope);
      case Kind::Comparison: return compare(node, scope);
      case Kind::Conditional: return part(part(0).is_true() ? 1 : 2);
      case Kind::Capture: return captured(node.children[0], {&scope});
      default: return {};
    }
  }

  Value number(const Node& node) {
    heap_.spend(node.text.size());
    if (node.kind == Kind::Float) return apply_filter(heap_, "float", heap_.text(node.text), {});
    return int_in(node.text, 10).value();
  }

  Value look_up(std::string_view name, const Scope& scope) {
    heap_.spend(name.size() / 16);
    if (name == "true" || name == "True" || name == "false" || name == "False") return name.size() == 4;
    if (name == "none" || name == "None") return None();
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->names.find(name); found != each->names.end()) return found->second;
    }
    const std::optional<Builtin> function = function_named(name);
    return function ? Value(*function) : Undefined{name};
  }

  Value dict(const std::vector<Value>& keys_and_values) {
    Dict* result = heap_.dict();
    for (size_t i = 0; i < keys_and_values.size(); i += 2)
      heap_.set(*result, keys_and_values[i], keys_and_values[i + 1]);
    return result;
  }

  Value binary(const Node& node, const Scope& scope) {
    Value left = evaluate(node.children[0], scope);
    if (node.text != "and" && node.text != "or")
      return apply_operator(heap_, node.text, left, evaluate(node.children[1], scope));
    return left.is_true() == (node.text == "or") ? left : evaluate(node.children[1], scope);
  }

  bool compare(const Node& chain, const Scope& scope) {
    Value left = evaluate(chain.children[0], scope);
    for (const Node& link : std::span(chain.children).subspan(1)) {
      const Value right = evaluate(link.children[0], scope);
      if (!apply_operator(heap_, link.text, std::exchange(left, right), right).is_true()) return false;
    }
    return true;
  }

  Value captured(const Node& block, Scope scope) {
    MarkedText text;
    execute(block, scope, text);
    return heap_.text(std::move(text));
  }

  Arguments arguments_of(const Node& node, size_t first, const Scope& scope) {
    Arguments arguments;
    for (const Node& each : std::span(node.children).subspan(first)) {
      if (each.kind == Kind::Keyword) {
        arguments.named.emplace_back(each.text, evaluate(each.children[0], scope));
      } else {
        arguments.positional.push_back(evaluate(each, scope));
      }
    }
    return arguments;
  }

  Value call(const Node& node, const Scope& scope) {
    const Node& callee = node.children[0];
    const Value object = evaluate(callee.kind == Kind::Attribute ? callee.children[0] : callee, scope);
    const Arguments arguments = arguments_of(node, 1, scope);
    if (callee.kind == Kind::Attribute) return call_method(heap_, object, callee.text, arguments);
    if (const auto* function = object.as<Builtin>()) return call_function(heap_, function->name, arguments);
    if (!object.is<const Node*>()) wrong(object.describe(), " can't be called");
    const std::vector<Node>& macro = (*object.as<const Node*>())->children;
    Scope inner{&top_};
    for (size_t i = 1; i < macro.size(); ++i) {
      heap_.spend(2 + arguments.named.size());
      const bool is_given =
          i <= arguments.positional.size() ||
          std::ranges::count(arguments.named, macro[i].text, &std::pair<std::string_view, Value>::first) > 0;
      inner.names[macro[i].text] =
          is_given ? arguments.get(i - 1, macro[i].text) : evaluate(macro[i].children[0], inner);
    }
    return captured(macro[0], std::move(inner));
  }

  Heap& heap_;
  Scope top_;
  int line_ = 0;
  int depth_ = 0;
};

}  // namespace

MarkedText render_template(const Node& root, Heap& heap, const Dict& variables) {
  return Interpreter(heap, variables).run(root);
}

}  // namespace penlight::tasks::jinja
