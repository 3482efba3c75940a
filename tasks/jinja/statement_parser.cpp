#include <algorithm>

#include "jinja/expression_parser.h"
#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

class StatementParser : ExpressionParser {
 public:
  explicit StatementParser(std::string_view source) : ExpressionParser(tokens_of(source)) {}

  Node whole() { return block({}); }

 private:
  void end_tag() { expect(Token::Kind::Close, "the end of the tag"); }

  // Up to a statement that starts with one of `endings`, whose name comes next. Without any, up to the end.
  Node block(std::initializer_list<std::string_view> endings) {
    const Deeper deeper(*this);
    Node statements = make(Kind::Block, {});
    while (peek().kind != Token::Kind::End) {
      const Token& token = take();
      if (token.kind == Token::Kind::Text) {
        add_child(statements, make(Kind::Text, token.text));
        continue;
      }
      const bool is_output = token.kind == Token::Kind::OpenOutput;
      if (!is_output && std::ranges::any_of(endings, [&](std::string_view name) { return sees(name); }))
        return statements;
      Node next = is_output ? make(Kind::Output, {}, tuple()) : statement();
      next.line = token.line;
      add_child(statements, std::move(next));
      end_tag();
    }
    if (endings.size() > 0) unexpected(*endings.begin());
    return statements;
  }

  Node body(std::string_view ending) {
    end_tag();
    Node statements = block({ending});
    take();
    return statements;
  }

  // It stops before the end of its last tag.
  Node statement() {
    const Token& keyword = expect(Token::Kind::Name, "a statement");
    const std::string& name = keyword.text;
    if (name == "if") return condition();
    if (name == "for") return loop();
    if (name == "set") return assignment();
    if (name == "macro") return macro();
    if (name == "break" || name == "continue") return make(name == "break" ? Kind::Break : Kind::Continue, {});
    if (name == "generation") return make(Kind::Output, {}, make(Kind::Capture, {}, body("endgeneration")));
    if (name != "filter") fail_at(keyword.line, joined("the statement ", name, " is out of place, or not supported"));
    Node first = make(Kind::Filter, expect(Token::Kind::Name, "a filter").text, Node());
    return make(Kind::Output, {}, captured(filtered(std::move(first)), "endfilter"));
  }

  // Puts the block's text where the filters have a gap for their value.
  Node captured(Node filters, std::string_view ending) {
    Node text = make(Kind::Capture, {}, body(ending));
    Node* gap = &filters;
    for (; gap->kind == Kind::Filter; gap = gap->children.data()) gap->height += text.height;
    *gap = std::move(text);
    return filters;
  }

  Node condition() {
    Node branches = make(Kind::If, {});
    do {
      add_child(branches, tuple());
      end_tag();
      add_child(branches, block({"endif", "elif", "else"}));
    } while (skips("elif"));
    if (take().text == "else") {
      add_child(branches, make(Kind::Name, "true"));
      add_child(branches, body("endif"));
    }
    return branches;
  }

  Node loop() {
    Node result = make(Kind::For, {}, tuple(kTarget));
    expect("in");
    add_child(result, tuple(kWithoutCondition));
    add_child(result, skips("if") ? expression() : Node());
    end_tag();
    add_child(result, block({"endfor", "else"}));
    add_child(result, take().text == "else" ? body("endfor") : make(Kind::Block, {}));
    return result;
  }

  Node assignment() {
    Node target = tuple(kTarget);
    if (skips(".")) target = make(Kind::Attribute, expect(Token::Kind::Name, "a name").text, std::move(target));
    return make(Kind::Set, {}, std::move(target), skips("=") ? tuple() : captured(filtered({}), "endset"));
  }

  Node macro() {
    std::string name = expect(Token::Kind::Name, "a name").text;
    std::vector<Node> parameters;
    expect("(");
    while (!skips(")")) {
      std::string parameter = expect(Token::Kind::Name, "a parameter").text;
      parameters.push_back(make(Kind::Keyword, std::move(parameter), skips("=") ? expression() : Node()));
      if (!sees(")")) expect(",");
    }
    Node result = make(Kind::Macro, std::move(name), body("endmacro"));
    for (Node& parameter : parameters) add_child(result, std::move(parameter));
    return result;
  }
};

}  // namespace

Node parse_template(std::string_view source) {
  constexpr size_t kLongest = 1 << 20;
  require_valid(source.size() <= kLongest, "the chat template is longer than the limit of 1 MiB");
  require_valid(valid_length(source) == source.size(), "the chat template is not UTF-8 at byte ", valid_length(source));
  return StatementParser(source).whole();
}

}  // namespace penlight::tasks::jinja
