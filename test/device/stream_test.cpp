#include <chrono>
#include <ctime>
#include <thread>

#include "support/support.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using sluice::Waiting;

Future<cudaStream_t> note_stream(sluice::Runtime& runtime, const sluice::ScopeOptions& options = {}) {
  return runtime.enqueue(options, [](Context& ctx) { return ctx.stream(); });
}

cudaStream_t held_stream(sluice::Runtime& runtime, Dam& dam) {
  cudaStream_t stream = nullptr;
  runtime.enqueue([&](Context& ctx) { stream = dam.hold(ctx.stream()); });
  return stream;
}

}  // namespace

TEST_CASE("one stuck stream delays no other future, in either way of waiting") {
  for (const Waiting waiting : {Waiting::sleeping, Waiting::polling}) {
    Runtime runtime{{.waiting = waiting}};
    Dam dam;
    const auto stuck = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); });
    for (int i = 0; i < 5; ++i) {
      CHECK(note_stream(runtime).then(runtime.executor(), [i](const auto&) { return i; }).get() == i);
    }
    CHECK_FALSE(stuck.poll());
    dam.open();
  }
}

TEST_CASE("many waiters on held work sleep, and an idle runtime makes no call") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  Dam dam;
  const auto held = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); });
  std::vector<std::jthread> waiters;
  waiters.reserve(32);
  for (int i = 0; i < 32; ++i) waiters.emplace_back([&] { held.wait(); });
  REQUIRE(eventually([] { return sluice_sim::calls("cudaEventSynchronize") == 1; }));
  const std::uint64_t calls_while_held = sluice_sim::calls();
  const std::clock_t cpu = std::clock();
  CHECK_FALSE(held.wait_for(1s));
  CHECK(std::clock() - cpu < CLOCKS_PER_SEC / 10);
  CHECK(sluice_sim::calls() == calls_while_held);
  dam.open();
  runtime.drain();
  const std::uint64_t calls_when_idle = sluice_sim::calls();
  std::this_thread::sleep_for(20ms);
  CHECK(sluice_sim::calls() == calls_when_idle);
}

TEST_CASE("polling blocks in no call, and stops when nothing is pending") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.waiting = Waiting::polling}};
  CHECK(value_of(runtime, make(runtime, 4)) == 4);
  runtime.drain();
  const std::uint64_t calls = sluice_sim::calls();
  std::this_thread::sleep_for(20ms);
  CHECK(sluice_sim::calls() == calls);
  CHECK(sluice_sim::calls("cudaEventSynchronize") == 0);
}

TEST_CASE("below the cap a finished product keeps its stream for its first consumer") {
  Runtime runtime{{.max_streams = 2}};
  const auto product = note_stream(runtime);
  product.wait();
  CHECK(note_stream(runtime).get() != product.get());
  const auto heir = runtime.enqueue([&](Context& ctx) { return ctx.get(product) == ctx.stream(); });
  CHECK(heir.get());
}

TEST_CASE("at the cap a finished product gives its stream up before a busy one is shared") {
  Runtime runtime{{.max_streams = 2}};
  Dam dam;
  held_stream(runtime, dam);
  const auto finished = note_stream(runtime);
  finished.wait();
  CHECK(note_stream(runtime).get() == finished.get());
  dam.open();
}

TEST_CASE("past the cap a scope shares the least recently used stream that has no open scope") {
  Runtime runtime{{.max_streams = 3}};
  Dam dam;
  const sluice::StreamLease leased = runtime.lease_stream(0);
  cudaStream_t older = held_stream(runtime, dam);
  cudaStream_t newer = held_stream(runtime, dam);
  CHECK(held_stream(runtime, dam) == older);
  CHECK(held_stream(runtime, dam) == newer);
  CHECK(runtime.pool("streams").misses == 3);
}

TEST_CASE("with one stream, nested and concurrent scopes share it and stay right") {
  Runtime runtime{{.max_streams = 1}};
  std::atomic<int> right{0};
  const auto work = [&](int value) {
    for (int i = 0; i < 20; ++i) {
      const auto outer = runtime.enqueue([&](Context& ctx) {
        const Ints own = filled(ctx, value);
        return sum(ctx, own, ctx.get(make(runtime, i)));
      });
      right += value_of(runtime, outer) == value + i ? 1 : 0;
    }
  };
  {
    const std::jthread other{work, 100};
    work(200);
  }
  CHECK(right == 40);
  CHECK(runtime.pool("streams").misses == 1);
}

TEST_CASE("a scope gets the priority that it asks for, even at the cap") {
  Runtime runtime{{.max_streams = 1}};
  const auto product = make(runtime, 1);
  product.wait();
  const auto priority = runtime.enqueue({.priority = sluice::Priority::high}, [&](Context& ctx) {
    ctx.get(product);
    int value = 0;
    sluice::check(cudaStreamGetPriority(ctx.stream(), &value), "priority");
    return value;
  });
  CHECK(priority.get() < 0);
}

TEST_CASE("a leased stream is fixed: scopes run on it, and nobody else gets it") {
  Runtime runtime;
  sluice::StreamLease lease = runtime.lease_stream(0);
  cudaStream_t fixed = lease.handle();
  const auto product = note_stream(runtime, {.stream = fixed});
  CHECK(product.get() == fixed);
  CHECK(runtime.enqueue([&](Context& ctx) { return ctx.get(product) != ctx.stream(); }).get());
  lease = {};
  CHECK(note_stream(runtime).get() == fixed);
  CHECK(kind_of([&] { static_cast<void>(lease.handle()); }) == ErrorKind::invalid_use);
}

TEST_CASE("warming up only grows the pools, and trimming empties them") {
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  runtime.warm_up(4);
  runtime.warm_up(2);
  runtime.warm_up_buffers(sluice::Space::device, bytes, 4);
  runtime.warm_up_buffers(sluice::Space::host, bytes, 4);
  const std::vector products{make(runtime, 1), make(runtime, 2), make(runtime, 3), make(runtime, 4)};
  sluice::when_all(products).get();
  for (const sluice::PoolStats& pool : runtime.pool_stats()) CHECK(pool.misses == 4);
  runtime.drain();
  runtime.trim();
  for (const sluice::PoolStats& pool : runtime.pool_stats()) CHECK(pool.idle == 0);
  CHECK(runtime.pool("streams").in_use == 0);
  CHECK(value_of(runtime, products[2]) == 3);
}

TEST_CASE("invalid options are refused by name") {
  CHECK(contains(message_of([] { sluice::Runtime{{.max_streams = 0}}.drain(); }), "max_streams"));
  CHECK(contains(message_of([] { sluice::Runtime{{.devices = {99}}}.drain(); }), "no device 99"));
  CHECK(contains(message_of([] { sluice::Runtime{{.devices = {0, 0}}}.drain(); }), "listed twice"));
}

}  // namespace test
