#pragma once

#include <cstddef>
#include <memory>

#include <sluice/core/export.hpp>
#include <sluice/core/passkey.hpp>

namespace sluice {

/// A piece of host work. Whoever posts it owns it and keeps it alive until it runs, so posting allocates
/// nothing. It may be destroyed or posted again from inside `run`.
class SLUICE_API Task {
 public:
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  virtual void run() noexcept = 0;

  /// The executor's to use, for a queue, from `post` until `run`.
  Task* next_task = nullptr;

  /// A lane is a task that runs a pipeline's producers. A ThreadPool never holds one back.
  void mark_as_lane(detail::Passkey /*key*/) noexcept { is_lane_ = true; }
  [[nodiscard]] bool is_lane(detail::Passkey /*key*/) const noexcept { return is_lane_; }

 protected:
  Task() = default;
  ~Task() = default;

 private:
  bool is_lane_ = false;
};

/// Where producers and continuations run. Subclass it to use your application's own threads. A continuation
/// keeps its executor until it is posted, so the destructor may run where `post` does, and should not block
/// there.
class SLUICE_API Executor {
 public:
  Executor() = default;
  virtual ~Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// Arranges for `task.run()` to be called exactly once. Called from any thread, the completion watcher
  /// included, so it should not block.
  virtual void post(Task& task) noexcept = 0;
};

/// Runs a task on the thread that posts it: the one that submits a frame, or the one that resolves a future,
/// which is often the completion watcher. A task there holds up other completions, and may not wait.
/// Tasks nest 16 deep; a deeper one runs when the task that posted it returns, or waits inside Sluice.
[[nodiscard]] SLUICE_API std::shared_ptr<Executor> inline_executor();

/// The built-in executor: first in, first out. Threads start when they are needed and sleep when idle. While
/// a task waits for a future another thread stands in, so a task may wait for one queued behind it. Stand-ins
/// end after a second without work. Their number is bounded: past the bound only pipelines' producers start,
/// and if that brings no progress, further waits throw. If the system gives no thread at all, tasks run
/// inline.
class SLUICE_API ThreadPool final : public Executor {
 public:
  /// `threads` run at once; 0 means one for each processor.
  explicit ThreadPool(std::size_t threads = 0);
  /// Runs what is still queued and joins the threads. The threads finish in the background instead if
  /// the last reference is dropped by one of its own tasks, by a continuation that is being posted, or on the
  /// completion watcher. During exit or in a forked child, it leaks.
  ~ThreadPool() override;

  void post(Task& task) noexcept override;

  /// Blocks until no task is queued or running, but for the caller's own and those waiting for a future.
  /// Any thread may call, but it throws where Status::wait does.
  void drain();

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice
