#include "core/cancellation.h"

#include <utility>

#include "core/error.h"

namespace penlight::impl {
namespace {

thread_local const std::atomic<bool>* watched = nullptr;

}  // namespace

CancellationScope::CancellationScope(const std::atomic<bool>* flag) : previous_(std::exchange(watched, flag)) {}

CancellationScope::~CancellationScope() { watched = previous_; }

void check_cancellation() {
  if (watched != nullptr && *watched) fail(ErrorCode::Cancelled, "the call was cancelled");
}

}  // namespace penlight::impl
