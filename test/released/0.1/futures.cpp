// Errors, counted references, futures and executors.
#include <coroutine>
#include <mutex>
#include <set>
#include <stdexcept>
#include <vector>

#include <poll.h>

#include "harness.hpp"

namespace released {
namespace {

using sluice::Promise;
using sluice::Status;

CASE(errors_carry_a_kind_and_a_code) {
  const std::set kinds{ErrorKind::invalid_argument,
                       ErrorKind::invalid_use,
                       ErrorKind::invalid_graph,
                       ErrorKind::no_device,
                       ErrorKind::wrong_device,
                       ErrorKind::out_of_memory,
                       ErrorKind::device_fault,
                       ErrorKind::cuda,
                       ErrorKind::compile,
                       ErrorKind::io,
                       ErrorKind::cancelled,
                       ErrorKind::closed,
                       ErrorKind::forked};
  EXPECT(kinds.size() == 13);

  const sluice::Error error{ErrorKind::io, "full"};
  const std::runtime_error& standard = error;
  EXPECT(error.kind() == ErrorKind::io && error.cuda_error() == cudaSuccess);
  EXPECT(contains(standard.what(), "full"));
  EXPECT(sluice::Error{ErrorKind::cuda, "", cudaErrorNotReady}.cuda_error() == cudaErrorNotReady);
  EXPECT(sluice::OutOfMemory{"none left"}.kind() == ErrorKind::out_of_memory);
  EXPECT(sluice::DeviceFault{"broken", cudaErrorAssert}.kind() == ErrorKind::device_fault);
  EXPECT(contains(sluice::describe(std::make_exception_ptr(error)), "full"));

  EXPECT(sluice::is_fatal(cudaErrorIllegalAddress) && !sluice::is_fatal(cudaErrorInvalidValue));
  EXPECT(!kind_of([] { sluice::check(cudaSuccess, "nothing"); }));
  EXPECT(kind_of([] { sluice::check(cudaErrorInvalidValue, "a call"); }) == ErrorKind::cuda);
  EXPECT(kind_of([] { sluice::check(cudaErrorMemoryAllocation, "a call"); }) == ErrorKind::out_of_memory);
  EXPECT(sluice::cuda_allowed());
}

CASE(the_error_handler_hears_what_nobody_else_can) {
  std::mutex mutex;
  std::string heard;
  const sluice::ErrorHandler before = sluice::set_error_handler([&](const std::exception_ptr& error) {
    const std::scoped_lock lock{mutex};
    heard += sluice::describe(error);
  });
  sluice::report(std::make_exception_ptr(std::runtime_error{"reported"}));
  {
    sluice::Runtime runtime;
    runtime.enqueue([](Context&) { throw std::runtime_error{"never looked at"}; });
  }
  sluice::set_error_handler(before);
  EXPECT(contains(heard, "reported") && contains(heard, "never looked at"));
}

class Token : public sluice::Counted {
 public:
  Token() { set_references(0); }

  std::atomic<bool> ended{false};

 private:
  void unreferenced() noexcept override { ended = true; }
};

CASE(a_scope_keeps_what_it_holds_until_its_work_ends) {
  Token token;
  sluice::Runtime runtime;
  warm_up(runtime);
  Gate gate;
  std::weak_ptr<int> watched;
  {
    token.retain();
    const auto first = sluice::Ref<Token>::adopt(&token);
    sluice::Ref<sluice::Counted> second;
    EXPECT(!second);
    second = sluice::Ref<Token>{first.get()};
    EXPECT(second && first->references() == 2 && &*first == &token);
    token.retain();
    token.release();
    runtime.enqueue([&](Context& ctx) {
      const auto object = std::make_shared<int>(1);
      watched = object;
      gate.shut(ctx.stream());
      ctx.hold(object);
      ctx.hold(*second);
    });
  }
  EXPECT(!token.ended && !watched.expired());
  gate.open();
  runtime.drain();
  EXPECT(token.ended && watched.expired());
}

CASE(a_promise_resolves_its_future) {
  EXPECT(!Future<int>{}.valid() && !Status{}.valid());
  Promise<std::vector<int>> promise;
  const Future<std::vector<int>> future = promise.future();
  const Status status = future.status();
  EXPECT(future.valid() && status.valid() && future.poll() == nullptr);
  EXPECT(status.pending() && status.state() == Status::State::pending);
  EXPECT(!future.wait_for(std::chrono::milliseconds{1}) && !status.wait_for(std::chrono::milliseconds{1}));

  promise.set_value(3, 7);
  future.wait();
  status.wait();
  EXPECT(status.ready() && status.state() == Status::State::ready && status.error() == nullptr);
  EXPECT(future.get() == std::vector{7, 7, 7} && future.poll() == &future.get());
  EXPECT(kind_of([&] { promise.set_value(); }).has_value());

  Promise<void> signal;
  const Future<void> signalled = signal.future();
  EXPECT(!signalled.poll());
  signal.set_value();
  EXPECT(signalled.poll());
}

CASE(a_failure_keeps_its_original_exception) {
  Promise<int> promise;
  const auto error = std::make_exception_ptr(sluice::Error{ErrorKind::io, "unreadable"});
  promise.set_exception(error);
  const Future<int> future = promise.future();
  const Status status = future.status();
  EXPECT(status.failed() && status.state() == Status::State::failed && status.error() == error);
  EXPECT(contains(status.message(), "unreadable"));
  EXPECT(kind_of([&] { future.get(); }) == ErrorKind::io);
  EXPECT(kind_of([&] { static_cast<void>(future.poll()); }) == ErrorKind::io);

  const Future<int> abandoned = Promise<int>{}.future();
  EXPECT(kind_of([&] { abandoned.get(); }) == ErrorKind::cancelled);
}

CASE(continuations_and_joins_follow_their_futures) {
  const auto pool = std::make_shared<sluice::ThreadPool>(2);
  Promise<int> promise;
  const Future<int> doubled =
      promise.future().then(pool, [](const Future<int>& done) { return 2 * done.get(); });
  const Future<void> broken = doubled.then(sluice::inline_executor(), [](const auto&) {
    throw sluice::Error{ErrorKind::io, "in a continuation"};
  });
  const Future<void> both = sluice::when_all(promise.future(), doubled.status());
  const Future<void> all = sluice::when_all(std::vector{doubled.status(), broken.status()});
  EXPECT(!both.poll());
  promise.set_value(21);
  both.get();
  EXPECT(doubled.get() == 42);
  EXPECT(kind_of([&] { all.get(); }) == ErrorKind::io);
  EXPECT(kind_of([&] { broken.get(); }) == ErrorKind::io);
  pool->drain();
}

/// Keeps its tasks in a list through their own links, and runs them when asked.
class ManualExecutor : public sluice::Executor {
 public:
  void post(sluice::Task& task) noexcept override { task.next_task = std::exchange(first_, &task); }

  void run_all() {
    while (sluice::Task* task = first_) {
      first_ = task->next_task;
      task->run();
    }
  }

 private:
  sluice::Task* first_ = nullptr;
};

struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { EXPECT(false); }
  };
};

Detached add(const Future<int>& a, const Future<int>& b, const std::shared_ptr<sluice::Executor>& executor,
             int& sum) {
  const int first = co_await a;
  const int second = co_await b.on(executor);
  sum = first + second;
}

CASE(a_coroutine_resumes_on_the_executor_that_it_names) {
  const auto manual = std::make_shared<ManualExecutor>();
  const std::shared_ptr<sluice::Executor> executor = manual;
  Promise<int> a;
  Promise<int> b;
  const std::vector futures{a.future(), b.future()};
  int sum = 0;
  add(futures[0], futures[1], executor, sum);
  a.set_value(1);
  b.set_value(2);
  EXPECT(sum == 0);
  manual->run_all();
  EXPECT(sum == 3);
}

CASE(a_thread_pool_runs_the_applications_tasks) {
  struct Count final : sluice::Task {
    void run() noexcept override { ++runs; }
    std::atomic<int> runs{0};
  } task;
  sluice::ThreadPool pool;
  pool.post(task);
  pool.drain();
  EXPECT(task.runs == 1);
  sluice::inline_executor()->post(task);
  EXPECT(task.runs == 2);
}

CASE(a_completion_queue_gives_work_in_the_order_that_it_ends) {
  sluice::CompletionQueue queue;
  const auto readable = [&] {
    pollfd descriptor{.fd = queue.fd(), .events = POLLIN, .revents = 0};
    return poll(&descriptor, 1, 0) == 1;
  };
  Promise<void> first;
  Promise<void> second;
  queue.add(first.future().status(), 1);
  queue.add(second.future().status(), 2);
  EXPECT(!readable() && !queue.try_pop());
  second.set_value();
  first.set_value();
  EXPECT(readable());
  const sluice::Completion done = queue.try_pop().value();
  EXPECT(done.tag == 2 && done.status.ready());
  EXPECT(queue.pop().value().tag == 1);
  EXPECT(!readable() && !queue.pop());
}

}  // namespace
}  // namespace released
