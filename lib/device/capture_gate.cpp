#include "device/capture_gate.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "core/deadline.hpp"
#include "core/process.hpp"

namespace sluice::detail {
namespace {

struct Turns {
  std::mutex mutex;
  std::condition_variable changed;
  int captures = 0;
  int frees = 0;  // Those that wait are among them, so that a run of captures cannot keep them out.
  Deadline frees_wait_until;
};

// It is never destroyed, since a thread may still be waiting while static destructors run.
union Immortal {
  Immortal() : turns{} {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): that would delete it.
  Turns turns;
};

Turns& turns() noexcept {
  static Immortal all;
  return all.turns;
}

thread_local constinit int captures_here = 0;

void leave(int Turns::* count) noexcept {
  if (process_state == ProcessState::forked) return;  // The lock may be held by a thread that is gone.
  const std::scoped_lock lock{turns().mutex};
  --(turns().*count);
  turns().changed.notify_all();
}

}  // namespace

CaptureTurn::CaptureTurn() noexcept {
  Turns& all = turns();
  std::unique_lock lock{all.mutex};
  if (captures_here++ == 0)
    all.changed.wait_for(lock, std::chrono::seconds{1}, [&] { return all.frees == 0; });
  ++all.captures;
  all.frees_wait_until = deadline_after(std::chrono::seconds{10});  // A capture may have to compile a kernel.
}

CaptureTurn::~CaptureTurn() {
  --captures_here;
  leave(&Turns::captures);
}

FreeingTurn::FreeingTurn() noexcept {
  Turns& all = turns();
  std::unique_lock lock{all.mutex};
  ++all.frees;
  const Deadline deadline = all.frees_wait_until;
  all.changed.wait_until(lock, deadline, [&] { return all.captures == 0 || captures_here > 0; });
}

FreeingTurn::~FreeingTurn() { leave(&Turns::frees); }

}  // namespace sluice::detail
