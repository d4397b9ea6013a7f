#include <algorithm>
#include <array>
#include <chrono>
#include <stdexcept>
#include <thread>

#include <poll.h>

#include "support/support.hpp"
#include "support/threads.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using sluice::Promise;
using sluice::Status;

std::exception_ptr boom() { return std::make_exception_ptr(std::runtime_error{"boom"}); }

bool readable(int fd) {
  pollfd entry{fd, POLLIN, 0};
  return poll(&entry, 1, 0) == 1;
}

Detached add_up(Future<int> a, Future<int> b, std::shared_ptr<sluice::Executor> executor,
                Promise<int> result) {
  try {
    const int first = co_await a;
    result.set_value(first + co_await b.on(std::move(executor)));
  } catch (...) {
    result.set_exception(std::current_exception());
  }
}

}  // namespace

TEST_CASE("a future is pending while its stream is held, and polling it does not block") {
  Runtime runtime;
  Dam dam;
  const auto values = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return ctx.download(filled(ctx, 7));
  });
  CHECK(values.poll() == nullptr);
  CHECK_FALSE(values.wait_for(2ms));
  CHECK(values.status().message() == "pending");
  dam.open();
  CHECK(values.wait_for(std::chrono::nanoseconds::max()));
  CHECK(value_of(*values.poll()) == 7);
}

TEST_CASE("a future resolves though nobody waits for it") {
  Runtime runtime;
  const Status status = make(runtime, 1).status();
  CHECK(eventually([&] { return status.ready(); }));
}

TEST_CASE("a Status outlives its freed payload") {
  Runtime runtime;
  Future<Ints> product = make(runtime, 1);
  const Status early = product.status();
  product.wait();
  const Status late = product.status();
  CHECK(runtime.held_bytes() == bytes);
  product = {};
  CHECK(runtime.held_bytes() == 0);
  CHECK((early.ready() && late.ready()));
}

TEST_CASE("a finished future stays done when its event is reused for held work") {
  Runtime runtime;
  Dam dam;
  const Status first = make(runtime, 1).status();
  first.wait();
  const std::uint64_t events = runtime.pool("events").misses;
  const Status second = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); }).status();
  CHECK(runtime.pool("events").misses == events);
  CHECK(first.ready());
  CHECK(second.pending());
}

TEST_CASE("a thousand statuses keep no payload, input, closure, event or stream") {
  for (const bool failing : {false, true}) {
    Runtime runtime;
    const auto token = std::make_shared<int>();
    std::vector<Status> statuses;
    for (int i = 0; i < 1000; ++i) {
      const auto input =
          runtime.enqueue([&](Context& ctx) { return std::pair{ctx.allocate<int>(1), token}; });
      const auto output = runtime.enqueue([&](Context& ctx) {
        auto result = std::pair{ctx.allocate<int>(1), ctx.get(input).second};
        if (failing) throw std::runtime_error{"boom"};
        return result;
      });
      statuses.push_back(
          output.then(runtime.executor(), [token](const auto& done) { return done.get().second; }).status());
    }
    CHECK(eventually([&] { return token.use_count() == 1 && runtime.held_bytes() == 0; }));
    runtime.drain();
    CHECK(runtime.pool("events").in_use == 0);
    CHECK(runtime.pool("streams").in_use == 0);
    const auto expected = failing ? Status::State::failed : Status::State::ready;
    CHECK(eventually([&] { return std::ranges::count(statuses, expected, &Status::state) == 1000; }));
  }
}

TEST_CASE("a large or over-aligned value is stored whole") {
  struct alignas(256) Wide {
    std::array<int, 4096> values;
  };
  sluice::Runtime runtime;
  const auto wide = runtime.enqueue([](Context&) { return Wide{{5}}; });
  CHECK(reinterpret_cast<std::uintptr_t>(&wide.get()) % 256 == 0);
  CHECK(wide.get().values[0] == 5);
}

TEST_CASE("a promise resolves once, and fails its future if it is dropped") {
  Promise<std::string> promise;
  const auto text = promise.future();
  CHECK(kind_of([&] { promise.set_exception(nullptr); }) == ErrorKind::invalid_argument);
  promise.set_value(3, 'x');
  CHECK(text.get() == "xxx");
  CHECK(kind_of([&] { promise.set_value(); }) == ErrorKind::invalid_use);
  CHECK(kind_of([&] { promise.set_exception(boom()); }) == ErrorKind::invalid_use);
  const Future<void> orphan = Promise<void>{}.future();
  CHECK(kind_of(orphan.status()) == ErrorKind::cancelled);
}

TEST_CASE("an empty future or status is refused") {
  CHECK(kind_of([] { Future<int>{}.wait(); }) == ErrorKind::invalid_use);
  CHECK(kind_of([] { static_cast<void>(Status{}.ready()); }) == ErrorKind::invalid_use);
  CHECK(kind_of([] { static_cast<void>(sluice::when_all(Status{})); }) == ErrorKind::invalid_use);
}

TEST_CASE("a continuation runs on its executor, whether it is added before or after the end") {
  const auto pool = std::make_shared<sluice::ThreadPool>(1);
  const auto where = [](const Future<int>&) { return std::this_thread::get_id(); };
  Promise<int> promise;
  const auto before = promise.future().then(pool, where);
  const auto in_line = promise.future().then(sluice::inline_executor(), where);
  promise.set_value(1);
  const auto after = promise.future().then(pool, where);
  CHECK(in_line.get() == std::this_thread::get_id());
  CHECK(before.get() != std::this_thread::get_id());
  CHECK(before.get() == after.get());
}

TEST_CASE("a failure passes through continuations with its producer's name") {
  sluice::Runtime runtime;
  const auto failed =
      runtime.enqueue({.name = "first"}, [](Context&) -> int { throw std::runtime_error{"boom"}; });
  const auto passed_on = failed.then(runtime.executor(), [](const Future<int>& done) { return done.get(); });
  const auto recovered =
      failed.then(runtime.executor(), [](const Future<int>& done) { return done.status().failed(); });
  passed_on.wait();
  CHECK(passed_on.status().message() == "first: boom");
  CHECK(recovered.get());
}

TEST_CASE("a continuation that throws delivers its error, and the worker lives") {
  sluice::Runtime runtime{{.threads = 1}};
  const auto done = runtime.enqueue([](Context&) {});
  CHECK_THROWS_AS(done.then(runtime.executor(), [](const auto&) { throw std::range_error{"no"}; }).get(),
                  std::range_error);
  CHECK(done.then(runtime.executor(), [](const auto&) { return 2; }).get() == 2);
}

TEST_CASE("a continuation may wait for one queued behind it on a single thread") {
  sluice::Runtime runtime{{.threads = 1}};
  const auto done = runtime.enqueue([](Context&) {});
  const auto outer = done.then(runtime.executor(), [&](const Future<void>& first) {
    return first.then(runtime.executor(), [](const auto&) { return 5; }).get();
  });
  CHECK(outer.get() == 5);
}

TEST_CASE("a continuation on the watcher is refused a wait") {
  Runtime runtime;
  Dam dam;
  const Promise<int> never;
  const auto waiter = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); })
                          .then(sluice::inline_executor(), [&](const auto&) { never.future().wait(); });
  dam.open();
  CHECK(kind_of(waiter.status()) == ErrorKind::invalid_use);
}

TEST_CASE("a chain of a hundred thousand inline continuations does not overflow the stack") {
  Promise<int> promise;
  Future<int> last = promise.future();
  for (int i = 0; i < 100'000; ++i) {
    last = last.then(sluice::inline_executor(), [](const Future<int>& done) { return done.get() + 1; });
  }
  promise.set_value(0);
  CHECK(last.get() == 100'000);
}

TEST_CASE("when_all waits for every part, and gives the first failure") {
  Promise<int> a;
  Promise<void> b;
  const auto both = sluice::when_all(a.future(), b.future().status());
  b.set_exception(boom());
  CHECK_FALSE(both.poll());
  a.set_value(1);
  CHECK(both.status().message() == "boom");
  CHECK(sluice::when_all(std::vector{a.future(), a.future()}).poll());
  CHECK(sluice::when_all().poll());
}

TEST_CASE("a coroutine awaits futures, and catches their failures") {
  const auto pool = std::make_shared<sluice::ThreadPool>(1);
  for (const bool failing : {false, true}) {
    Promise<int> a;
    Promise<int> b;
    Promise<int> result;
    const Future<int> total = result.future();
    add_up(a.future(), b.future(), pool, std::move(result));
    a.set_value(2);
    CHECK(total.poll() == nullptr);
    failing ? b.set_exception(boom()) : b.set_value(3);
    total.wait();
    CHECK((failing ? total.status().message() == "boom" : total.get() == 5));
  }
}

TEST_CASE("a completion queue's descriptor is readable exactly while something has ended") {
  Promise<int> slow;
  Promise<int> quick;
  Promise<int> outliving;
  sluice::CompletionQueue queue;
  CHECK_FALSE(queue.pop());
  queue.add(slow.future().status(), 1);
  queue.add(quick.future().status(), 2);
  queue.add(outliving.future().status(), 3);
  CHECK_FALSE(readable(queue.fd()));
  quick.set_value(0);
  slow.set_exception(boom());
  CHECK(queue.try_pop().value().tag == 2);
  CHECK(readable(queue.fd()));
  CHECK(queue.pop().value().status.failed());
  CHECK_FALSE(readable(queue.fd()));
  CHECK_FALSE(queue.try_pop());
}

TEST_CASE("a failure that nobody looks at goes to the error handler") {
  const Reports reports;
  sluice::Runtime runtime;
  const auto thrower = [](Context&) { throw std::runtime_error{"boom"}; };
  CHECK(runtime.enqueue({.name = "seen"}, thrower).status().failed());
  CHECK(reports.text().empty());
  runtime.enqueue({.name = "unseen"}, thrower);
  CHECK(reports.text() == "nobody looked at a failed future: unseen: boom\n");
}

}  // namespace test
