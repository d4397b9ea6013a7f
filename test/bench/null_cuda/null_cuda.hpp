#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

/// A CUDA runtime and cuFFT that only count their calls, so that what remains is the caller's own cost. A
/// program links this library ahead of the real ones. Any threads may call.
namespace null_cuda {

/// When the work in front of an event ends.
enum class Completion : int {
  at_once,
  /// When a thread synchronizes on that event or a later one of its stream. No clock is involved, so counts
  /// repeat. Queries say "not ready", but give in after 64 in a row, so that a poller cannot hang.
  when_awaited,
  /// Not until `finish_queued_work`, or until another Completion is set.
  held,
};

void set_completion(Completion completion);

/// Ends the work that is held so far. Work that is queued later is held again.
void finish_queued_work();

/// Turns the model of a driver on or off. While it is on, a call keeps its thread busy for as long as a real
/// driver has been reported to take. It starts off.
void set_charging(bool on);

/// What has been allocated on the device and not yet freed.
struct DeviceMemory {
  std::size_t bytes = 0;
  /// The most that `bytes` has been since `reset_peak`.
  std::size_t peak_bytes = 0;
};

DeviceMemory device_memory();
void reset_peak();

/// What all threads have done since the process began.
struct Tally {
  std::map<std::string_view, std::int64_t> calls;
  /// By malloc and its kin, and so also by operator new. Those that `tally` makes are left out.
  std::int64_t allocations = 0;
  /// Synchronizing calls made by threads that also record events.
  std::int64_t blocked_workers = 0;

  [[nodiscard]] std::int64_t all_calls() const;
  /// Those that record, wait, query, synchronize or set the device.
  [[nodiscard]] std::int64_t ordering_calls() const;
  friend Tally operator-(Tally later, const Tally& earlier);
};

Tally tally();

}  // namespace null_cuda
