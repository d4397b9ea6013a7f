#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "search/samples.hpp"

namespace matched_filter {

/// What became of one signal.
struct Result {
  std::size_t signal = 0;
  std::vector<Match> matches{};
  std::optional<std::string> error{};
};

/// A rank's last word.
struct Farewell {
  struct Counts {
    int device = -1;
    std::uint64_t compiles = 0;
    std::uint64_t cache_hits = 0;
  };

  Counts counts{};
  std::optional<std::string> error{};  ///< Why it stopped early.
};

/// Where a rank gets its work and leaves its results. However it fares, it calls `leave` once, and last.
class Desk {
 public:
  Desk() = default;
  virtual ~Desk() = default;
  Desk(const Desk&) = delete;
  Desk& operator=(const Desk&) = delete;

  /// The index of a signal that no rank has had, while there are any.
  virtual std::optional<std::size_t> take() = 0;
  virtual void deliver(Result result) = 0;
  virtual void leave(Farewell farewell) = 0;
};

}  // namespace matched_filter
