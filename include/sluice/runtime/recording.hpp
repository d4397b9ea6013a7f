#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include <sluice/runtime/runtime.hpp>

namespace sluice {

struct RecordingOptions {
  /// Shown in errors and counters. The text is copied. Empty means "recording".
  std::string_view name{};
  /// Empty means the runtime's first device.
  std::optional<int> device{};
};

/// Device work that is captured once, as a CUDA graph, and then queued any number of times with one call.
///
/// A recording keeps alive everything that its function allocated, used, read or held: buffers, products, FFT
/// plans and kernels. Copies of a Recording share everything, and any threads may call at once. It may be
/// dropped while its work is queued, and may outlive its runtime.
class SLUICE_API Recording {
 public:
  /// An empty one, which cannot be replayed.
  Recording() = default;

  /// Calls `function` once, on this thread. The work that it queues through its context is recorded and does
  /// not run. Kernel arguments and uploaded ranges are fixed now, whereas device and pinned memory is read
  /// anew at each replay.
  ///
  /// The constructor blocks. It passes on what `function` throws. If the function does something that cannot
  /// be recorded, it throws an Error that names the cause. In both cases the runtime stays usable.
  [[nodiscard]] Recording(Runtime& runtime, const RecordingOptions& options,
                          const std::function<void(Context&)>& function);
  [[nodiscard]] Recording(Runtime& runtime, const std::function<void(Context&)>& function)
      : Recording{runtime, {}, function} {}

  /// Queues the work on the scope's stream, after the products that the function read. Replays of one
  /// recording never overlap, even on different streams. Refuses a scope of another device or runtime.
  void replay(Context& ctx) const;

 private:
  Ref<Counted> work_;
};

}  // namespace sluice
