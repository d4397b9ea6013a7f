#pragma once

// Optional: a program that includes this links oneTBB itself.
#if __has_include(<oneapi/tbb/task_arena.h>)

#include <oneapi/tbb/task_arena.h>

#include <sluice/async/executor.hpp>

namespace sluice {

/// Runs tasks in the application's oneTBB arena, which must outlive it. A task that waits for a future takes
/// one of the arena's threads out of work meanwhile. Any thread may post.
class TbbExecutor final : public Executor {
 public:
  explicit TbbExecutor(oneapi::tbb::task_arena& arena) : arena_{arena} {}

  void post(Task& task) noexcept override {
    try {
      arena_.enqueue([&task] { task.run(); });
    } catch (...) {
      task.run();  // The arena is out of memory, and the task must not be lost.
    }
  }

 private:
  oneapi::tbb::task_arena& arena_;
};

}  // namespace sluice

#endif
