#pragma once

/// The benchmarks that need a device. Each prints a table, and throws if a result is wrong. With `small`, the
/// sizes are only enough to check the results.
namespace bench {

void run_empty_kernels(bool small);
void run_replay(bool small);
void run_matched_filter(bool small);
void run_spectrometer(bool small);
void run_allocators(bool small);
void run_bandwidth(bool small);

}  // namespace bench
