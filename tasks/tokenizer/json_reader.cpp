#include "support/failure.h"
#include "tokenizer/readers.h"

namespace penlight::tasks {
namespace {

// The strings and numbers of "vocab" or of "merges", in the file's order.
struct Table {
  std::string_view text_at(size_t index) const {
    const size_t first = index == 0 ? 0 : ends[index - 1];
    return std::string_view(text).substr(first, ends[index] - first);
  }

  void add(std::string_view more) {
    text += more;
    ends.push_back(static_cast<uint32_t>(text.size()));
  }

  std::string text;
  std::vector<uint32_t> ends;
  std::vector<double> numbers;
  bool has_lists = false;
};

class ModelTables final : public TableSink {
 public:
  bool takes(std::string_view outer, std::string_view inner) override {
    current_ = inner == "vocab" ? &vocabulary : &merges;
    return outer == "model" && (inner == "vocab" || inner == "merges");
  }

  // A merge is a list of two tokens, or one string with a space between them.
  void text(std::string_view text, int depth) override {
    current_->has_lists |= depth > 1;
    if (current_ == &vocabulary || depth > 1) return current_->add(text);
    if (text.starts_with("#version")) return;
    const size_t space = text.find(' ');
    require_valid(space != std::string_view::npos, "a merge is not two tokens");
    merges.add(text.substr(0, space));
    merges.add(text.substr(space + 1));
  }

  void number(double number) override { current_->numbers.push_back(number); }

  Table vocabulary;
  Table merges;

 private:
  Table* current_ = nullptr;
};

// Older files do not say.
std::string type_of_model(const Json& description, const ModelTables& tables) {
  return text_of(description, "type",
                 tables.vocabulary.has_lists                                      ? "Unigram"
                 : description.contains("max_input_chars_per_word")               ? "WordPiece"
                 : tables.merges.ends.empty() && !description.contains("dropout") ? "WordLevel"
                                                                                  : "BPE");
}

ModelPointer read_model(const Json& description, ModelTables& tables) {
  const std::string type = type_of_model(description, tables);
  Table& table = tables.vocabulary;
  require_valid(!table.ends.empty() && table.ends.size() == table.numbers.size(),
                "its model's vocabulary is missing or damaged");
  Vocabulary vocabulary;
  for (size_t i = 0; i < table.ends.size(); ++i)
    vocabulary.add(table.text_at(i), checked_id(type == "Unigram" ? static_cast<double>(i) : table.numbers[i]));
  const bool falls_back = flag_of(description, "byte_fallback", false);
  if (type == "Unigram") {
    const int64_t unknown = count_of(description, "unk_id", kNoToken);
    require_valid(unknown < vocabulary.size(), "its unk_id is not in its vocabulary");
    return unigram(std::move(vocabulary), {static_cast<TokenId>(unknown), falls_back}, std::move(table.numbers));
  }
  const TokenId unknown =
      member(description, "unk_token").is_null() ? kNoToken : vocabulary.find(text_of(description, "unk_token"));
  if (type == "WordLevel") return word_level(std::move(vocabulary), unknown);
  const std::string prefix = text_of(description, "continuing_subword_prefix", type == "WordPiece" ? "##" : "");
  const std::string suffix = text_of(description, "end_of_word_suffix");
  require_valid(prefix.size() + suffix.size() <= 64, "its model's prefix or suffix is far too long");
  if (type == "WordPiece")
    return word_piece(std::move(vocabulary), unknown, prefix, count_of(description, "max_input_chars_per_word", 100));
  if (type != "BPE") fail(ErrorCode::Unsupported, "the tokenizer model \"", type, "\" is not supported");
  std::vector<std::string_view> merges(tables.merges.ends.size());
  require_valid(merges.size() % 2 == 0, "a merge is not two tokens");
  for (size_t i = 0; i < merges.size(); ++i) merges[i] = tables.merges.text_at(i);
  return bpe_of_merges(std::move(vocabulary),
                       {.unknown = unknown,
                        .fuses_unknown = flag_of(description, "fuse_unk", false),
                        .falls_back_to_bytes = falls_back,
                        .keeps_whole_words = flag_of(description, "ignore_merges", false),
                        .inner_prefix = prefix,
                        .last_suffix = suffix},
                       merges);
}

TokenId id_in(const Json& number) { return checked_id(number.is_number() ? number.get<double>() : -1); }

void read_post_processor(const Json& description, Pipeline& pipeline) {
  const std::string type = text_of(description, "type");
  std::vector<TokenId> before;
  std::vector<TokenId> after;
  if (type == "Sequence") {
    for (const Json& each : items_of(description, "processors")) read_post_processor(each, pipeline);
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    require_valid(items_of(description, "cls").size() == 2 && items_of(description, "sep").size() == 2,
                  "its post-processor is damaged");
    before = {id_in(items_of(description, "cls")[1])};
    after = {id_in(items_of(description, "sep")[1])};
  } else if (type == "TemplateProcessing") {
    std::vector<TokenId>* side = &before;
    for (const Json& piece : items_of(description, "single")) {
      if (piece.contains("Sequence")) side = &after;
      const std::string name = text_of(member(piece, "SpecialToken"), "id");
      for (const Json& id : items_of(member(member(description, "special_tokens"), name.c_str()), "ids"))
        side->push_back(id_in(id));
      require_valid(side->size() <= kMostSteps, "its post-processor adds more than the limit of ", kMostSteps,
                    " tokens");
    }
  } else if (!description.is_null() && type != "ByteLevel") {
    fail(ErrorCode::Unsupported, "the post-processor \"", type, "\" is not supported");
  }
  pipeline.before.insert(pipeline.before.begin(), before.begin(), before.end());
  pipeline.after.insert(pipeline.after.end(), after.begin(), after.end());
}

Lengths read_lengths(const Json& truncation, const Json& padding) {
  Lengths lengths;
  lengths.most = count_of(truncation, "max_length", INT32_MAX);
  lengths.cuts_start = text_of(truncation, "direction") == "Left";
  lengths.least = count_of(member(padding, "strategy"), "Fixed", 0);
  lengths.multiple = count_of(padding, "pad_to_multiple_of", 0);
  lengths.pads_start = text_of(padding, "direction") == "Left";
  lengths.padding = checked_id(static_cast<double>(count_of(padding, "pad_id", 0)));
  require_valid(std::max(lengths.least, lengths.multiple) <= kMostTokens, "it pads to more than the limit of ",
                kMostTokens, " tokens");
  return lengths;
}

}  // namespace

void add_token(const Json& description, TokenId id, Pipeline& pipeline) {
  const bool is_special = flag_of(description, "special", false);
  const AddedToken token{text_of(description, "content"),
                         id,
                         is_special,
                         flag_of(description, "normalized", !is_special),
                         flag_of(description, "single_word", false),
                         flag_of(description, "lstrip", false),
                         flag_of(description, "rstrip", false)};
  pipeline.added.add(token, token.is_normalized ? pipeline.normalize(token.text) : "");
}

void read_tokenizer_json(std::string_view contents, Pipeline& pipeline) {
  ModelTables tables;
  const Json file = parse_json(contents, "it", ErrorCode::InvalidModel, &tables);
  if (!member(file, "model").is_object())
    throw Error(ErrorCode::InvalidModel, "it is JSON, but has no tokenizer's \"model\"", {},
                "give the model's tokenizer.json, or its folder");
  pipeline.model = read_model(member(file, "model"), tables);
  read_normalizers(member(file, "normalizer"), pipeline.normalizers);
  read_pre_tokenizers(member(file, "pre_tokenizer"), pipeline.pre_tokenizers);
  read_post_processor(member(file, "post_processor"), pipeline);
  read_decoders(member(file, "decoder"), pipeline.decoders);
  pipeline.lengths = read_lengths(member(file, "truncation"), member(file, "padding"));
  for (const Json& token : items_of(file, "added_tokens")) {
    const TokenId known = pipeline.model->vocabulary.find(text_of(token, "content"));
    add_token(token, known != kNoToken ? known : id_in(member(token, "id")), pipeline);
  }
}

}  // namespace penlight::tasks
