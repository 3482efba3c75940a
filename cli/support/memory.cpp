#include "support/memory.h"

#include <sys/resource.h>

#include <cstdlib>

#include "support/failure.h"
#include "support/file.h"

namespace penlight::cli {

double peak_resident_mib() {
#ifdef __linux__
  // Linux's getrusage also counts the process that started this one, such as a Python that has loaded PyTorch.
  constexpr std::string_view kField = "VmHWM:";
  const std::string status = concerning("/proc/self/status", [] { return read_file("/proc/self/status"); });
  const size_t at = status.find(kField);
  if (at != std::string::npos) return std::strtod(&status[at + kField.size()], nullptr) / 1024;
#endif
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  return static_cast<double>(usage.ru_maxrss) / (1024 * 1024);
#else
  return static_cast<double>(usage.ru_maxrss) / 1024;
#endif
}

}  // namespace penlight::cli
