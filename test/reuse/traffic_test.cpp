// An allocation that waits for memory while other work keeps coming.
#include <vector>

#include "reuse/fixtures.hpp"
#include "reuse/two_frames.hpp"

namespace test {

TEST_CASE("an allocation has plans and modules trimmed if new work keeps coming and does not help") {
  Runtime runtime{{.max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  const auto plans = IdleMemory::attach(runtime, 8 * mebibyte);
  const auto product = allocate(runtime, mebibyte);
  std::future<Future<Bytes>> asker;
  runtime.enqueue([&](Context& ctx) {
    static_cast<void>(ctx.get(product));  // A scope that holds a product may give back any amount.
    asker = ask(runtime, 10 * mebibyte);
    CHECK(eventually([&] {
      allocate(runtime, 256).wait();
      return !still_waits(asker);
    }));
  });
  CHECK(asker.get().get().size() == 10 * mebibyte);
}

TEST_CASE("a long wait leaves plans and modules alone if no new work comes") {
  Runtime runtime{{.max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  const auto plans = IdleMemory::attach(runtime, 4 * mebibyte);
  std::atomic<bool> trimmed{false};
  plans->after_trim = [&] { trimmed = true; };
  std::future<Future<Bytes>> asker;
  runtime.enqueue([&](Context& ctx) {
    const Bytes held = touched(ctx, 8 * mebibyte);
    asker = ask(runtime, 8 * mebibyte);
    std::this_thread::sleep_for(longer_than_patience);
  });
  CHECK(asker.get().get().size() == 8 * mebibyte);
  CHECK_FALSE(trimmed);
  plans->after_trim = [] {};
}

TEST_CASE("a pipeline starts no second frame on memory that an allocation is waiting for") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{{.max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  Dam dam;
  std::atomic<bool> has_waited{false};
  const auto plans = IdleMemory::attach(runtime, mebibyte);
  plans->after_trim = [&] { has_waited = true; };
  std::atomic<int> started{0};
  sluice::Pipeline<TwoFrames::Work> pipeline{runtime, TwoFrames::graph(), {.frame_bytes = 2 * mebibyte}};
  std::future<Future<Bytes>> asker;
  runtime.enqueue([&](Context& ctx) {
    const Bytes held = touched(ctx, 8 * mebibyte);
    asker = ask(runtime, 12 * mebibyte);
    CHECK(eventually([&] {
      allocate(runtime, 256).wait();
      return !still_waits(asker) || has_waited;
    }));
    pipeline.submit([&](Context& frame) {
      dam.hold(frame.stream());
      ++started;
    });
    pipeline.submit([&](Context& /*frame*/) { ++started; });
    CHECK(eventually([&] { return started > 0; }));
    CHECK(still_waits(asker));
    CHECK(started == 1);
    dam.open();
  });
  CHECK(asker.get().get().size() == 12 * mebibyte);
  pipeline.drain();
  CHECK(started == 2);
}

TEST_CASE("a scope that holds memory goes before an allocation for which the free memory is in pieces") {
  Runtime runtime{cached({.max_bytes = 8 * mebibyte, .reclaim_wait = 24h})};
  runtime.warm_up_buffers(sluice::Space::device, 2 * mebibyte, 4);
  std::vector<Future<Bytes>> halves(8);
  for (auto& half : halves) half = allocate(runtime, mebibyte);
  runtime.drain();
  for (std::size_t i = 1; i < halves.size(); i += 2) halves[i] = {};

  std::future<Future<Bytes>> asker;
  std::future<Future<void>> holder;
  runtime.enqueue([&](Context& ctx) {
    static_cast<void>(ctx.get(halves.front()));  // This gives the asker a reason to wait.
    asker = ask(runtime, 3 * mebibyte);
    CHECK(still_waits(asker));
    holder = std::async(std::launch::async, [&] {
      return runtime.enqueue([](Context& other) {
        const Bytes first = touched(other, mebibyte);
        touched(other, mebibyte);
      });
    });
    CHECK(holder.wait_for(20s) == std::future_status::ready);
    halves.clear();
  });
  CHECK_NOTHROW(holder.get().get());
  CHECK(asker.get().get().size() == 3 * mebibyte);
}

}  // namespace test
