#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/pipeline/replay_stats.hpp>

#include "pipeline/replay_cache.hpp"
#include "pipeline/wiring.hpp"

namespace sluice::detail {

/// Replayable producers that one graph launch can stand in for, and what all lanes share about them.
class StretchPlan {
 public:
  struct Member {
    std::size_t node;
    PartSet after;  ///< The members that it directly follows.
  };

  /// Any threads may call these two at once.
  void note_eager(std::string_view reason) noexcept;
  [[nodiscard]] ReplayStats stats(std::uint64_t frames) const;

  std::vector<Member> members;  ///< Each comes after those that it follows.
  std::vector<std::string> names;
  std::vector<std::size_t> inputs;   ///< The products that they read and others make.
  std::vector<std::size_t> outputs;  ///< The products that they make and others read, or the frame keeps.
  std::deque<ReplayCache> caches;    ///< By lane. There are none if the stretch can never be replayed.
  /// Stretches with the same number share their temporaries. Of any two, one is upstream of the other.
  std::size_t chain = 0;
  std::atomic<std::uint64_t> replayed{0};
  std::atomic<std::uint64_t> recordings{0};
  /// Whether the checking mode has found that the members keep off the default stream.
  std::atomic<bool> probed{false};

 private:
  mutable std::mutex mutex_;
  std::string reason_;
};

/// The stretches of one pipeline. The runtime trims their recordings as it does any pool.
class Stretches final : public Resource {
 public:
  /// Null if no producer is replayable. It adds edges to `wiring`, so that a stretch's first member runs
  /// before the others and after all that any of them needs. Unless `why_off` is empty, nothing is ever
  /// replayed.
  static std::shared_ptr<Stretches> find(const GraphSpec& graph, Wiring& wiring, std::size_t lanes,
                                         std::string_view why_off);
  ~Stretches() override = default;

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;

  std::deque<StretchPlan> plans;
};

}  // namespace sluice::detail
