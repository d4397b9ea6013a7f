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

  /// The executor may use this to link the task into a queue, from `post` until `run`.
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

/// Runs producers and continuations. Subclass it to use your application's own threads.
///
/// A continuation keeps its executor alive until it has been posted. The executor's destructor may therefore
/// run on any thread that calls `post`, and should not block there.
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

/// An executor that runs a task on the thread that posts it. That is the thread which submits a frame or
/// resolves a future, and is often the completion watcher. A task on the watcher holds up other completions,
/// and may not wait.
///
/// Tasks nest at most 16 deep. A deeper task is put off until the task that posted it returns, or waits
/// inside Sluice.
[[nodiscard]] SLUICE_API std::shared_ptr<Executor> inline_executor();

/// The built-in executor, which runs tasks in the order that they were posted. Its threads start when they
/// are needed and sleep when idle. If the system cannot start any thread at all, tasks run inline.
///
/// While a task waits for a future, an extra thread takes its place, so a task may wait for one that is
/// queued behind it. An extra thread ends after a second without work. The number of extra threads is
/// bounded. Once the bound is reached, the only tasks that start are those that run a pipeline's producers.
/// If that brings no progress, further waits throw.
class SLUICE_API ThreadPool final : public Executor {
 public:
  /// At most `threads` tasks run at once. 0 means one for each processor.
  explicit ThreadPool(std::size_t threads = 0);
  /// Runs the tasks that are still queued, and joins the threads. In three cases it does not wait, and the
  /// threads finish in the background: when the last reference is dropped by one of the pool's own tasks, by
  /// a continuation that is being posted, or on the completion watcher. During exit or in a forked child, the
  /// pool is leaked.
  ~ThreadPool() override;

  void post(Task& task) noexcept override;

  /// Blocks until no task is queued or running. The caller's own task does not count, nor do tasks that are
  /// waiting for a future. Any thread may call this, but it throws where Status::wait does.
  void drain();

 private:
  class Shared;

  std::shared_ptr<Shared> shared_;
};

}  // namespace sluice
