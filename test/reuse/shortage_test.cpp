// What an allocation does when memory has run out.
#include <future>
#include <latch>

#include "reuse/fixtures.hpp"

namespace test {
namespace {

/// Leaves a temporary of `size` under held work.
void occupy(sluice::Runtime& runtime, Dam& dam, std::size_t size) {
  runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    touched(ctx, size);
  });
}

struct CountedTrims final : sluice::Resource {
  ~CountedTrims() override = default;
  void collect(std::vector<sluice::PoolStats>& /*stats*/) const override {}
  void trim() override { ++trims; }
  std::atomic<int> trims{0};
};

class SlowToFree final : public sluice::Allocator {
 public:
  explicit SlowToFree(bool cached) : cached_{cached} {}

  void* allocate(int device, std::size_t size, cudaStream_t stream) override {
    return exact_->allocate(device, size, stream);
  }
  void deallocate(int device, void* data, std::size_t size) override {
    may_free.wait();
    exact_->deallocate(device, data, size);
  }
  [[nodiscard]] bool cached() const noexcept override { return cached_; }

  std::latch may_free{1};

 private:
  bool cached_;
  std::shared_ptr<sluice::Allocator> exact_ = sluice::exact_allocator();
};

}  // namespace

TEST_CASE("an allocation waits only for the work that helps, and leaves plans and modules alone") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 4 * mebibyte})};
  const auto plans = std::make_shared<CountedTrims>();
  sluice::RuntimeLink{runtime}.attach(plans);
  Dam stuck;
  Dam helpful;
  occupy(runtime, stuck, 2 * mebibyte);
  occupy(runtime, helpful, 2 * mebibyte);
  auto asker = ask(runtime, 2 * mebibyte);
  CHECK(still_waits(asker));
  helpful.open();
  CHECK(asker.get().get().size() == 2 * mebibyte);
  CHECK(plans->trims == 0);
  stuck.open();
}

TEST_CASE("an allocation waits for memory that only an opaque product under queued work keeps") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = mebibyte})};
  Dam dam;
  runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return std::make_unique<Bytes>(touched(ctx, mebibyte));
  });
  auto asker = ask(runtime, mebibyte);
  CHECK(still_waits(asker));
  dam.open();
  CHECK(asker.get().get().size() == mebibyte);
}

TEST_CASE("an allocation waits for a scope that is still running on another thread") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = mebibyte})};
  std::future<Future<Bytes>> asker;
  runtime.enqueue([&](Context& ctx) {
    const Bytes scratch = touched(ctx, mebibyte);
    asker = ask(runtime, mebibyte);
    CHECK(still_waits(asker));
  });
  CHECK(asker.get().get().size() == mebibyte);
}

TEST_CASE("allocations are served in the order they came") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 4 * mebibyte})};
  Dam dam;
  occupy(runtime, dam, 2 * mebibyte);
  auto large = ask(runtime, 4 * mebibyte);
  CHECK(still_waits(large));
  // There is room for this one, but the first would then never fit.
  auto small = ask(runtime, mebibyte);
  CHECK(still_waits(small));
  dam.open();
  CHECK(large.get().get().size() == 4 * mebibyte);
  static_cast<void>(kind_of(small.get().status()));  // It fits only once the large one has been dropped.
}

TEST_CASE("an allocation that nothing can help fails at once, and says who holds the memory") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 8 * mebibyte, .reclaim_wait = 24h})};
  const auto tables = allocate(runtime, 6 * mebibyte, "tables");
  Dam dam;
  occupy(runtime, dam, mebibyte);
  const std::string message = allocate(runtime, 4 * mebibyte).status().message();
  CHECK(contains(message, "'tables' holds 6291456 bytes in 1 buffer"));
  CHECK_FALSE(contains(message, "recycle"));
  dam.open();
}

TEST_CASE("a loop that runs out of memory in one scope is told to recycle") {
  Runtime runtime{{.max_bytes = 4 * mebibyte, .reclaim_wait = 24h}};
  const auto loop = [&](bool recycles) {
    return runtime.enqueue([recycles](Context& ctx) {
      for (int i = 0; i < 10; ++i) {
        touched(ctx, mebibyte);
        if (recycles) ctx.recycle();
      }
    });
  };
  CHECK(contains(loop(false).status().message(), "ctx.recycle()"));
  CHECK_NOTHROW(loop(true).get());
}

TEST_CASE("an allocation gives up after reclaim_wait") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = mebibyte, .reclaim_wait = 20ms})};
  Dam dam;
  occupy(runtime, dam, mebibyte);
  CHECK(kind_of(allocate(runtime, mebibyte).status()) == ErrorKind::out_of_memory);
  dam.open();
}

TEST_CASE("of two scopes that each wait for the other's memory, the younger fails") {
  Runtime runtime{{.max_bytes = 3 * mebibyte, .reclaim_wait = 24h}};
  std::latch older_holds{1};
  std::latch both_hold{2};
  const auto take_two_steps = [&](std::latch* announce) {
    return runtime.enqueue([&](Context& ctx) {
      const Bytes first = touched(ctx, mebibyte);
      if (announce != nullptr) announce->count_down();
      both_hold.arrive_and_wait();
      touched(ctx, 2 * mebibyte);
    });
  };
  auto older = std::async(std::launch::async, take_two_steps, &older_holds);
  older_holds.wait();
  CHECK(kind_of(take_two_steps(nullptr).status()) == ErrorKind::out_of_memory);
  CHECK_NOTHROW(older.get().get());
}

TEST_CASE("an allocation goes on waiting if what it has trimmed goes to an earlier one") {
  Runtime runtime{{.max_bytes = 6 * mebibyte, .reclaim_wait = 24h}};
  const auto plans = IdleMemory::attach(runtime, 4 * mebibyte);
  std::latch older_holds{1};
  std::latch both_hold{2};
  std::atomic<bool> served{false};
  plans->after_trim = [&] { eventually([&] { return served.load(); }); };
  const auto take_two_steps = [&](std::latch* announce) {
    return runtime.enqueue([&](Context& ctx) {
      const Bytes first = touched(ctx, mebibyte);
      if (announce != nullptr) announce->count_down();
      both_hold.arrive_and_wait();
      if (announce == nullptr) std::this_thread::sleep_for(50ms);
      const Bytes second = touched(ctx, 4 * mebibyte);
      served = true;
      std::this_thread::sleep_for(50ms);
    });
  };
  auto older = std::async(std::launch::async, take_two_steps, &older_holds);
  older_holds.wait();
  CHECK_NOTHROW(take_two_steps(nullptr).get());
  CHECK_NOTHROW(older.get().get());
}

TEST_CASE("near a limit a small buffer does not pin a large segment") {
  Runtime runtime{{.max_bytes = 100 * mebibyte}};
  allocate(runtime, 64 * mebibyte).wait();
  const auto kept = allocate(runtime, 2 * mebibyte);
  CHECK(allocate(runtime, 96 * mebibyte).get().size() == 96 * mebibyte);
}

TEST_CASE(
    "frees that wait count against the limit and show in the counters, and past 64 an allocation waits") {
  NEEDS_FREE_DRIVER();
  const auto allocator = std::make_shared<SlowToFree>(false);
  Runtime runtime{{.allocator = allocator, .max_bytes = 100 * bytes}};
  std::size_t frees = 64;
  std::size_t size = bytes;
  SECTION("too many wait") {}
  SECTION("they fill the limit") { frees = 10, size = 95 * bytes; }
  for (std::size_t i = 0; i < frees; ++i) allocate(runtime, bytes).wait();
  CHECK(eventually([&] { return runtime.pool("device memory").freeing == frees; }));
  CHECK(runtime.pool("device memory").bytes_freeing == frees * bytes);
  auto asker = ask(runtime, size);
  CHECK(still_waits(asker));
  allocator->may_free.count_down();
  CHECK(asker.get().get().size() == size);
}

TEST_CASE("an allocation waits for a segment that another thread is freeing") {
  NEEDS_FREE_DRIVER();
  const auto allocator = std::make_shared<SlowToFree>(true);
  Runtime runtime{{.allocator = allocator, .max_bytes = 10 * mebibyte}};
  runtime.warm_up_buffers(sluice::Space::device, 10 * mebibyte, 1);
  auto trimmer = std::async(std::launch::async, [&] { runtime.trim(); });
  CHECK(eventually([&] { return runtime.pool("device memory").bytes_freeing == 10 * mebibyte; }));
  auto asker = ask(runtime, 2 * mebibyte);
  CHECK(still_waits(asker));
  allocator->may_free.count_down();
  trimmer.get();
  CHECK(asker.get().get().size() == 2 * mebibyte);
}

TEST_CASE("a scope inside one that holds memory goes before the allocation that waits for that memory") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 10 * mebibyte})};
  std::future<Future<Bytes>> asker;
  runtime.enqueue([&](Context& ctx) {
    const Bytes scratch = touched(ctx, 6 * mebibyte);
    asker = ask(runtime, 6 * mebibyte);
    CHECK(still_waits(asker));
    CHECK(allocate(runtime, 256).get().size() == 256);
    CHECK(still_waits(asker));
  });
  CHECK(asker.get().get().size() == 6 * mebibyte);
}

TEST_CASE("an allocation gets what a scope that is still open has recycled") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 10 * mebibyte, .reclaim_wait = 10s})};
  const auto outer = runtime.enqueue([&](Context& ctx) {
    ctx.recycle(touched(ctx, 6 * mebibyte));
    return allocate(runtime, 6 * mebibyte);
  });
  CHECK(outer.get().get().size() == 6 * mebibyte);
}

TEST_CASE("an allocation soon gives up on a running scope that holds too little") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 10 * mebibyte, .reclaim_wait = 24h})};
  const auto tables = allocate(runtime, 8 * mebibyte);
  std::future<Future<Bytes>> asker;
  runtime.enqueue([&](Context& ctx) {
    const Bytes scratch = touched(ctx, 256);
    asker = ask(runtime, 6 * mebibyte);
    CHECK(asker.wait_for(20s) == std::future_status::ready);
  });
  CHECK(kind_of(asker.get().status()) == ErrorKind::out_of_memory);
}

TEST_CASE("an allocation waits for the output of a frame that nobody holds") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 10 * mebibyte})};
  std::latch dropping{1};
  std::latch may_drop{1};
  std::latch unheld{1};
  sluice::Graph graph;
  graph.input<int>("in");
  graph.add("make", {"in"}, {"out"}, [&](Context& ctx, int /*in*/) {
    unheld.wait();
    return std::shared_ptr<Bytes>{new Bytes{touched(ctx, 8 * mebibyte)}, [&](const Bytes* output) {
                                    dropping.count_down();
                                    may_drop.wait();
                                    delete output;
                                  }};
  });
  static_cast<void>(graph.output<std::shared_ptr<Bytes>>("out"));
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  pipeline.submit(0);
  unheld.count_down();
  dropping.wait();
  auto asker = ask(runtime, 6 * mebibyte);
  CHECK(still_waits(asker));
  may_drop.count_down();
  CHECK(asker.get().get().size() == 6 * mebibyte);
}

TEST_CASE("idle memory past its bound is freed once its work ends, with no further call") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_idle_bytes = 0})};
  Dam dam;
  occupy(runtime, dam, mebibyte);
  CHECK(taken(runtime) == mebibyte);
  dam.open();
  CHECK(eventually([&] { return taken(runtime) == 0; }));
}

}  // namespace test
