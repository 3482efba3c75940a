#include "core/allowance.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "core/cancellation.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/platform/process.h"

namespace penlight {
namespace {

struct Member {
  std::string_view name;
  int64_t Limits::*value;
  int64_t least;
  int64_t most;
};

constexpr int64_t kAny = std::numeric_limits<int64_t>::max();
constexpr auto kMembers = std::to_array<Member>({
    {"memory_bytes", &Limits::memory_bytes, 0, kAny},
    {"milliseconds", &Limits::milliseconds, 0, kAny},
    {"load_steps", &Limits::load_steps, 1, kAny},
    {"inflated_bytes", &Limits::inflated_bytes, 1, kAny},
    {"nesting", &Limits::nesting, 1, 100'000},
    {"call_depth", &Limits::call_depth, 1, kAny},
    {"rank", &Limits::rank, 0, impl::kMaxRank},
});

}  // namespace

void Limits::set(std::string_view name, int64_t value) {
  try {
    std::string names;
    for (const Member& member : kMembers) {
      names.append(names.empty() ? "" : ", ").append(member.name);
      if (member.name != name) continue;
      impl::require(value >= member.least, "the limit {} must be at least {}, got {}", name, member.least, value);
      impl::require(value <= member.most, "the limit {} can be at most {}, got {}", name, member.most, value);
      this->*member.value = value;
      return;
    }
    impl::fail(ErrorCode::InvalidArgument, "there is no limit {}; the limits are {}", name, names);
  } catch (const std::exception&) {
    throw impl::current_error();
  }
}

namespace impl {
namespace {

thread_local Allowance* current = nullptr;

constexpr Limits kDefaults;

[[noreturn]] void fail_to_address(uint64_t bytes) {
  fail(ErrorCode::OutOfMemory, "out of memory: cannot allocate {} bytes in a {}-bit process", bytes, 8 * sizeof(void*));
}

}  // namespace

Allowance::Scope::Scope(Allowance& allowance) : previous_(std::exchange(current, &allowance)) {}

Allowance::Scope::Scope() : previous_(std::exchange(current, nullptr)) {}

Allowance::Scope::~Scope() { current = previous_; }

Allowance::Allowance(const Limits& limits) : limits_(limits), most_(limits.memory_bytes) { raise_default(0); }

Allowance::Owner Allowance::make(const Limits& limits) {
  Limits checked;
  for (const Member& member : kMembers) checked.set(member.name, limits.*member.value);
  return Owner(new Allowance(checked));
}

// One changed byte can make a small file a valid model that asks for gigabytes, which no real one of its size does.
void Allowance::raise_default(uint64_t input_bytes) {
  if (limits_.memory_bytes != 0) return;
  static const uint64_t kMachine = machine_memory() / 4 * 3;
  const uint64_t wanted = std::min(kMachine, (uint64_t{768} << 20) + 1024 * (file_bytes_ + input_bytes));
  uint64_t most = most_.load(std::memory_order_relaxed);
  while (most < wanted && !most_.compare_exchange_weak(most, wanted, std::memory_order_relaxed)) continue;
}

void Allowance::allow_for_file(uint64_t bytes) {
  file_bytes_ += bytes;
  raise_default(0);
}

void Allowance::allow_for_input(uint64_t bytes) {
  if (current != nullptr) current->raise_default(bytes);
}

// Threads that ask at once may pass the limit together, each by what it asks for.
void Allowance::require_room(uint64_t bytes) const {
  const uint64_t most = most_.load(std::memory_order_relaxed);
  const uint64_t used = used_.load(std::memory_order_relaxed);
  if (bytes > kMaxBytes) fail_to_address(bytes);
  if (bytes <= most && used <= most - bytes) return;
  fail_at_limit(
      ErrorCode::OutOfMemory, "memory_bytes",
      fmt::format("out of memory: cannot allocate {} bytes, with {} in use and a limit of {}", bytes, used, most));
}

void Allowance::give_back(uint64_t bytes) {
  if (used_.fetch_sub(bytes + 1, std::memory_order_acq_rel) == bytes + 1) delete this;
}

Charge::Charge(uint64_t bytes) : allowance_(current), bytes_(bytes) {
  if (allowance_ == nullptr) return;
  allowance_->require_room(bytes);
  allowance_->used_.fetch_add(bytes + 1, std::memory_order_relaxed);
}

Charge::~Charge() {
  if (allowance_ != nullptr) allowance_->give_back(bytes_);
}

void Charge::resize(uint64_t bytes) {
  if (allowance_ != nullptr) {
    if (bytes > bytes_) allowance_->require_room(bytes - bytes_);
    allowance_->used_.fetch_add(bytes - bytes_, std::memory_order_relaxed);
  }
  bytes_ = bytes;
}

void require_room(uint64_t bytes) {
  if (bytes > kMaxBytes) fail_to_address(bytes);
  if (current != nullptr) current->require_room(bytes);
}

const Limits& limits() { return current != nullptr ? current->limits() : kDefaults; }

uint64_t memory_limit() {
  return current != nullptr ? std::min(current->most_.load(std::memory_order_relaxed), kMaxBytes) : kMaxBytes;
}

void fail_at_limit(ErrorCode code, std::string_view limit, std::string_view cause) {
  fail_with_hint(code, fmt::format("if the model is meant to do this, raise the limit {}", limit), "{}", cause);
}

void rethrow_if_shortage(const Error& error) {
  if (error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::Cancelled) throw;
}

void check_nesting(int64_t depth, std::string_view subject, ErrorCode code) {
  check_cancellation();
  const int64_t most = limits().nesting;
  if (depth > most) fail_at_limit(code, "nesting", fmt::format("{} nested more than {} deep", subject, most));
}

}  // namespace impl
}  // namespace penlight
