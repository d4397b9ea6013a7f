#include "core/blocking.hpp"

#include <utility>

#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"

namespace sluice::detail {
namespace {

// The hook is taken away for the length of the wait, so that a wait inside another is counted once.
BlockingObserver* tell_pool(Awaited awaited) {
  BlockingObserver*& pool = blocking_hooks().pool;
  if (pool == nullptr || !process_running() || !pool->begin_wait(awaited)) return nullptr;
  return std::exchange(pool, nullptr);
}

void resume(BlockingObserver* pool, Awaited awaited) noexcept {
  if (pool == nullptr) return;
  pool->end_wait(awaited);
  blocking_hooks().pool = pool;
}

}  // namespace

BlockingHooks& blocking_hooks() noexcept {
  thread_local constinit BlockingHooks hooks;
  return hooks;
}

bool run_parked_tasks() noexcept {
  ParkedTasks* const parked = blocking_hooks().parked;
  return parked == nullptr || parked->run();
}

MayBlock::MayBlock() noexcept : told_{tell_pool(Awaited::system)} {}

MayBlock::~MayBlock() { resume(told_, Awaited::system); }

BlockingWait::BlockingWait(Awaited awaited) : awaited_{awaited} {
  require_cuda_allowed();
  if (this_thread.retiring) {
    raise(ErrorKind::invalid_use,
          "cannot wait on a thread that is completing work, which might be waiting for itself: "
          "run this continuation on a thread pool");
  }
  if (!run_parked_tasks()) {
    raise(ErrorKind::invalid_use,
          "cannot wait here: too many inline continuations are waiting inside one another on this thread. "
          "Chain them with `then` or `co_await` instead of waiting");
  }
  told_ = tell_pool(awaited);
}

BlockingWait::~BlockingWait() { resume(told_, awaited_); }

}  // namespace sluice::detail
