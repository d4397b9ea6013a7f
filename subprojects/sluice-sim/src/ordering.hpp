#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "scheduler.hpp"
#include "stream.hpp"

namespace sluice::sim {

/// CUDA's rules of order. Gives each operation its clock, and passes it to the scheduler.
class Ordering {
 public:
  explicit Ordering(Scheduler& scheduler) : scheduler_{scheduler} {}

  std::shared_ptr<Stream> make_stream(int device, unsigned flags, bool legacy = false);
  /// Every stream whose work may still matter, destroyed ones too.
  [[nodiscard]] const std::vector<std::shared_ptr<Stream>>& streams() const { return streams_; }

  Label enqueue(const std::shared_ptr<Stream>& stream, std::string_view name, Operation::Kind kind,
                Operation::Work work);
  /// Orders the stream's later work after `other`.
  void wait(const std::shared_ptr<Stream>& stream, const Snapshot& other);
  /// Queues bookkeeping for a call of the host's, after all the work so far. No stream waits for it.
  void after_all(const char* call, Operation::Work work);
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
  Label push(const std::shared_ptr<Stream>& stream, std::string_view name, Operation operation);

  Scheduler& scheduler_;
  std::vector<std::shared_ptr<Stream>> streams_;  // By slot.
  std::shared_ptr<Stream> last_in_line_;
  Clock host_;
  std::uint64_t serial_ = 0;
  std::uint64_t last_id_ = 0;
};

}  // namespace sluice::sim
