#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

/// The counters of one stretch, which is a group of replayable producers that are recorded as one CUDA graph.
/// It is a plain value.
struct ReplayStats {
  std::vector<std::string> producers{};
  std::uint64_t frames = 0;      ///< All the frames that the pipeline has started.
  std::uint64_t replayed = 0;    ///< The frames in which one graph launch did the producers' work.
  std::uint64_t recordings = 0;  ///< The recordings made so far, over all lanes.
  /// Explains, for people to read, the most recent frame that ran without replay. It is empty if there has
  /// been no such frame.
  std::string reason{};
};

}  // namespace sluice
