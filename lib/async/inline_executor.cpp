#include <cstddef>
#include <new>
#include <utility>

#include <sluice/async/executor.hpp>

#include "async/task_queue.hpp"
#include "core/blocking.hpp"

namespace sluice {
namespace {

/// One level of inline tasks on a thread's stack.
///
/// Tasks that post tasks nest only so far. Past that, a posted task is parked until the task that posted it
/// returns or waits. A wait runs only what its own task parked, so tasks start in the order that nesting
/// would have given them, and none comes to wait for an unrelated task beneath it on the stack.
class Level final : private detail::ParkedTasks {
 public:
  static void post(Task& task) noexcept {
    if (innermost != nullptr && innermost->depth_ >= max_depth_to_post) return innermost->parked_.push(task);
    detail::TaskQueue tasks;
    tasks.push(task);
    Level{}.run_all(tasks);
  }

  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

 private:
  static constexpr int max_depth_to_post = 16;
  static constexpr int max_depth_to_wait = 256;

  Level() noexcept
      : outer_{std::exchange(innermost, this)}, depth_{outer_ != nullptr ? outer_->depth_ + 1 : 1} {
    detail::blocking_hooks().parked = this;
  }

  ~Level() {
    innermost = outer_;
    detail::blocking_hooks().parked = outer_;
  }

  void run_all(detail::TaskQueue& tasks) noexcept {
    while (!tasks.empty()) {
      tasks.pop().run();
      tasks.prepend(parked_);
    }
  }

  bool run() noexcept override {
    if (depth_ < max_depth_to_wait) Level{}.run_all(parked_);
    return parked_.empty();
  }

  static inline thread_local constinit Level* innermost = nullptr;

  Level* outer_;
  int depth_;
  detail::TaskQueue parked_;
};

class InlineExecutor final : public Executor {
 public:
  void post(Task& task) noexcept override { Level::post(task); }
};

}  // namespace

std::shared_ptr<Executor> inline_executor() {
  // Never destroyed, since futures may resolve while static destructors run; so nobody needs to own it.
  alignas(InlineExecutor) static std::byte storage[sizeof(InlineExecutor)];
  static Executor* const executor = ::new (storage) InlineExecutor;
  return {std::shared_ptr<void>{}, executor};
}

}  // namespace sluice
