#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "commands/commands.h"
#include "commands/loading.h"
#include "report/benchmark.h"
#include "support/failure.h"
#include "support/file.h"
#include "support/memory.h"

namespace penlight::cli {
namespace {

// Without --runs, calls are made for this long, within these counts.
constexpr double kDefaultMilliseconds = 2000;
constexpr size_t kMinDefaultRuns = 5;
constexpr size_t kMaxDefaultRuns = 10000;

constexpr size_t kMaxProfiledRuns = 20;

class Stopwatch {
 public:
  double milliseconds() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

double time_call(const Module& module, const Call& call) {
  const Stopwatch stopwatch;
  module.call(call.method, call.arguments);
  return stopwatch.milliseconds();
}

void time_calls(const Module& module, const Call& call, std::optional<size_t> runs, Benchmark& benchmark) {
  std::vector<double>& times = benchmark.call_ms;
  DeviceStatus before;
  const Stopwatch stopwatch;
  while (times.size() < runs.value_or(kMinDefaultRuns) ||
         (!runs && times.size() < kMaxDefaultRuns && stopwatch.milliseconds() < kDefaultMilliseconds)) {
    before = module.device_status();
    times.push_back(time_call(module, call));
  }
  DeviceStatus& last = benchmark.device = module.device_status();
  last.submits -= before.submits;
  last.waits -= before.waits;
  last.dispatches -= before.dispatches;
  last.barriers -= before.barriers;
  last.transferred_bytes -= before.transferred_bytes;
  last.allocations -= before.allocations;
  last.cpu_fallback_nodes -= before.cpu_fallback_nodes;
}

}  // namespace

void bench(const Request& request) {
  Benchmark benchmark;
  const Stopwatch loading;
  const Module module = load_model(request);
  benchmark.load_ms = loading.milliseconds();

  const Call call = load_calls(request, 1).front();
  benchmark.method = call.method;
  benchmark.threads = module.threads();
  concerning(request.model, [&] {
    benchmark.first_call_ms = time_call(module, call);
    time_calls(module, call, request.runs, benchmark);
    benchmark.peak_rss_mb = peak_resident_mib();
    benchmark.statistics = module.statistics();
    const size_t profiled = request.profile ? std::min(benchmark.call_ms.size(), kMaxProfiledRuns) : 0;
    for (size_t i = 0; i < profiled; ++i) benchmark.profiles.push_back(module.profile(call.method, call.arguments));
  });
  print(request.json ? benchmark_json(benchmark) : benchmark_text(benchmark));
}

}  // namespace penlight::cli
