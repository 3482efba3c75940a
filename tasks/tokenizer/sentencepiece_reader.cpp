#include <algorithm>
#include <bit>
#include <cmath>

#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/character_map.h"
#include "tokenizer/readers.h"
#include "tokenizer/spellings.h"

namespace penlight::tasks {
namespace {

// The fields of one Protocol Buffers message, in turn.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const uint64_t tag = varint();
    number = tag >> 3;
    bytes = {};
    value = 0;
    switch (tag & 7) {
      case 0: value = varint(); break;
      case 1: take(8); break;
      case 2: bytes = take(varint()); break;
      case 5: std::ranges::copy(take(4), reinterpret_cast<char*>(&value)); break;
      default: damaged();
    }
    return true;
  }

  uint64_t number = 0;
  uint64_t value = 0;
  std::string_view bytes;

 private:
  [[noreturn]] static void damaged() {
    fail(ErrorCode::InvalidModel, "the SentencePiece model is truncated or damaged");
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) damaged();
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  uint64_t varint() {
    uint64_t result = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1)[0]);
      result |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return result;
    }
    damaged();
  }

  std::string_view rest_;
};

struct Piece {
  enum class Type : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };

  explicit Piece(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.number == 1) text = field.bytes;
      if (field.number == 2) score = std::bit_cast<float>(static_cast<uint32_t>(field.value));
      if (field.number == 3) type = static_cast<Type>(field.value);
    }
    require_valid(valid_length(text) == text.size() && std::isfinite(score),
                  "a piece of the SentencePiece model is damaged");
  }

  std::string_view text;
  float score = 0;
  Type type = Type::Normal;
};

struct ModelSettings {
  enum class Algorithm : uint8_t { Unigram = 1, Bpe };

  void read_trainer(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.number == 3) algorithm = static_cast<Algorithm>(field.value);
      if (field.number == 24) ends_with_space = field.value != 0;
      if (field.number == 35) falls_back_to_bytes = field.value != 0;
      if (field.number == 41) start_token = static_cast<TokenId>(field.value);
    }
  }

  void read_normalizer(std::string_view message) {
    for (Fields field(message); field.next();) {
      if (field.number == 2) character_map = field.bytes;
      if (field.number == 3) adds_space = field.value != 0;
      if (field.number == 4) removes_extra_spaces = field.value != 0;
      if (field.number == 5) escapes_spaces = field.value != 0;
    }
  }

  Algorithm algorithm = Algorithm::Unigram;
  bool ends_with_space = false;
  bool falls_back_to_bytes = false;
  TokenId start_token = 1;
  std::string_view character_map;
  bool adds_space = true;
  bool removes_extra_spaces = true;
  bool escapes_spaces = true;
};

// The pieces that a user defined are left as they are.
class SpaceNormalizer {
 public:
  SpaceNormalizer(const ModelSettings& settings, PrefixTree kept)
      : settings_(settings), map_(settings.character_map), kept_(std::move(kept)) {}

  std::string operator()(std::string_view text) const {
    const std::string_view space = settings_.escapes_spaces ? kMetaspace : " ";
    std::string result;
    bool is_after_space = settings_.removes_extra_spaces;
    for (size_t at = 0; at < text.size();) {
      std::string_view part = next_part(text, at);
      while (is_after_space && part.starts_with(' ')) part.remove_prefix(1);
      for (const char& byte : part) result += byte == ' ' ? space : std::string_view(&byte, 1);
      if (!part.empty()) is_after_space = settings_.removes_extra_spaces && part.ends_with(' ');
    }
    if (text.empty() || (result.empty() && settings_.removes_extra_spaces)) return {};
    if (settings_.adds_space && !settings_.ends_with_space) result.insert(0, space);
    while (settings_.removes_extra_spaces && result.ends_with(space)) result.resize(result.size() - space.size());
    return settings_.adds_space && settings_.ends_with_space ? result.append(space) : result;
  }

 private:
  std::string_view next_part(std::string_view text, size_t& at) const {
    size_t longest = 0;
    kept_.for_each_prefix(text.substr(at), [&](size_t length, int32_t /*value*/) { longest = length; });
    return longest > 0 ? text.substr(std::exchange(at, at + longest), longest) : map_.replace_at(text, at);
  }

  ModelSettings settings_;
  CharacterMap map_;
  PrefixTree kept_;
};

ModelPointer model_of(const std::vector<Piece>& pieces, const ModelSettings& settings) {
  Vocabulary vocabulary;
  TokenId unknown = kNoToken;
  std::vector<double> scores;
  for (const Piece& piece : pieces) {
    if (piece.type == Piece::Type::Unknown) unknown = vocabulary.size();
    vocabulary.add(piece.text, vocabulary.size());
    scores.push_back(piece.type == Piece::Type::Normal ? piece.score : NAN);
  }
  require_valid(unknown != kNoToken, "the SentencePiece model has no piece for what is unknown");
  if (settings.algorithm == ModelSettings::Algorithm::Unigram)
    return unigram(std::move(vocabulary), {unknown, settings.falls_back_to_bytes, true}, std::move(scores));
  if (settings.algorithm != ModelSettings::Algorithm::Bpe)
    fail(ErrorCode::Unsupported, "only SentencePiece's unigram and BPE models are supported");
  std::vector<double> best_first = scores;
  std::erase_if(best_first, [](double score) { return std::isnan(score); });
  std::ranges::sort(best_first, std::greater());
  std::vector<int32_t> ranks(scores.size());
  std::ranges::transform(scores, ranks.begin(), [&](double score) {
    return std::isnan(score)
               ? -1
               : static_cast<int32_t>(std::ranges::lower_bound(best_first, score, std::greater()) - best_first.begin());
  });
  return bpe_of_ranks(std::move(vocabulary), {unknown, true, settings.falls_back_to_bytes}, std::move(ranks));
}

}  // namespace

void read_sentencepiece(std::string_view contents, Pipeline& pipeline) {
  std::vector<Piece> pieces;
  ModelSettings settings;
  for (Fields field(contents); field.next();) {
    if (field.number == 1) pieces.emplace_back(field.bytes);
    if (field.number == 2) settings.read_trainer(field.bytes);
    if (field.number == 3) settings.read_normalizer(field.bytes);
    require_valid(pieces.size() < kMostTokens, "it has more than the limit of ", kMostTokens, " tokens");
  }
  pipeline.model = model_of(pieces, settings);
  PrefixTree kept;
  for (TokenId id = 0; id < std::ssize(pieces); ++id) {
    const Piece& piece = pieces[id];
    const bool is_special = piece.type == Piece::Type::Control || piece.type == Piece::Type::Unknown;
    if (piece.type == Piece::Type::UserDefined) kept.add(piece.text, id);
    if (is_special || piece.type == Piece::Type::UserDefined)
      pipeline.added.add({std::string(piece.text), id, is_special, !is_special}, piece.text);
    if (id == settings.start_token && piece.type == Piece::Type::Control) pipeline.usual_start = id;
  }
  pipeline.normalizers.emplace_back(SpaceNormalizer(settings, std::move(kept)));
  const Json spaces = {{"type", "Replace"}, {"pattern", {{"String", kMetaspace}}}, {"content", " "}};
  read_decoders(spaces, pipeline.decoders);
  pipeline.decoders.emplace_back(decode_byte_tokens);
  if (!settings.adds_space || settings.ends_with_space) return;
  read_decoders({{"type", "Fuse"}}, pipeline.decoders);
  const unsigned spaces_at_start = settings.removes_extra_spaces ? INT32_MAX : 1;
  read_decoders({{"type", "Strip"}, {"content", " "}, {"start", spaces_at_start}}, pipeline.decoders);
}

}  // namespace penlight::tasks
