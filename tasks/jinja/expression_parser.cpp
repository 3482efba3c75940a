#include "jinja/expression_parser.h"

#include <algorithm>

#include "support/failure.h"

namespace penlight::tasks::jinja {

ExpressionParser::Deeper::Deeper(ExpressionParser& parser) : parser_(parser) {
  // Each level is a dozen calls.
  constexpr int kDeepestNesting = 60;
  if (parser.depth_ == kDeepestNesting)
    fail_at(parser.peek().line, joined("it is nested more than ", kDeepestNesting, " deep"));
  ++parser.depth_;
}

bool ExpressionParser::sees(std::string_view text, size_t ahead) const {
  return (peek(ahead).kind == Token::Kind::Name || peek(ahead).kind == Token::Kind::Symbol) && peek(ahead).text == text;
}

bool ExpressionParser::skips(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!skips(text)) unexpected(text);
}

const Token& ExpressionParser::expect(Token::Kind kind, std::string_view what) {
  if (peek().kind != kind) unexpected(what);
  return take();
}

void ExpressionParser::unexpected(std::string_view wanted) const {
  fail_at(peek().line,
          joined("expected ", wanted, ", but found ", peek().kind == Token::Kind::String ? "a string" : peek().text));
}

void ExpressionParser::add_child(Node& parent, Node child) const {
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > kDeepest) fail_at(peek().line, joined("it is nested more than ", kDeepest, " deep"));
  parent.children.push_back(std::move(child));
}

Node ExpressionParser::expression() {
  const Deeper deeper(*this);
  Node value = disjunction();
  while (skips("if")) {
    Node condition = disjunction();
    value = make(Kind::Conditional, {}, std::move(condition), std::move(value), skips("else") ? expression() : Node());
  }
  return value;
}

Node ExpressionParser::tuple(Node (ExpressionParser::*item)()) {
  Node first = (this->*item)();
  if (!sees(",")) return first;
  Node items = make(Kind::Tuple, {}, std::move(first));
  while (skips(",") && !sees(")") && !sees("in") && peek().kind != Token::Kind::Close)
    add_child(items, (this->*item)());
  return items;
}

Node ExpressionParser::binary(std::initializer_list<std::string_view> operators, Node (ExpressionParser::*operand)()) {
  Node left = (this->*operand)();
  while (std::ranges::any_of(operators, [&](std::string_view each) { return sees(each); })) {
    std::string name = take().text;
    left = make(Kind::Binary, std::move(name), std::move(left), (this->*operand)());
  }
  return left;
}

Node ExpressionParser::disjunction() { return binary({"or"}, &ExpressionParser::conjunction); }
Node ExpressionParser::conjunction() { return binary({"and"}, &ExpressionParser::negation); }
Node ExpressionParser::sum() { return binary({"+", "-"}, &ExpressionParser::concatenation); }
Node ExpressionParser::concatenation() { return binary({"~"}, &ExpressionParser::product); }
Node ExpressionParser::product() { return binary({"*", "/", "//", "%"}, &ExpressionParser::power); }
Node ExpressionParser::power() { return binary({"**"}, &ExpressionParser::filtered_unary); }

Node ExpressionParser::negation() {
  if (!skips("not")) return comparison();
  const Deeper deeper(*this);
  return make(Kind::Unary, "not", negation());
}

Node ExpressionParser::comparison() {
  Node chain = make(Kind::Comparison, {}, sum());
  while (sees("==") || sees("!=") || sees("<") || sees("<=") || sees(">") || sees(">=") || sees("in") ||
         (sees("not") && sees("in", 1))) {
    std::string name = take().text;
    if (name == "not") name += " " + take().text;
    add_child(chain, make(Kind::Binary, std::move(name), sum()));
  }
  return chain.children.size() == 1 ? std::move(chain.children[0]) : std::move(chain);
}

Node ExpressionParser::filtered_unary() {
  Node value = unary();
  while (sees("|") || sees("is")) value = skips("is") ? test(std::move(value)) : filtered(std::move(value));
  return value;
}

Node ExpressionParser::unary() {
  if (!sees("-") && !sees("+")) return with_postfixes(primary());
  const Deeper deeper(*this);
  std::string sign = take().text;
  return make(Kind::Unary, std::move(sign), unary());
}

Node ExpressionParser::primary() {
  if (skips("[")) return collection(Kind::List, "]");
  if (skips("{")) return collection(Kind::Dict, "}");
  if (skips("(")) {
    Node inner = sees(")") ? make(Kind::Tuple, {}) : tuple();
    expect(")");
    return inner;
  }
  if (peek().kind == Token::Kind::Integer) return make(Kind::Integer, take().text);
  if (peek().kind == Token::Kind::Float) return make(Kind::Float, take().text);
  if (peek().kind != Token::Kind::String) return make(Kind::Name, expect(Token::Kind::Name, "a value").text);
  Node text = make(Kind::String, {});
  while (peek().kind == Token::Kind::String) text.text += take().text;
  return text;
}

Node ExpressionParser::collection(Kind kind, std::string_view closing) {
  Node items = make(kind, {});
  while (!skips(closing)) {
    add_child(items, expression());
    if (kind == Kind::Dict) {
      expect(":");
      add_child(items, expression());
    }
    if (!sees(closing)) expect(",");
  }
  return items;
}

Node ExpressionParser::with_postfixes(Node value) {
  while (true) {
    if (skips(".")) {
      value = peek().kind == Token::Kind::Integer
                  ? make(Kind::Item, {}, std::move(value), primary())
                  : make(Kind::Attribute, expect(Token::Kind::Name, "a name").text, std::move(value));
    } else if (skips("[")) {
      value = subscript(std::move(value));
    } else if (sees("(")) {
      value = make(Kind::Call, {}, std::move(value));
      add_arguments(value);
    } else {
      return value;
    }
  }
}

Node ExpressionParser::subscript(Node value) {
  const auto bound = [&] { return sees(":") || sees("]") ? Node() : expression(); };
  Node result = make(Kind::Item, {}, std::move(value), bound());
  if (skips(":")) {
    result.kind = Kind::Slice;
    add_child(result, bound());
    add_child(result, skips(":") ? bound() : Node());
  }
  expect("]");
  return result;
}

Node ExpressionParser::filtered(Node value) {
  while (skips("|")) {
    value = make(Kind::Filter, expect(Token::Kind::Name, "a filter").text, std::move(value));
    if (sees("(")) add_arguments(value);
  }
  return value;
}

Node ExpressionParser::test(Node value) {
  const bool is_negated = skips("not");
  Node call = make(Kind::Test, expect(Token::Kind::Name, "a test").text, std::move(value));
  const bool is_value = peek().kind >= Token::Kind::Name && peek().kind <= Token::Kind::Float;
  if (sees("(")) {
    add_arguments(call);
  } else if ((is_value && !sees("else") && !sees("or") && !sees("and")) || sees("[") || sees("{")) {
    const Deeper deeper(*this);
    add_child(call, with_postfixes(primary()));
  }
  return is_negated ? make(Kind::Unary, "not", std::move(call)) : std::move(call);
}

void ExpressionParser::add_arguments(Node& call) {
  expect("(");
  while (!skips(")")) {
    if (peek().kind == Token::Kind::Name && sees("=", 1)) {
      std::string name = take().text;
      take();
      add_child(call, make(Kind::Keyword, std::move(name), expression()));
    } else {
      // dict(a, **b) becomes dict(a, b), in which a key that a user wrote keeps its marks.
      if (call.children[0].kind == Kind::Name && call.children[0].text == "dict") skips("**");
      add_child(call, expression());
    }
    if (!sees(")")) expect(",");
  }
}

}  // namespace penlight::tasks::jinja
