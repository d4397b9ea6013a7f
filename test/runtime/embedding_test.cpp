#include <thread>

#include "support/support.hpp"

namespace test {

TEST_CASE("the library names no default stream and never synchronises the device") {
  const sluice_sim::ScopedReset reset;
  Runtime runtime;
  Dam dam;
  if (!sluice_sim::active()) dam.hold(cudaStreamLegacy);
  const auto result = runtime.enqueue([](Context& ctx) {
    const Ints uploaded = ctx.upload(std::vector<int>(length, 4));
    return ctx.download(sum(ctx, uploaded, filled(ctx, 0)));
  });
  CHECK(value_of(result.get()) == 4);
  dam.open();
  runtime.close();
  if (sluice_sim::active()) CHECK_FALSE((sluice_sim::used_legacy_stream() || sluice_sim::used_device_sync()));
}

TEST_CASE("a scope runs on the caller's stream, which its consumers wait for but never take") {
  Runtime runtime;
  Dam dam;
  std::optional<OwnStream> own{std::in_place};
  cudaStream_t handle = dam.hold(own->get());
  const auto product = runtime.enqueue({.stream = handle}, [&](Context& ctx) {
    CHECK(ctx.stream() == handle);
    return filled(ctx, 1);
  });
  own.reset();
  const auto consumer = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(product), 1); });
  CHECK_FALSE(consumer.wait_for(std::chrono::milliseconds{20}));
  dam.open();
  CHECK(value_of(runtime, consumer) == 2);
}

TEST_CASE("a product may be a handle, whose type is a pointer to an incomplete one") {
  Runtime runtime;
  const OwnStream own;
  CHECK(runtime.enqueue({.stream = own.get()}, [](Context& ctx) { return ctx.stream(); }).get() == own.get());
}

TEST_CASE("a new stream with a dead one's handle value gets no shortcut") {
  NEEDS_SIMULATOR();
  sluice_sim::set_reuse();
  Runtime runtime;
  Dam dam;
  cudaStream_t old_handle = nullptr;
  std::uint64_t old_id = 0;
  const auto product = runtime.enqueue({.stream = OwnStream{}.get()}, [&](Context& ctx) {
    old_handle = dam.hold(ctx.stream());
    old_id = ctx.stream_id();
    filled(ctx, 7);
    return filled(ctx, 1);
  });
  const OwnStream twin;
  REQUIRE(twin.get() == old_handle);
  const auto unrelated = make(runtime, 2, {.stream = twin.get()});
  unrelated.wait();
  const auto consumer = runtime.enqueue({.stream = twin.get()}, [&](Context& ctx) {
    CHECK(ctx.stream_id() != old_id);
    return plus(ctx, ctx.get(product), 1);
  });
  dam.open();
  CHECK(value_of(runtime, consumer) == 2);
  CHECK(value_of(runtime, unrelated) == 2);
}

TEST_CASE("a default stream, and one under capture, are refused before the function runs") {
  Runtime runtime;
  const auto run_on = [&](cudaStream_t stream) {
    return runtime.enqueue({.stream = stream}, [](Context&) { FAIL_CHECK("it ran"); }).status().message();
  };
  CHECK(contains(run_on(nullptr), "default stream"));
  CHECK(contains(run_on(cudaStreamPerThread), "default stream"));
  const OwnStream own;
  REQUIRE(cudaStreamBeginCapture(own.get(), cudaStreamCaptureModeGlobal) == cudaSuccess);
  CHECK(contains(run_on(own.get()), "graph capture"));
  // Work on other streams, and the allocations that it needs, leave the capture whole.
  CHECK(value_of(runtime, make(runtime, 1)) == 1);
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamEndCapture(own.get(), &graph) == cudaSuccess);
  cudaGraphDestroy(graph);
}

TEST_CASE("a leased stream may be captured after a scope on it has failed") {
  Runtime runtime;
  const sluice::StreamLease lease = runtime.lease_stream(0);
  Dam dam;
  const auto failed = runtime.enqueue({.stream = lease.handle()}, [&](Context& ctx) {
    dam.hold(ctx.stream());
    filled(ctx, 1);
    throw std::runtime_error{"boom"};
  });
  CHECK(failed.status().failed());
  REQUIRE(cudaStreamBeginCapture(lease.handle(), cudaStreamCaptureModeThreadLocal) == cudaSuccess);
  dam.open();
  runtime.drain();
  cudaGraph_t graph = nullptr;
  REQUIRE(cudaStreamEndCapture(lease.handle(), &graph) == cudaSuccess);
  cudaGraphDestroy(graph);
  CHECK(value_of(runtime, make(runtime, 1)) == 1);
}

TEST_CASE("adopted memory is deleted once, after its last reader, away from the dropping thread") {
  Runtime runtime;
  const OwnStream own;
  int* data = nullptr;
  REQUIRE(cudaMalloc(reinterpret_cast<void**>(&data), bytes) == cudaSuccess);
  fill(own.get(), data, length, 8);
  std::atomic<int> deleted{0};
  const auto deleter = [&, dropper = std::this_thread::get_id()](int* pointer) {
    deleted += cudaFree(pointer) == cudaSuccess && std::this_thread::get_id() != dropper ? 1 : 100;
  };
  auto adopted =
      runtime.enqueue({.stream = own.get()}, [&](Context& ctx) { return ctx.adopt(data, length, deleter); });
  Dam dam;
  const auto reader = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return plus(ctx, ctx.get(adopted), 1);
  });
  adopted.wait();
  adopted = {};
  CHECK(deleted == 0);
  dam.open();
  CHECK(value_of(runtime, reader) == 9);
  runtime.drain();
  CHECK(deleted == 1);

  int on_host = 0;
  const auto refused = runtime.enqueue([&](Context& ctx) { return ctx.adopt(&on_host, 1, deleter); });
  CHECK(contains(refused.status().message(), "not device memory"));
}

TEST_CASE("a hand-off orders a foreign stream after a product, and keeps it until that stream has passed") {
  Runtime runtime;
  const OwnStream own;
  Dam before;
  Dam after;
  sluice::HostBuffer<int> seen = runtime.allocate_host<int>(length);
  {
    const auto product = runtime.enqueue([&](Context& ctx) {
      before.hold(ctx.stream());
      return filled(ctx, 3);
    });
    const sluice::Handoff<Ints> lent{runtime, product, own.get()};
    after.hold(own.get());
    CHECK(cudaMemcpyAsync(seen.data(), lent->data(), bytes, cudaMemcpyDefault, own.get()) == cudaSuccess);
    before.open();
    product.wait();
  }
  CHECK(runtime.held_bytes() == bytes);
  after.open();
  runtime.drain();
  CHECK(value_of(seen) == 3);
  CHECK(runtime.held_bytes() == 0);
}

}  // namespace test
