#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "scheduler.hpp"
#include "stream.hpp"

namespace sluice::sim {

/// CUDA's rules of order. Gives each operation its clock, and passes it to the scheduler.
class Ordering {
 public:
  Ordering(Scheduler& scheduler, const Settings& settings) : scheduler_{scheduler}, settings_{settings} {}

  std::shared_ptr<Stream> make_stream(int device, unsigned flags, bool legacy = false);
  /// A hidden stream for a node of a graph that is launched on `stream`. All that it has been given so far
  /// comes before `before`, so it adds no order to the node.
  std::shared_ptr<Stream> take_branch(const Stream& stream, Clock before);
  /// Every stream whose work may still matter, destroyed ones too.
  [[nodiscard]] const std::vector<std::shared_ptr<Stream>>& streams() const { return streams_; }

  Label enqueue(const std::shared_ptr<Stream>& stream, std::string_view name, Operation::Kind kind,
                Operation::Work work, std::shared_ptr<const void> owner = {});
  /// Orders the stream's later work after `other`.
  void wait(const std::shared_ptr<Stream>& stream, const Snapshot& other);
  /// Queues bookkeeping for a call of the host's, after all the work so far. No stream waits for it.
  void after_all(const char* call, Operation::Work work);
  /// Queues a callback that belongs to no stream.
  void call_back(const char* call, Operation::Work work);
  /// Orders the legacy stream after its device's blocking streams, or a blocking stream after the legacy one.
  void join_legacy(const std::shared_ptr<Stream>& stream);
  [[nodiscard]] static Snapshot snapshot(const std::shared_ptr<Stream>& stream) {
    return {{stream, stream->queued}, stream->clock};
  }

  /// What the host has seen end. Its threads share one clock, since they synchronise in ways that we cannot
  /// see.
  [[nodiscard]] const Clock& host() const { return host_; }
  void observe(const Clock& clock) { host_.merge(clock); }
  /// The label of a call that acts on the host, now.
  [[nodiscard]] Label host_label(const char* call) const { return {.name = call, .serial = serial_}; }

 private:
  const std::shared_ptr<Stream>& hidden(std::shared_ptr<Stream>& stream);
  Label push(const std::shared_ptr<Stream>& stream, std::string_view name, Operation operation);

  Scheduler& scheduler_;
  const Settings& settings_;
  std::vector<std::shared_ptr<Stream>> streams_;  // By slot.
  std::shared_ptr<Stream> last_in_line_;
  std::shared_ptr<Stream> callbacks_;
  std::vector<std::shared_ptr<Stream>> branches_;
  std::map<std::pair<int, std::uint64_t>, Point> hardware_queues_;  // Their ends, by device and number.
  Clock host_;
  std::uint64_t serial_ = 0;
  std::uint64_t last_id_ = 0;
};

}  // namespace sluice::sim
