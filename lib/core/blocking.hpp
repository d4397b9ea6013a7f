#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "core/deadline.hpp"
#include "core/may_block.hpp"

// Every call that may block is wrapped in a BlockingWait or a MayBlock, so that the tasks which the thread
// would have run do not wait for it.

namespace sluice::detail {

/// What a thread waits for. It tells a pool how likely the wait is to depend on one of its queued tasks.
enum class Awaited : std::uint8_t {
  system,    ///< The device, the compiler or the disk, which need no task.
  pipeline,  ///< Room in a pipeline, or the end of its frames. These need only its lanes, as a rule.
  anything,  ///< A future or a constant, which any task might be the one to make.
};

/// The pool that a thread works for. It lets another thread stand in while that one is blocked.
class BlockingObserver {
 public:
  /// Returns whether `end_wait` is to be called. Throws to refuse the wait, except one for the system.
  virtual bool begin_wait(Awaited awaited) = 0;
  virtual void end_wait(Awaited awaited) noexcept = 0;

 protected:
  ~BlockingObserver() = default;
};

/// The tasks that the inline executor has put off until the calling thread's current task returns.
class ParkedTasks {
 public:
  /// Runs them all. Returns false, and runs none, if the stack is too deep for that.
  virtual bool run() noexcept = 0;

 protected:
  ~ParkedTasks() = default;
};

/// What the executors have registered for a thread. Either may be null.
struct BlockingHooks {
  BlockingObserver* pool = nullptr;
  ParkedTasks* parked = nullptr;
};

/// The calling thread's hooks.
BlockingHooks& blocking_hooks() noexcept;

/// Runs the inline tasks that the calling thread has parked, and returns whether none is left. They are the
/// user's code, so hold no lock.
bool run_parked_tasks() noexcept;

/// Brackets a wait for other work. It runs the thread's parked tasks, so make it with no lock held, and then
/// tells the thread's pool. It throws an Error where the wait might never end: on a thread that is completing
/// work, on the last thread that a pool can have, and once CUDA is off limits.
class BlockingWait {
 public:
  explicit BlockingWait(Awaited awaited = Awaited::anything);
  ~BlockingWait();
  BlockingWait(const BlockingWait&) = delete;
  BlockingWait& operator=(const BlockingWait&) = delete;

 private:
  Awaited awaited_;
  BlockingObserver* told_ = nullptr;
};

/// Waits on `changed` inside a BlockingWait until `done()` or the deadline, and returns `done()`. A wait that
/// turns out to be needless is never refused. `lock` is held on entry and on return, but not after a throw.
template <class Predicate>
bool blocking_wait(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Predicate done,
                   Awaited awaited = Awaited::anything, Deadline deadline = never) {
  if (done()) return true;
  lock.unlock();
  run_parked_tasks();
  lock.lock();
  if (done() || std::chrono::steady_clock::now() >= deadline) return done();
  lock.unlock();
  const BlockingWait blocking{awaited};
  lock.lock();
  if (deadline != never) return changed.wait_until(lock, deadline, done);
  changed.wait(lock, done);
  return true;
}

}  // namespace sluice::detail
