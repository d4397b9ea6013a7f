#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/core/resource.hpp>
#include <sluice/jit/cache_options.hpp>

#include "inputs.hpp"

namespace matched_filter {

/// Prints results to standard output as they come, as a table or as CSV; errors and progress go to standard
/// error. Throws if the output cannot be written. One thread at a time.
class Report {
 public:
  /// Prints the heading. `inputs` must outlive the report.
  Report(const Inputs& inputs, bool csv);

  void add(const SignalSource& signal, std::span<const Match> matches);
  void add_failure(const SignalSource& signal, std::string_view why);
  /// Prints the summary: after a table, or to standard error beside CSV.
  void finish(const std::vector<sluice::PoolStats>& pools, const sluice::KernelCacheStats& kernels) const;

  [[nodiscard]] std::size_t failures() const noexcept { return failures_; }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::string columns(std::size_t template_index, const Match& match) const;
  void advance();

  const Inputs& inputs_;
  bool csv_;
  std::size_t signal_width_ = 0;
  std::size_t template_width_ = 0;
  std::size_t done_ = 0;
  std::size_t failures_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_progress_ = start_;
};

}  // namespace matched_filter
