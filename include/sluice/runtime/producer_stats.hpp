#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

namespace sluice {

/// A snapshot of what ran under one name: a producer's, or ScopeOptions::name. A plain value.
struct ProducerStats {
  std::string name{};
  std::uint64_t calls = 0;      ///< A skipped frame is no call; `acquire` and its `produce` are one.
  std::uint64_t failures = 0;   ///< Calls that published nothing because of an error.
  std::uint64_t streams = 0;    ///< Calls that took a stream.
  std::uint64_t inherited = 0;  ///< Those of them that took over an input's.
  std::chrono::nanoseconds host_time{};
  /// From the start to the end of its work on its stream, less the waits for inputs. Work counts once it has
  /// ended, so drain first.
  std::chrono::nanoseconds device_time{};
  /// The most that buffers it allocated came to at one time, over all devices.
  std::size_t peak_bytes = 0;
  std::size_t peak_pinned_bytes = 0;
};

}  // namespace sluice
