#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>

#include "support/producers.hpp"
#include "support/threads.hpp"

namespace test {
namespace {

using sluice::inline_executor;
using sluice::Promise;

Future<void> ready() {
  Promise<void> promise;
  promise.set_value();
  return promise.future();
}

Future<void> run_inline(std::function<void()> action) {
  return ready().then(inline_executor(), [action = std::move(action)](const auto&) { action(); });
}

/// Calls `turn` a hundred times, each after awaiting a future that is ready, and counts the calls.
Detached loop(std::function<void()> turn, int* turns) {
  const Future<void> done = ready();
  for (*turns = 0; *turns < 100; ++*turns) {
    co_await done;
    turn();
  }
}

}  // namespace

TEST_CASE("a coroutine that awaits ready futures in a loop may wait for inline work in every turn") {
  const Watchdog watchdog;
  Runtime runtime;
  IntGraph graph;
  graph.source("a");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1, .backlog = 0, .executor = inline_executor()}};
  std::function<void()> turn;

  SECTION("a continuation") {
    turn = [] { run_inline([] {}).get(); };
  }
  SECTION("a wait of no time") {
    turn = [] { CHECK(run_inline([] {}).wait_for(std::chrono::seconds{0})); };
  }
  SECTION("when_all") {
    turn = [] {
      Promise<void> part;
      const Future<void> all = sluice::when_all(part.future());
      part.set_value();
      all.get();
    };
  }
  SECTION("a completion queue") {
    turn = [] {
      sluice::CompletionQueue queue;
      queue.add(run_inline([] {}).status(), 1);
      CHECK(queue.pop());
    };
  }
  SECTION("a frame") {
    turn = [&] { pipeline.submit(1).get(); };
  }
  SECTION("room in a pipeline, and its drain") {
    turn = [&] {
      pipeline.submit(1);
      pipeline.submit(2);
      pipeline.drain();
    };
  }
  int turns = 0;
  loop(turn, &turns);
  CHECK(turns == 100);
}

TEST_CASE("a parked inline task that waits does not run the next one on top of itself") {
  const Watchdog watchdog;
  int turns = 0;
  int seen = 0;
  loop(
      [&] {
        const Future<void> first = run_inline([] { run_inline([] {}).get(); });
        run_inline([&, first] {
          first.get();
          ++seen;
        });
      },
      &turns);
  CHECK(seen == 100);
}

TEST_CASE("inline continuations that wait inside one another too deeply are refused") {
  const Watchdog watchdog;
  const Reports reports;  // The refused waits leave futures that nobody looks at.
  int depth = 0;
  std::function<void()> descend = [&] {
    if (++depth < 300) run_inline(descend).get();
  };
  CHECK(contains(message_of(descend), "too many inline continuations"));
  depth = 100;
  CHECK_NOTHROW(descend());
}

TEST_CASE("wait_for of the longest duration, in any unit, waits until the end") {
  const Watchdog watchdog;
  const auto waits = [](auto timeout) {
    Promise<void> promise;
    const Future<void> future = promise.future();
    const auto pool = std::make_shared<sluice::ThreadPool>(1);
    // The pool's one thread gets to the second task only once the first is waiting, or has given up.
    const auto ended = ready().then(pool, [&](const auto&) { return future.wait_for(timeout); });
    ready().then(pool, [&](const auto&) { promise.set_value(); }).get();
    return ended.get();
  };
  CHECK(waits(std::chrono::nanoseconds::max()));
  CHECK(waits(std::chrono::milliseconds::max()));
  CHECK(waits(std::chrono::seconds::max()));
  CHECK(waits(std::chrono::hours::max()));
  CHECK(waits(std::chrono::years{300}));
  CHECK(waits(std::chrono::duration<double>::max()));
  CHECK_FALSE(waits(std::chrono::hours::min()));
  CHECK_FALSE(waits(std::chrono::nanoseconds::min()));
}

}  // namespace test
