#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <sluice/async/status.hpp>

namespace sluice {

/// Work that has ended, and the tag that it was added with.
struct Completion {
  std::uint64_t tag = 0;
  Status status;
};

/// Hands over work in the order that it ends, to an event loop or a waiting thread. It keeps no payload, and
/// may be destroyed with work pending. Any threads may call at once.
class SLUICE_API CompletionQueue {
 public:
  /// Throws if the process is out of file descriptors.
  CompletionQueue();
  ~CompletionQueue();
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  /// Follows `status`, which may have ended already. Never blocks; throws if it is empty.
  void add(const Status& status, std::uint64_t tag);

  /// For poll or epoll: readable exactly while `try_pop` has something. The queue owns it, so neither read
  /// nor close it. With an edge-triggered epoll, pop until empty.
  [[nodiscard]] int fd() const noexcept;

  /// Never blocks.
  [[nodiscard]] std::optional<Completion> try_pop();
  /// Blocks until something has ended. Empty if everything added has been popped. Throws as Status::wait
  /// does.
  [[nodiscard]] std::optional<Completion> pop();

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice
