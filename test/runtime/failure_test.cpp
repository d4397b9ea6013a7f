#include <stdexcept>
#include <thread>

#include "support/support.hpp"

namespace test {
namespace {

struct Boom : std::runtime_error {
  Boom() : std::runtime_error{"boom"} {}
};

}  // namespace

TEST_CASE("a throwing scope records no event, and fails its dependants with its own error and name") {
  const sluice_sim::ScopedReset reset;
  Runtime runtime;
  const auto thrower = runtime.enqueue({.name = "thrower"}, [](Context& ctx) -> Ints {
    filled(ctx, 1);
    throw Boom{};
  });
  bool ran = false;
  const auto dependant = runtime.enqueue({.name = "dependant"}, [&](Context& ctx) {
    ctx.get(thrower);
    ran = true;
  });
  runtime.drain();
  CHECK_FALSE(ran);
  CHECK_THROWS_AS(thrower.poll(), Boom);
  CHECK(dependant.status().error() == thrower.status().error());
  CHECK(dependant.status().producer() == "thrower");
  if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaEventRecord") == 0);
}

TEST_CASE("what a failed scope used stays out of the pools until its work drains") {
  const Reports reports;
  const sluice_sim::ScopedReset reset;
  Runtime runtime;
  Future<Ints> input = make(runtime, 1);
  input.wait();
  Dam dam;
  const auto queue_work = [&](Context& ctx) {
    dam.hold(ctx.stream());
    return plus(ctx, ctx.get(input), 1);
  };
  const auto and_throw = [&](Context& ctx) {
    queue_work(ctx);
    throw Boom{};
  };
  sluice::Status status;
  SECTION("it throws") { status = runtime.enqueue(and_throw).status(); }
  SECTION("it throws on a stream that is then destroyed") {
    status = runtime.enqueue({.stream = OwnStream{}.get()}, and_throw).status();
  }
  SECTION("it is left without a commit") {
    sluice::ScopedContext ctx{runtime};
    status = ctx.status();
    queue_work(ctx);
  }
  if (sluice_sim::active()) {
    SECTION("its record fails") {
      sluice_sim::fail({.call = "cudaEventRecord"});
      status = runtime.enqueue(queue_work).status();
    }
  }
  CHECK(status.failed());
  input = {};
  CHECK(value_of(runtime, make(runtime, 9)) == 9);
  CHECK(eventually([&] { return runtime.held_bytes() <= 2 * bytes; }));
  CHECK(runtime.held_bytes() == 2 * bytes);
  dam.open();
  CHECK(eventually([&] { return runtime.held_bytes() == 0; }));
}

TEST_CASE("a bad launch fails its scope by name, and no other") {
  Runtime runtime{{.max_bytes = 4 * bytes}};
  std::function<void(Context&)> afterwards = [](Context&) {};
  SECTION("at once") {}
  SECTION("though a scope inside it succeeds") {
    afterwards = [&](Context&) { CHECK(value_of(runtime, make(runtime, 1)) == 1); };
  }
  SECTION("though an allocation fails and is handled") {
    afterwards = [](Context& ctx) { CHECK_THROWS(ctx.allocate<int>(8 * length)); };
  }
  const auto bad = runtime.enqueue({.name = "clumsy"}, [&](Context& ctx) {
    launch_badly(ctx.stream());
    afterwards(ctx);
  });
  CHECK(kind_of(bad.status()) == ErrorKind::cuda);
  CHECK(contains(message_of([&] { bad.get(); }), "in 'clumsy' failed"));
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(value_of(runtime, make(runtime, 2)) == 2);
}

TEST_CASE("an error already pending on the thread goes to the handler, not to the next scope") {
  const Reports reports;
  Runtime runtime;
  launch_badly(OwnStream{}.get());
  CHECK(value_of(runtime, make(runtime, 1)) == 1);
  CHECK(contains(reports.text(), "outside Sluice"));
}

TEST_CASE("a device fault fails all that is pending, once, and leaves finished futures alone") {
  NEEDS_SIMULATOR();
  for (const auto waiting : {sluice::Waiting::sleeping, sluice::Waiting::polling}) {
    const sluice_sim::ScopedReset cure;
    Runtime runtime{{.waiting = waiting}};
    const auto done = make(runtime, 1);
    done.wait();
    Dam dam;
    std::atomic<int> fired{0};
    std::vector<Future<void>> pending;
    std::vector<Future<void>> continuations;
    for (int i = 0; i < 3; ++i) {
      pending.push_back(runtime.enqueue([&](Context& ctx) {
        if (i == 1) ctx.get(pending[0]);
        dam.hold(ctx.stream());
      }));
      continuations.push_back(pending.back().then(runtime.executor(), [&](const auto&) { ++fired; }));
    }
    sluice_sim::raise_fault();
    sluice::when_all(continuations).get();
    CHECK(fired == 3);
    for (const auto& future : pending) CHECK_THROWS_AS(future.poll(), sluice::DeviceFault);
    CHECK(done.status().ready());
  }
}

TEST_CASE("after a fault one error names it, nothing goes back to a pool, and later work fails at once") {
  NEEDS_SIMULATOR();
  const Reports reports;
  {
    Runtime runtime;
    const sluice::StreamLease lease = runtime.lease_stream(0);
    Future<Ints> kept = make(runtime, 1);
    const auto first = runtime.enqueue([&](Context& ctx) {
      const Ints scratch = plus(ctx, ctx.get(kept), 1);
      sluice_sim::raise_fault(cudaErrorMisalignedAddress);
    });
    CHECK(contains(first.status().message(), "cudaErrorMisalignedAddress"));
    bool ran = false;
    const auto later = runtime.enqueue([&](Context&) { ran = true; });
    CHECK_FALSE(ran);
    CHECK(later.status().error() == first.status().error());
    kept.wait();
    static_cast<void>(kept.status().state());
    kept = {};
    runtime.drain();
    CHECK(runtime.pool("device memory").idle == 0);
  }
  CHECK(reports.text().empty());
}

TEST_CASE(
    "an error in the watcher that never passes fails the work, and what it may still use is never freed") {
  NEEDS_SIMULATOR();
  const Reports reports;
  std::atomic<bool> freed{false};
  void* memory = nullptr;
  REQUIRE(cudaMalloc(&memory, bytes) == cudaSuccess);
  const OwnStream stream;
  {
    Runtime runtime;
    for (const char* call : {"cudaEventQuery", "cudaEventSynchronize"}) {
      sluice_sim::fail({.call = call, .times = 1'000'000'000});
    }
    const auto lost = runtime.enqueue({.stream = stream.get()}, [&](Context& ctx) {
      const Ints mine = ctx.adopt(static_cast<int*>(memory), length, [&](int*) { freed = true; });
    });
    CHECK(kind_of(lost.status()) == ErrorKind::cuda);
    CHECK(make(runtime, 1).status().failed());
  }
  CHECK_FALSE(freed);
  CHECK(cudaFree(memory) == cudaSuccess);
}

TEST_CASE("a passing error in the watcher fails no future") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  for (const char* call : {"cudaEventQuery", "cudaEventSynchronize"}) {
    sluice_sim::fail({.call = call, .times = 3});
  }
  CHECK(value_of(runtime, make(runtime, 1)) == 1);
  CHECK(sluice_sim::fault_fired());
}

TEST_CASE("closing drains pending work, may be done twice, and leaves no handle") {
  NEEDS_SIMULATOR();
  const sluice_sim::Live before = sluice_sim::live();
  Runtime runtime;
  Dam dam;
  const sluice::Status pending = runtime
                                     .enqueue([&](Context& ctx) {
                                       dam.hold(ctx.stream());
                                       return ctx.download(filled(ctx, 1));
                                     })
                                     .status();
  std::jthread closer{[&] { runtime.close(); }};
  CHECK(eventually([&] { return kind_of(runtime.enqueue([](Context&) {}).status()) == ErrorKind::closed; }));
  CHECK(pending.pending());
  dam.open();
  CHECK(runtime.close().empty());
  CHECK(pending.ready());
  const sluice_sim::Live after = sluice_sim::live();
  CHECK(after.streams == before.streams);
  CHECK(after.events == before.events);
  CHECK(after.allocations == before.allocations);
}

TEST_CASE("a runtime refuses to close inside its own scope") {
  Runtime runtime;
  CHECK(kind_of(runtime.enqueue([&](Context&) { runtime.close(); }).status()) == ErrorKind::invalid_use);
  CHECK(value_of(runtime, make(runtime, 1)) == 1);
}

}  // namespace test
