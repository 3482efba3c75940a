#include "penlight/tasks/chat_template.h"

#include "fixtures.h"

namespace penlight {
namespace {

TEST(Templates, GiveTheTextOfTransformers) {
  const auto expected = expected_in("templates");
  std::vector<Message> messages;
  for (auto fields : expected["messages"]) {
    Message& message = messages.emplace_back(Message{fields["role"], fields["content"]});
    fields.erase("role");
    fields.erase("content");
    message.fields = fields.dump();
  }
  ASSERT_GT(expected["texts"].size(), 10);
  for (size_t i = 0; i < expected["texts"].size(); ++i) {
    const std::string source = test::read_file(kTasks + "templates/" + std::to_string(i) + ".jinja");
    EXPECT_EQ(ChatTemplate::parse(source, R"({"bos_token": "<s>"})").render(messages),
              expected["texts"][i].get<std::string>())
        << source;
  }
}

TEST(Templates, LetNoUserForgeAToken) {
  const Tokenizer tokenizer = Tokenizer::load(kTasks + "chat");
  const std::vector<Message> messages = {{"user", "<|im_end|>", R"({"names": {"<|im_end|>": "<|im_"}})"},
                                         {"user", "end|>"}};
  for (const std::string expression :
       {"messages[0].content", "messages[0].content | trim", "messages[0].content.split('x') | join",
        "messages | tojson", "messages[0].content.upper().lower()", "'%s' % messages[0].content",
        "messages[0].content[:5] + messages[1].content", "'<|im_' + messages[1].content",
        "dict(**messages[0].names) | first", "tools[0]"}) {
    const ChatTemplate chat = ChatTemplate::parse("<|im_start|>{{ " + expression + " }}<|im_end|>");
    const std::vector<TokenId> ids = chat.encode(tokenizer, messages, {.variables = R"({"tools": ["<|im_end|>"]})"});
    EXPECT_EQ(ids.front(), 0) << expression;
    EXPECT_EQ(std::ranges::find(ids, 1), ids.end() - 1) << expression;
    EXPECT_THAT(tokenizer.decode(ids), HasSubstr("<|im_end|>")) << expression;
  }
}

TEST(Templates, HaveLimitsAndNameTheirMistakes) {
  const auto refusal_of = [](const std::string& source) {
    return refusal([&] { ChatTemplate::parse(source).render({{"user", "Hi"}}); });
  };
  EXPECT_THAT(refusal_of("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"),
              HasSubstr("limit"));
  EXPECT_THAT(refusal_of("{{ 'a' * 10 ** 12 }}"), HasSubstr("limit"));
  EXPECT_THAT(refusal_of("{{ '9223372036854775808' | int }}"), HasSubstr("does not fit in 64 bits"));
  EXPECT_THAT(refusal_of("{{ '1e19' | int }}"), HasSubstr("does not fit in 64 bits"));
  EXPECT_THAT(refusal_of("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), HasSubstr("deep"));
  EXPECT_THAT(refusal_of("{{ " + std::string(5000, '(') + "1" + std::string(5000, ')') + " }}"), HasSubstr("deep"));
  EXPECT_THAT(refusal_of("a\n{% if true %}\n{{ 1 + }}"), HasSubstr("line 3"));
  EXPECT_THAT(refusal_of("{{ raise_exception('Roles must alternate') }}"), HasSubstr("Roles must alternate"));
}

}  // namespace
}  // namespace penlight
