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

/// Reports work to an event loop or a waiting thread, in the order that the work ends. The queue keeps no
/// payload alive, and may be destroyed while work is pending. Any threads may call at once.
class SLUICE_API CompletionQueue {
 public:
  /// Throws if the process is out of file descriptors.
  CompletionQueue();
  ~CompletionQueue();
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  /// Follows `status`, which may have ended already. Never blocks; throws if it is empty.
  void add(const Status& status, std::uint64_t tag);

  /// A file descriptor for poll or epoll, which is readable exactly while `try_pop` has something to return.
  /// The queue owns it, so do not read or close it. With an edge-triggered epoll, pop until the queue is
  /// empty.
  [[nodiscard]] int fd() const noexcept;

  /// Never blocks.
  [[nodiscard]] std::optional<Completion> try_pop();
  /// Blocks until some work has ended. It returns nothing if all the work that was added has already been
  /// popped, and throws where Status::wait does.
  [[nodiscard]] std::optional<Completion> pop();

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice
