#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "device/capture_gate.hpp"
#include "device/cuda_section.hpp"
#include "runtime/recorded_work.hpp"

namespace sluice::detail {

/// Captures work into a RecordedWork, on the calling thread. It uses streams of its own, which the watcher
/// and the pools never see. The work comes in parts, each from one scope, and parts that do not follow each
/// other become branches of the graph. If anything throws, the capture is ended and its graph is discarded.
class Capture {
 public:
  static constexpr std::size_t max_parts = 64;

  struct Settings {
    /// If it is false, an allocation fails unless memory is plentiful. Otherwise there may be only one part.
    bool waits_for_memory = false;
    /// Whether work on the default stream fails, where it would otherwise just be missing from the graph. It
    /// then fails on every thread of the process.
    bool bars_default_stream = false;
    /// Whether a later capture will repeat this one. Its streams are then kept.
    bool will_be_repeated = false;
    /// Work whose streams and memory to use again, so that the same calls give the same nodes. No replay of
    /// it may be under way.
    const RecordedWork* repeats = nullptr;
    /// Blocks to use before the pool's. Once it is finished, the work adds its own temporaries to them. The
    /// caller must keep the replays of all that share them from overlapping.
    SharedBlocks* shared = nullptr;
    /// The indices of the allocations that get new blocks, and so neither spares nor shared ones.
    std::vector<std::size_t> set_apart{};
  };

  /// Makes the work's device current, and begins to capture.
  Capture(RecordedWork& work, CudaSection& section, Settings settings);
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// Calls `body` with `scope` open. What it queues follows the earlier parts in `after`. Gives the device
  /// that the scope settled on, if any. The scope throws if it would run on another than the work's.
  int run_part(Scope& scope, PartSet after, const std::function<void()>& body);
  /// The graph so far.
  [[nodiscard]] cudaGraph_t graph() const;
  /// Ends the capture, for work that will not be launched.
  void end();
  /// Ends the capture and, unless it is a repeat, makes the work ready to launch.
  void finish();

  // For the scope of the part that is running.

  [[nodiscard]] int device() const noexcept { return work_.device(); }
  [[nodiscard]] Stream& stream() const noexcept { return *streams()[parts_.back().stream]; }
  Block& allocate(Space space, std::size_t bytes, Account& account);
  void keep(Block& block) noexcept { work_.memory_.keep(block, this_part()); }
  void recycle(const Counted* only) noexcept { work_.memory_.recycle(only); }
  void hold(Counted& object) { work_.holds_.hold(object); }
  void read(FutureState& future, Access access);

 private:
  /// Has CUDA refuse this thread the calls that would act once and be missing from the graph, such as
  /// cudaMalloc. The library's own threads otherwise allow them for good.
  class StrictMode {
   public:
    explicit StrictMode(int device);
    ~StrictMode();
    StrictMode(const StrictMode&) = delete;
    StrictMode& operator=(const StrictMode&) = delete;

   private:
    cudaStreamCaptureMode mode_ = cudaStreamCaptureModeThreadLocal;
    bool was_relaxed_ = this_thread.capture_relaxed;
    bool was_ours_ = this_thread.ours;
  };

  struct Part {
    std::size_t stream;
    PartSet after;  ///< Itself, and all that it follows, directly or not.
    cudaEvent_t end = nullptr;
  };

  [[nodiscard]] const std::vector<Ref<Stream>>& streams() const noexcept;
  [[nodiscard]] PartSet this_part() const noexcept { return PartSet{1} << (parts_.size() - 1); }
  [[nodiscard]] Health& health() const noexcept;
  std::size_t add_branch();
  void begin_part(PartSet after);
  cudaEvent_t mark(const Stream& stream);
  Block& new_block(MemoryPool& pool, const Request& request);
  Block& wait_for_block(MemoryPool& pool, const Request& request);

  RecordedWork& work_;
  CudaSection& section_;
  Settings settings_;
  StrictMode mode_;
  std::optional<CaptureTurn> turn_;
  bool capturing_ = false;
  MemoryPool* full_pool_ = nullptr;  // One that could not grow, though little of it was in use.
  cudaGraph_t graph_ = nullptr;
  std::vector<cudaEvent_t> events_;  // The first marks the start of the capture.
  std::vector<Part> parts_;
  std::vector<std::size_t> last_parts_;  // By stream.
};

}  // namespace sluice::detail
