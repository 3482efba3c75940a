#include "interrupt.h"

#include <atomic>
#include <csignal>
#include <thread>

namespace penlight::python {
namespace {

std::atomic<penlight_cancellation*> current_call = nullptr;
std::atomic<int> handlers_running = 0;
struct sigaction previous;

void on_interrupt(int signal) {
  ++handlers_running;
  // Python's handler goes first, so that KeyboardInterrupt is pending by the time the call ends.
  previous.sa_handler(signal);
  if (penlight_cancellation* const cancellation = current_call) penlight_cancel(cancellation);
  --handlers_running;
}

}  // namespace

CancelOnInterrupt::CancelOnInterrupt(penlight_cancellation* cancellation) {
  struct sigaction action {};
  if (cancellation == nullptr || sigaction(SIGINT, nullptr, &action) != 0) return;
  // Native code may have taken the signal from Python, and then it keeps it.
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
  if (action.sa_handler == on_interrupt) return;
  previous = action;
  current_call = cancellation;
  action.sa_handler = on_interrupt;
  is_installed_ = sigaction(SIGINT, &action, nullptr) == 0;
}

CancelOnInterrupt::~CancelOnInterrupt() {
  if (!is_installed_) return;
  sigaction(SIGINT, &previous, nullptr);
  current_call = nullptr;
  // The handler can run on any thread, and the cancellation must outlive it.
  while (handlers_running > 0) std::this_thread::yield();
}

}  // namespace penlight::python
