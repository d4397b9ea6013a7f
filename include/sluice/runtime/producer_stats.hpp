#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace sluice {

/// The counters of everything that ran under one name, which is a producer's name or a ScopeOptions::name. It
/// is a plain value.
struct ProducerStats {
  std::string name{};
  std::uint64_t calls = 0;      ///< Skipped frames do not count. `acquire` and `produce` count as one call.
  std::uint64_t failures = 0;   ///< Calls that published nothing because of an error.
  std::uint64_t streams = 0;    ///< Calls that took a stream.
  std::uint64_t inherited = 0;  ///< Calls that took over an input's stream.
  std::chrono::nanoseconds host_time{};
  /// The time from the start to the end of its work on its stream, less the time spent waiting for inputs.
  /// Work is counted only once it has ended, so drain before you read this.
  std::chrono::nanoseconds device_time{};
  /// The most memory that the buffers which it allocated held at one time, over all devices.
  std::size_t peak_bytes = 0;
  std::size_t peak_pinned_bytes = 0;
};

}  // namespace sluice
