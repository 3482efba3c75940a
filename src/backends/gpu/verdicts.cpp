#include "backends/gpu/verdicts.h"

#include <cstring>

#include "backends/gpu/mixed_run.h"

namespace penlight::impl {
namespace {

struct SavedVerdict {
  uint64_t fingerprint;
  Verdict verdict;
};

bool is_from_trial(const Verdict& verdict) { return verdict.kind >= Verdict::Kind::Slower; }

}  // namespace

std::string_view Verdict::reason() const {
  switch (kind) {
    case Kind::TooSmall: return kTooSmall;
    case Kind::Untested: return "there was no memory to compare the GPU with the CPU";
    case Kind::Slower: return "the CPU is faster";
    case Kind::Wrong: return "the GPU's results are wrong";
    default: return "the GPU has yet to be compared with the CPU";
  }
}

std::string Verdict::explanation(std::string_view gpu) const {
  if (kind == Kind::Slower)
    return fmt::format("{}: it took {:.2f} ms, and {} took {:.2f} ms", reason(), cpu_milliseconds, gpu,
                       gpu_milliseconds);
  if (kind == Kind::Wrong)
    return fmt::format("{}: those of {} differ from the CPU's by {:.2g} of their size", reason(), gpu, error);
  return std::string(reason());
}

Verdicts::Verdicts(std::span<const std::byte> saved) {
  for (SavedVerdict each{}; saved.size() >= sizeof(each); saved = saved.subspan(sizeof(each))) {
    std::memcpy(&each, saved.data(), sizeof(each));
    verdicts_[each.fingerprint] = each.verdict;
  }
}

Verdict& Verdicts::of(uint64_t fingerprint) {
  constexpr size_t kMostVerdicts = 4096;
  if (verdicts_.size() >= kMostVerdicts && !verdicts_.contains(fingerprint)) {
    std::erase_if(verdicts_, [](const auto& entry) { return !is_from_trial(entry.second); });
    if (verdicts_.size() >= kMostVerdicts / 2) verdicts_.clear();
  }
  return verdicts_[fingerprint];
}

std::vector<std::byte> Verdicts::save() const {
  std::vector<std::byte> saved;
  for (const auto& [fingerprint, verdict] : verdicts_) {
    const SavedVerdict each{fingerprint, verdict};
    const std::span bytes = std::as_bytes(std::span(&each, 1));
    if (is_from_trial(verdict)) saved.insert(saved.end(), bytes.begin(), bytes.end());
  }
  return saved;
}

}  // namespace penlight::impl
