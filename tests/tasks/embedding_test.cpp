#include "fixtures.h"
#include "penlight/tasks/text_embedder.h"

namespace penlight {
namespace {

void expect_rows_start_with(const Tensor& vectors, const std::vector<std::vector<float>>& rows) {
  ASSERT_EQ(vectors.shape()[0], rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    const auto row = vectors.data<float>().subspan(i * vectors.shape()[1], rows[i].size());
    EXPECT_THAT(std::vector(row.begin(), row.end()), Pointwise(FloatNear(2e-5F), rows[i])) << i;
  }
}

TEST(Embeddings, AreThoseOfSentenceTransformers) {
  const auto expected = expected_in("embedding");
  const TextEmbedder embedder = TextEmbedder::load(kTasks + "embedding");
  expect_rows_start_with(embedder.embed(expected["texts"]), expected["vectors"]);
  expect_rows_start_with(embedder.embed(expected["texts"], {.prompt_name = "query"}), expected["queries"]);
  EXPECT_THAT(embedder.embed({}).shape(), ElementsAre(0, 8));
  EXPECT_THAT(refusal([&] { embedder.embed({"a"}, {.prompt_name = "passage"}); }),
              HasSubstr("no prompt named passage"));
}

TEST(Embeddings, ArePooledInEveryWay) {
  const auto expected = expected_in("embedding");
  ModelFiles files = files_in("embedding");
  const Module module = Module::load(kTasks + "embedding/model.pt2");
  const auto steps = nlohmann::json::parse(files["modules.json"]);
  files["modules.json"] = nlohmann::json::array({steps[0], steps[1]}).dump();
  for (const auto& [mode, vectors] : expected["poolings"].items()) {
    SCOPED_TRACE(mode);
    files["1_Pooling/config.json"] = nlohmann::json{{"pooling_mode", mode}, {"include_prompt", false}}.dump();
    expect_rows_start_with(TextEmbedder::from(module, files).embed(expected["texts"], {.prompt_name = "query"}),
                           vectors);
  }
}

TEST(Embeddings, NameWhatIsWrong) {
  EXPECT_THAT(refusal([] { TextEmbedder::load(kTasks + "chat"); }), HasSubstr("no text encoder"));
  EXPECT_THAT(refusal([] { TextEmbedder::load(kTasks + "embedding", {.tokenizer = kTasks + "chat"}); }),
              HasSubstr("another model's"));
}

}  // namespace
}  // namespace penlight
