#include <sluice/async/executor.hpp>

#include "async/task_queue.hpp"

namespace sluice {
namespace {

class InlineExecutor final : public Executor {
 public:
  void post(Task& task) noexcept override {
    // Tasks that post tasks nest only so far; deeper ones run when the stack has unwound one level.
    constexpr int max_depth = 16;
    thread_local constinit int depth = 0;
    thread_local constinit detail::TaskQueue later;
    later.push(task);
    if (depth == max_depth) return;
    ++depth;
    while (!later.empty()) later.pop().run();
    --depth;
  }
};

}  // namespace

std::shared_ptr<Executor> inline_executor() {
  // Never destroyed, since futures may resolve while static destructors run; so nobody needs to own it.
  alignas(InlineExecutor) static std::byte storage[sizeof(InlineExecutor)];
  static Executor* const executor = ::new (storage) InlineExecutor;
  return {std::shared_ptr<void>{}, executor};
}

}  // namespace sluice
