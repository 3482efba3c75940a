#pragma once

#include <initializer_list>

#include "jinja/lexer.h"
#include "jinja/syntax.h"

namespace penlight::tasks::jinja {

/// The tokens, and the grammar of the expressions in them.
class ExpressionParser {
 protected:
  using Kind = Node::Kind;

  /// Counts one level of the parser's own recursion.
  class Deeper {
   public:
    explicit Deeper(ExpressionParser& parser);
    Deeper(const Deeper&) = delete;
    Deeper& operator=(const Deeper&) = delete;
    ~Deeper() { --parser_.depth_; }

   private:
    ExpressionParser& parser_;
  };

  explicit ExpressionParser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[std::min(next_++, tokens_.size() - 1)]; }
  /// Of a name or a symbol.
  bool sees(std::string_view text, size_t ahead = 0) const;
  bool skips(std::string_view text);
  void expect(std::string_view text);
  const Token& expect(Token::Kind kind, std::string_view what);
  [[noreturn]] void unexpected(std::string_view wanted) const;

  void add_child(Node& parent, Node child) const;
  template <class... Children>
  Node make(Kind kind, std::string text, Children... children) const {
    Node node{kind, std::move(text), {}, peek().line};
    (add_child(node, std::move(children)), ...);
    return node;
  }

  Node expression();
  /// Without the `if` that a loop has its own meaning for.
  Node disjunction();
  /// One expression, or several between commas.
  Node tuple(Node (ExpressionParser::*item)() = &ExpressionParser::expression);
  Node primary();
  Node filtered(Node value);
  // For `tuple`.
  static constexpr auto kWithoutCondition = &ExpressionParser::disjunction;
  static constexpr auto kTarget = &ExpressionParser::primary;

 private:
  Node binary(std::initializer_list<std::string_view> operators, Node (ExpressionParser::*operand)());
  Node conjunction();
  Node negation();
  Node comparison();
  Node sum();
  Node concatenation();
  Node product();
  Node power();
  Node filtered_unary();
  Node unary();
  Node collection(Kind kind, std::string_view closing);
  Node with_postfixes(Node value);
  Node subscript(Node value);
  Node test(Node value);
  void add_arguments(Node& call);

  std::vector<Token> tokens_;
  size_t next_ = 0;
  int depth_ = 0;
};

}  // namespace penlight::tasks::jinja
