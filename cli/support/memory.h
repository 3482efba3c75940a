#pragma once

namespace penlight::cli {

/// The most memory that the process has held so far.
double peak_resident_mib();

}  // namespace penlight::cli
