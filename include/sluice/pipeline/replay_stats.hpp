#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

/// A snapshot of one stretch: replayable producers that are recorded as one graph. A plain value.
struct ReplayStats {
  std::vector<std::string> producers{};
  std::uint64_t frames = 0;      ///< All that the pipeline has started.
  std::uint64_t replayed = 0;    ///< Those of them in which one graph launch did the producers' work.
  std::uint64_t recordings = 0;  ///< Made so far, over all lanes.
  /// Why the latest frame that was not replayed was not, for people to read. Empty if there has been none.
  std::string reason{};
};

}  // namespace sluice
