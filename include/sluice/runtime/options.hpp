#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <cuda_runtime_api.h>

#include <sluice/async/executor.hpp>
#include <sluice/device/stream_lease.hpp>
#include <sluice/device/waiting.hpp>
#include <sluice/memory/allocator.hpp>

namespace sluice {

/// Ways to see what a Runtime does. With all of them off, it makes no call and keeps no count for them.
struct ObserveOptions {
  /// Counts calls, failures, time and memory for Runtime::producer_stats and Runtime::summary.
  bool profile = false;
  /// A file to replace with a trace that Perfetto opens, complete once the runtime has closed. The Runtime's
  /// constructor throws if it cannot be written. It also keeps the counters of `profile`.
  std::string trace{};
  /// NVTX ranges and stream names. Empty means on if a tool such as Nsight Systems is attached.
  std::optional<bool> nvtx{};
  /// For debugging: scopes take turns on the device and each waits for its own work, so that a device fault
  /// names the one that caused it. Empty means what SLUICE_SYNCHRONIZE says: 0 (the default) or 1.
  std::optional<bool> synchronize{};
  /// For debugging: spends time to catch mistakes that would otherwise give plausible wrong values, and names
  /// the producer. Empty means what SLUICE_CHECK says: 0 (the default) or 1.
  std::optional<bool> check{};
};

/// When device memory that has been dropped may go to a new buffer.
enum class Reuse : std::uint8_t {
  in_stream_order,  ///< As soon as the new buffer's stream is ordered after all the earlier uses.
  /// Only once all the earlier uses have ended. This takes far more memory, but you may then touch a new
  /// buffer from any stream without calling Context::use.
  after_work_ends,
};

/// How a Runtime is set up. Limits are for each device.
struct RuntimeOptions {
  /// The devices that it may use; the first is the default. Empty means the calling thread's current one.
  std::vector<int> devices{};
  /// The most streams that a pool makes. When more scopes than this need one at once, they share streams.
  std::size_t max_streams = 64;
  Waiting waiting = Waiting::sleeping;

  /// Where producers run. Null means a ThreadPool of `threads`, where 0 is one for each processor.
  std::shared_ptr<Executor> executor{};
  std::size_t threads = 0;

  /// Null means what SLUICE_ALLOCATOR names: `caching` (the default), `async` or `exact`.
  std::shared_ptr<Allocator> allocator{};
  /// The most memory to take from the allocator, in use and idle together.
  std::size_t max_bytes = std::numeric_limits<std::size_t>::max();
  /// The most to keep idle in the cache. Empty means half of the device's memory.
  std::optional<std::size_t> max_idle_bytes{};
  /// These two are `max_bytes` and `max_idle_bytes` for pinned memory. They apply to all devices together.
  std::size_t max_pinned_bytes = std::numeric_limits<std::size_t>::max();
  std::size_t max_idle_pinned_bytes = std::size_t{1} << 30;
  /// The longest that an allocation waits for queued or running work to give memory back. If nothing can
  /// help, it fails at once.
  std::chrono::milliseconds reclaim_wait{60'000};

  ObserveOptions observe{};

  Reuse reuse = Reuse::in_stream_order;
  /// If false, replayable producers are always called, as other producers are. Empty means what SLUICE_REPLAY
  /// says: 1 (the default) or 0.
  std::optional<bool> replay{};
};

/// Where one scope runs. By default it follows its first input.
struct ScopeOptions {
  /// Shown in errors and counters. The text is borrowed until the scope begins, and then copied. Empty means
  /// "enqueue", or "scope" for a ScopedContext.
  std::string_view name{};
  /// The scope's device, which is current from the start of the scope. Inputs on any other device are
  /// refused.
  std::optional<int> device{};
  /// An input's stream is taken over only if it has this priority.
  std::optional<Priority> priority{};
  /// False leaves an input's stream to the next consumer.
  bool inherit = true;
  /// Runs the scope on your own stream or on a StreamLease's. No consumer takes such a stream over, and it
  /// need only live until the scope ends. cudaStreamLegacy means the legacy stream of the scope's device. The
  /// handles 0 and cudaStreamPerThread are ambiguous and are refused, as is a stream that is under graph
  /// capture.
  std::optional<cudaStream_t> stream{};
};

}  // namespace sluice
