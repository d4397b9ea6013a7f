#include <algorithm>
#include <atomic>
#include <csignal>
#include <functional>
#include <latch>
#include <thread>

#include <pthread.h>

#include "support/producers.hpp"
#include "support/threads.hpp"

namespace test {
namespace {

using sluice::Promise;
using sluice::ThreadPool;

/// While it lives no thread can be started, because each asks for a stack larger than the address space.
class NoMoreThreads {
 public:
  NoMoreThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  ~NoMoreThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }
  NoMoreThreads(const NoMoreThreads&) = delete;
  NoMoreThreads& operator=(const NoMoreThreads&) = delete;

 private:
  pthread_attr_t usual_{};
};

/// Tasks that all wait for one promise.
struct Waiters {
  Waiters(const std::shared_ptr<ThreadPool>& pool, int count) {
    for (int i = 0; i < count; ++i) ended.push_back(run_on(pool, [opened = gate.future()] { opened.get(); }));
  }

  [[nodiscard]] std::ptrdiff_t count(std::optional<ErrorKind> kind) const {
    return std::ranges::count_if(ended,
                                 [&](const Future<void>& one) { return kind_of(one.status()) == kind; });
  }

  Promise<void> gate;
  std::vector<Future<void>> ended;
};

/// Keeps one of a pool's threads in a task, without the pool's knowledge, until it is released.
class Occupier final : public sluice::Task {
 public:
  explicit Occupier(ThreadPool& pool) {
    pool.post(*this);
    begun_.wait();
  }
  ~Occupier() {
    CHECK(eventually([this] { return ended_.load(); }));
  }

  void release() { released_.count_down(); }

 private:
  void run() noexcept override {
    begun_.count_down();
    released_.wait();
    ended_ = true;
  }

  std::latch begun_{1};
  std::latch released_{1};
  std::atomic<bool> ended_{false};
};

bool is_blocked(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

}  // namespace

TEST_CASE("a pool runs tasks in order, and all of them before its destructor returns") {
  std::vector<int> order;
  {
    const auto pool = std::make_shared<ThreadPool>(1);
    for (int i = 0; i < 1000; ++i) run_on(pool, [&, i] { order.push_back(i); });
  }
  CHECK(order.size() == 1000);
  CHECK(std::ranges::is_sorted(order));
}

TEST_CASE("a pool runs as many tasks at once as its size") {
  const Watchdog watchdog;
  std::latch together{4};
  const auto pool = std::make_shared<ThreadPool>(4);
  for (int i = 0; i < 4; ++i) run_on(pool, [&] { together.arrive_and_wait(); });
  pool->drain();
  CHECK(together.try_wait());
}

TEST_CASE(
    "a continuation that holds the last reference to its pool does not block the thread that resolves") {
  const Watchdog watchdog;
  Runtime runtime;
  Dam dam;
  Promise<void> promise;
  auto pool = std::make_shared<ThreadPool>(1);
  Occupier occupier{*pool};
  const auto answer = [](const auto&) { return 42; };
  Future<int> result;

  SECTION("set_value") {
    result = promise.future().then(std::move(pool), answer);
    promise.set_value();
  }
  SECTION("then, on a future that is ready") {
    promise.set_value();
    result = promise.future().then(std::move(pool), answer);
  }
  SECTION("the completion watcher") {
    const Future<void> held = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); });
    result = held.then(std::move(pool), answer);
    const Future<void> after = held.then(sluice::inline_executor(), [](const auto&) {});
    dam.open();
    after.get();
  }
  occupier.release();
  CHECK(result.get() == 42);
  CHECK(eventually([] { return pool_threads() == 0; }));
}

TEST_CASE("a task may drop the last reference to its pool while another task waits for it") {
  const Watchdog watchdog;
  auto pool = std::make_shared<ThreadPool>(2);
  const std::weak_ptr<ThreadPool> weak = pool;
  Promise<void> dropped;
  const Future<int> last = run_on(pool, [pool, after = dropped.future()] {
    after.get();
    return 3;
  });
  const Future<int> waiter = run_on(pool, [last] { return last.get(); });
  pool.reset();
  dropped.set_value();
  CHECK(waiter.get() == 3);
  CHECK(weak.expired());
}

TEST_CASE("a constant's maker may wait for a task that is queued behind another reader of the constant") {
  Runtime runtime;
  const auto pool = std::make_shared<ThreadPool>(1);
  std::function<void()> read;
  Future<void> second_reader;
  bool task_ran = false;
  const sluice::Constant<int> constant{runtime, "slow", [&](Context& /*ctx*/) {
                                         second_reader = run_on(pool, read);
                                         task_ran = run_on(pool, [] {}).wait_for(std::chrono::seconds{30});
                                         return 1;
                                       }};
  read = [&] { constant.on_device(runtime.devices().front()).get(); };
  run_on(pool, read).get();
  second_reader.get();
  CHECK(task_ran);
}

TEST_CASE("one pipeline feeds another from continuations on few threads, and the stand-ins retire") {
  const Watchdog watchdog;
  constexpr int frames = 400;
  Runtime runtime{{.threads = 2}};
  Dam dam;
  IntGraph fast;
  fast.node("a", {}, [](ProduceContext&, const Wires&) { return Ints{}; });
  IntGraph slow;
  slow.node("a", {}, [&](ProduceContext& ctx, const Wires& w) {
    if (ctx.frame() == 1) dam.hold(ctx.stream());
    return filled(ctx, ctx.get(w.frame_value));
  });
  const auto output = slow.read_back("a");
  IntPipeline second{runtime, std::move(slow), {.lanes = 1, .backlog = 1}};
  IntPipeline first{runtime, std::move(fast), {.lanes = 1}};
  second.submit(0).get();  // On a GPU, a first allocation would wait for the held stream.

  std::vector<Future<Future<sluice::Frame>>> fed;
  fed.reserve(frames);
  for (int i = 0; i < frames; ++i) {
    fed.push_back(first.submit(i).then(runtime.executor(), [&, i](const auto&) { return second.submit(i); }));
  }
  first.drain();
  CHECK(pool_threads() < 80);
  dam.open();
  for (int i = 0; i < frames; ++i) REQUIRE(fed[i].get().get().get(output) == i);
  CHECK(eventually([] { return pool_threads() <= 3; }));  // The third may be the one that frees memory.
}

TEST_CASE("a thousand tasks that wait for one promise take few threads, and all complete") {
  const Watchdog watchdog;
  const auto pool = std::make_shared<ThreadPool>(2);
  Waiters waiters{pool, 1000};
  // A frame passes the tasks that are held back, so by its end the pool has begun all that it will.
  Runtime runtime{{.executor = pool}};
  IntGraph graph;
  graph.source("a");
  IntPipeline{runtime, std::move(graph)}.submit(1).get();
  CHECK(pool_threads() < 300);
  waiters.gate.set_value();
  CHECK(waiters.count(std::nullopt) == 1000);
}

TEST_CASE("tasks that wait for one queued far behind them complete, or are refused by name") {
  const Watchdog watchdog;
  const auto pool = std::make_shared<ThreadPool>(1);
  Waiters waiters{pool, 300};
  run_on(pool, [&] { waiters.gate.set_value(); }).get();
  CHECK(waiters.count(std::nullopt) == 256);
  CHECK(waiters.count(ErrorKind::invalid_use) == 44);
  CHECK(contains(waiters.ended.back().status().message(), "tasks of this thread pool are waiting already"));

  // The stall is over.
  CHECK(run_on(pool, [&] { return run_on(pool, [] { return 5; }).get(); }).get() == 5);
}

TEST_CASE("with no thread to be had, a wait on a pool's last thread is refused") {
  const Watchdog watchdog;
  const auto pool = std::make_shared<ThreadPool>(1);
  run_on(pool, [] {}).get();
  const NoMoreThreads limit;
  const Future<void> outer = run_on(pool, [&] { run_on(pool, [] {}).get(); });
  CHECK(kind_of(outer.status()) == ErrorKind::io);
  CHECK(contains(outer.status().message(), "none can stand in"));
}

TEST_CASE("a pool that can start no thread runs a long chain of tasks without overflowing the stack") {
  const Watchdog watchdog;
  const NoMoreThreads limit;
  const auto pool = std::make_shared<ThreadPool>(1);
  Promise<int> promise;
  Future<int> last = promise.future();
  for (int i = 0; i < 50'000; ++i)
    last = last.then(pool, [](const Future<int>& done) { return done.get() + 1; });
  promise.set_value(0);
  CHECK(last.get() == 50'000);
}

TEST_CASE("with only two threads to be had, continuations still feed a full pipeline") {
  const Watchdog watchdog;
  const auto pool = std::make_shared<ThreadPool>(1);
  Runtime runtime{{.executor = pool}};
  IntGraph graph;
  graph.node("a", {}, [](ProduceContext&, const Wires&) { return Ints{}; });
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1, .backlog = 0}};
  run_on(pool, [&] { run_on(pool, [] {}).get(); }).get();

  const NoMoreThreads limit;
  Occupier occupier{*pool};
  std::vector<Future<Future<sluice::Frame>>> fed;
  fed.reserve(100);
  for (int i = 0; i < 100; ++i) fed.push_back(run_on(pool, [&, i] { return pipeline.submit(i); }));
  occupier.release();
  for (const auto& one : fed) REQUIRE_NOTHROW(one.get().get());
}

TEST_CASE("a runtime that can start no thread says so with an Error") {
  sluice::Runtime{}
      .enqueue([](Context& ctx) { return filled(ctx, 1); })
      .wait();  // The driver has threads too.
  const NoMoreThreads limit;
  CHECK(kind_of([] { sluice::Runtime{}.enqueue([](Context& ctx) { return filled(ctx, 1); }).get(); }) ==
        ErrorKind::io);
}

TEST_CASE("the library's threads block the application's signals, and the caller's mask is left alone") {
  Runtime runtime;
  Dam dam;
  const auto as_it_should = [](const auto&) {
    return is_blocked(SIGTERM) && is_blocked(SIGINT) && is_blocked(SIGUSR1) && is_blocked(SIGALRM) &&
           is_blocked(SIGCHLD) && !is_blocked(SIGSEGV);
  };
  const Future<void> held = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); });
  const Future<bool> on_watcher = held.then(sluice::inline_executor(), as_it_should);
  const Future<bool> on_pool = held.then(runtime.executor(), as_it_should);
  dam.open();
  CHECK(on_watcher.get());
  CHECK(on_pool.get());
  CHECK_FALSE(is_blocked(SIGTERM));
}

}  // namespace test
