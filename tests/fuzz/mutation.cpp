#include "fuzz/mutation.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "support/arrays.h"
#include "support/script_archive.h"

namespace penlight::fuzz {
namespace {

bool is_in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }
bool is_digit(unsigned char c) { return std::isdigit(c) != 0; }
bool is_in_line(unsigned char c) { return c != '\n'; }

// The runs of characters that `belongs` takes.
std::vector<std::string_view> runs_in(std::string_view text, bool (*belongs)(unsigned char)) {
  std::vector<std::string_view> runs;
  for (size_t start = 0, end = 0; start < text.size(); start = ++end) {
    while (end < text.size() && belongs(text[end])) ++end;
    if (end > start) runs.push_back(text.substr(start, end - start));
  }
  return runs;
}

bool is_text(std::string_view bytes) { return bytes.find('\0') == std::string::npos; }

// Those of all the seeds, so that one model gets another's operators and types.
std::vector<std::string> words_of(const Target& target) {
  std::set<std::string> words;
  for (const Input& seed : seeds_of(target)) {
    if (!seed.file.starts_with("PK")) continue;
    for (const auto& [name, content] : test::unzipped(seed.file)) {
      if (!is_text(content)) continue;
      for (const std::string_view word : runs_in(content, is_in_word)) words.emplace(word);
    }
  }
  words.emplace("None");
  return {words.begin(), words.end()};
}

class Mutator {
 public:
  Mutator(const Target& target, uint64_t seed, ByteMutator mutate_bytes)
      : target_(target), random_(seed), mutate_bytes_(mutate_bytes) {}

  void change(Input& input) {
    if (target_.name == "run" && one_in(3)) {
      input.variation = random_.between(0, 1 << 30);
      return;
    }
    change_file(input.file);
  }

 private:
  bool one_in(int64_t count) { return random_.between(1, count) == 1; }

  template <class Items>
  auto& any_of(Items& items) {
    return items[random_.between(0, std::ssize(items) - 1)];
  }

  int64_t edgy_number() {
    if (one_in(2)) return random_.between(-3, 20);
    const auto power = static_cast<uint64_t>(1) << random_.pick({7, 8, 12, 16, 20, 24, 30, 31, 32, 39, 40, 62, 63});
    const uint64_t near = power - random_.between(0, 1);
    return static_cast<int64_t>(one_in(4) ? -near : near);
  }

  void change_file(std::string& file) {
    if (target_.entries.empty() || !file.starts_with("PK")) return change_bytes(file);
    test::Entries entries;
    try {
      entries = test::unzipped(file);
    } catch (const Error&) {
      return change_bytes(file);
    }
    // Each entry by its size, so that little time goes to versions and the like.
    std::vector<std::string*> choices;
    for (auto& [name, content] : entries) {
      const bool is_minor = name.ends_with("debug_pkl") || name.find("data/") != std::string::npos;
      const size_t weight = is_minor ? 1 : 1 + content.size() / 64;
      if (target_.changes(name)) choices.insert(choices.end(), weight, &content);
    }
    if (choices.empty()) return change_bytes(file);
    std::string& content = *any_of(choices);
    content.starts_with("PK") ? change_nested(content) : change_bytes(content);
    file = test::zipped(entries);
  }

  // A `.pt2` holds archives of `torch.save`.
  void change_nested(std::string& archive) {
    try {
      test::Entries entries = test::unzipped(archive);
      change_bytes(entries["data.pkl"]);
      archive = test::zipped(entries);
    } catch (const Error&) {
      change_bytes(archive);
    }
  }

  void change_bytes(std::string& bytes) {
    if (bytes.size() > 8 && !one_in(4)) return is_text(bytes) || one_in(8) ? change_text(bytes) : change_field(bytes);
    const size_t size = bytes.size();
    // Offsets break when a binary file's length changes.
    bytes.resize(size + (size < 8 || one_in(3) ? 64 : 0));
    bytes.resize(mutate_bytes_(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  }

  void change_field(std::string& bytes) {
    const int64_t width = random_.pick({1, 1, 2, 4, 4, 8});
    const auto any_field = [&] {
      const int64_t offset = random_.between(0, std::ssize(bytes) - width);
      return bytes.data() + (bytes.starts_with('\x80') || one_in(4) ? offset : offset / width * width);
    };
    char* field = any_field();
    uint64_t value = 0;
    switch (random_.between(0, 2)) {
      case 0: value = edgy_number(); break;
      case 1: std::memcpy(&value, any_field(), width); break;
      default: std::memcpy(&value, field, width); value += random_.pick({-8, -4, -1, -1, 1, 1, 2, 4, 8});
    }
    std::memcpy(field, &value, width);
  }

  void change_text(std::string& text) {
    static const std::vector<std::string> kWords = words_of(target_);
    const int64_t how = random_.between(0, 7);
    const std::vector<std::string_view> runs = runs_in(text, how < 3 ? is_digit : how < 6 ? is_in_word : is_in_line);
    if (runs.empty()) return;
    const std::string_view old = any_of(runs);
    std::string fresh(any_of(runs));
    if (how < 3) fresh = std::to_string(edgy_number());
    if (how == 3) fresh = any_of(kWords);
    if (how == 6) fresh = one_in(2) ? "" : fresh.append("\n").append(old);
    if (!is_text(text)) fresh.resize(old.size(), ' ');
    text.replace(old.data() - text.data(), old.size(), fresh);
  }

  const Target& target_;
  impl::Random random_;
  ByteMutator mutate_bytes_;
};

}  // namespace

void mutate(Input& input, const Target& target, uint64_t seed, ByteMutator mutate_bytes) {
  Mutator(target, seed, mutate_bytes).change(input);
}

}  // namespace penlight::fuzz
