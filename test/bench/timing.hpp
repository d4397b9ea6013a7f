#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class F>
double seconds_of(F&& function) {
  const auto start = Clock::now();
  function();
  return seconds_since(start);
}

inline double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  return samples.at(static_cast<std::size_t>(fraction * static_cast<double>(samples.size())));
}

inline double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }

}  // namespace bench
