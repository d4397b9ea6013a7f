// What the timelines promise about futures, devices and waits.
#include <future>
#include <latch>

#include <catch2/generators/catch_generators.hpp>

#include "reuse/fixtures.hpp"

namespace test {

TEST_CASE("a future is never ready before one that its scope read") {
  Runtime runtime{{.waiting = GENERATE(sluice::Waiting::sleeping, sluice::Waiting::polling)}};
  int late = 0;
  for (int round = 0; round < 200; ++round) {
    const auto left = make(runtime, 1);
    const auto right = make(runtime, 2);
    runtime.enqueue([&](Context& ctx) { return sum(ctx, ctx.get(left), ctx.get(right)); }).wait();
    late += left.status().pending() || right.status().pending() ? 1 : 0;
  }
  CHECK(late == 0);
}

TEST_CASE("a future waits for an input whose own thread is busy resolving it") {
  Runtime runtime;
  const OwnStream own;
  Dam dam;
  std::latch resolving{1};
  std::latch may_go_on{1};
  const auto blocker = make(runtime, 0, {.stream = dam.hold(own.get())});
  blocker.then(sluice::inline_executor(), [&](const auto& /*ended*/) {
    resolving.count_down();
    may_go_on.wait();
  });
  const auto input = make(runtime, 1, {.stream = own.get()});
  dam.open();
  resolving.wait();
  const auto reader = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(input), 1); });
  CHECK_FALSE(reader.wait_for(50ms));
  may_go_on.count_down();
  reader.wait();
  CHECK(input.status().ready());
}

TEST_CASE("a scope that names its device starts with it current, and sets it only if it is not") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  const auto current = [&] {
    return runtime
        .enqueue({.device = 1},
                 [](Context& /*ctx*/) {
                   int device = -1;
                   sluice::check(cudaGetDevice(&device), "cudaGetDevice");
                   return device;
                 })
        .get();
  };
  CHECK(current() == 1);
  const sluice::DeviceGuard guard{1};
  const std::uint64_t sets = sluice_sim::calls("cudaSetDevice");
  CHECK(current() == 1);
  CHECK(sluice_sim::calls("cudaSetDevice") == sets);
}

TEST_CASE("a scope and a hand-off accept the legacy stream, on the scope's device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  const auto product = make(runtime, 5, {.device = 1, .stream = cudaStreamLegacy});
  CHECK(product.get().device() == 1);
  const auto next = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(product), 1); });
  sluice::HostBuffer<int> seen = runtime.allocate_host<int>(length);
  {
    const sluice::Handoff<Ints> lent{runtime, next, cudaStreamLegacy};
    const sluice::DeviceGuard guard{1};
    CHECK(cudaMemcpyAsync(seen.data(), lent->data(), bytes, cudaMemcpyDefault, cudaStreamLegacy) ==
          cudaSuccess);
  }
  runtime.drain();
  CHECK(value_of(seen) == 6);
}

TEST_CASE("a product of host code that two runtimes have read cannot be taken") {
  Runtime first;
  Runtime second;
  sluice::Promise<int> promise;
  promise.set_value(1);
  Future<int> product = promise.future();
  second.enqueue([&](Context& ctx) { ctx.get(product); }).get();
  CHECK(contains(first.enqueue([&](Context& ctx) { ctx.take(product); }).status().message(),
                 "more than one runtime"));
}

TEST_CASE("constants that read each other on two threads are refused, and do not hang") {
  Runtime runtime;
  std::latch both_making{2};
  std::atomic<int> makers{0};
  std::array<std::optional<sluice::Constant<int>>, 2> constants;
  for (const std::size_t i : {0, 1}) {
    constants[i].emplace(runtime, "circular", [&, i](Context& ctx) {
      if (++makers <= 2) both_making.arrive_and_wait();
      return ctx.get(*constants[1 - i]);
    });
  }
  auto other = std::async(std::launch::async, [&] { return constants[1]->on_device(0).status().message(); });
  CHECK(contains(constants[0]->on_device(0).status().message(), "reads itself"));
  CHECK(contains(other.get(), "reads itself"));
}

TEST_CASE("an inline continuation may wait for a later one on the same future") {
  sluice::Promise<int> promise;
  Future<int> later;
  const auto earlier =
      promise.future().then(sluice::inline_executor(), [&](const auto&) { return later.get() + 1; });
  later =
      promise.future().then(sluice::inline_executor(), [](const Future<int>& value) { return value.get(); });
  promise.set_value(1);
  CHECK(earlier.get() == 2);
}

TEST_CASE("a stream that is made anew has waited for nothing") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  Dam dam;
  const auto held = [&](Context& ctx) {
    dam.hold(ctx.stream());
    return filled(ctx, 7);
  };
  const auto first = runtime.enqueue(held);
  const auto second = runtime.enqueue(held);
  // The stream waits for the first, and is then given back with nothing queued.
  sluice_sim::fail({.call = "cudaStreamWaitEvent", .nth = 2});
  const auto failed = runtime.enqueue([&](Context& ctx) {
    ctx.get_remote(first);
    ctx.get_remote(second);
    static_cast<void>(ctx.stream());
  });
  CHECK(kind_of(failed.status()) == ErrorKind::cuda);
  runtime.trim();
  const auto waits = sluice_sim::calls("cudaStreamWaitEvent");
  const auto read = runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get_remote(first)); });
  CHECK(sluice_sim::calls("cudaStreamWaitEvent") == waits + 1);
  dam.open();
  CHECK(value_of(read.get()) == 7);
}

}  // namespace test
