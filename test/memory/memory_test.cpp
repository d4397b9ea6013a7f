#include <algorithm>
#include <thread>

#include "support/support.hpp"

namespace test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

Future<sluice::Buffer<char>> allocate(sluice::Runtime& runtime, std::size_t size,
                                      std::string_view name = "big") {
  return runtime.enqueue({.name = name}, [size](Context& ctx) { return ctx.allocate<char>(size); });
}

/// Notes the threads that free through it.
class WatchedAllocator final : public sluice::Allocator {
 public:
  void* allocate(int device, std::size_t size, cudaStream_t stream) override {
    ++live;
    return exact_->allocate(device, size, stream);
  }
  void deallocate(int device, void* data, std::size_t size) override {
    exact_->deallocate(device, data, size);
    freed_on = std::this_thread::get_id();
    --live;
  }

  std::atomic<int> live{0};
  std::atomic<std::thread::id> freed_on;

 private:
  std::shared_ptr<sluice::Allocator> exact_ = sluice::exact_allocator();
};

}  // namespace

static_assert(!std::is_copy_constructible_v<Ints> && std::is_nothrow_move_constructible_v<Ints>);
static_assert(std::is_same_v<decltype(std::declval<const Ints&>().data()), const int*>);
static_assert(std::is_same_v<decltype(std::declval<Ints&>().share().data()), const int*>);

TEST_CASE("a dropped product is not reused while a reader on another stream is held") {
  Runtime runtime;
  Dam dam;
  Future<Ints> x = make(runtime, 1);
  const auto first = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(x), 0); });
  const auto second = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return plus(ctx, ctx.get(x), 0);
  });
  first.wait();
  x = {};
  CHECK(value_of(runtime, make(runtime, 2)) == 2);
  dam.open();
  CHECK(value_of(runtime, second) == 1);
  CHECK(eventually([&] { return runtime.held_bytes() == 2 * bytes; }));
}

TEST_CASE("a buffer moved out of a taken product is kept for the taker, though its maker ends first") {
  Runtime runtime;
  runtime.warm_up_buffers(sluice::Space::device, bytes, 2);
  Dam before_maker;
  Dam before_taker;
  const auto make_late = [&](Context& ctx) {
    before_maker.hold(ctx.stream());
    return filled(ctx, 1);
  };
  const auto read_late = [&](Context& ctx, const Ints& in) {
    before_taker.hold(ctx.stream());
    return plus(ctx, in, 1);
  };
  sluice::Status made;
  Future<Ints> taker;
  SECTION("nested, and dropped inside the scope") {
    auto product = runtime.enqueue([&](Context& ctx) { return std::pair{make_late(ctx), 0}; });
    made = product.status();
    taker = runtime.enqueue({.inherit = false}, [&](Context& ctx) {
      const Ints owned = std::move(ctx.take(product).first);
      return read_late(ctx, owned);
    });
  }
  SECTION("dropped after the commit") {
    auto product = runtime.enqueue(make_late);
    made = product.status();
    sluice::ScopedContext ctx{runtime, {.inherit = false}};
    const Ints owned = std::move(ctx.take(product));
    taker = ctx.commit(read_late(ctx, owned));
  }
  before_maker.open();
  made.wait();
  CHECK(runtime.held_bytes() == 2 * bytes);
  before_taker.open();
  CHECK(value_of(runtime, taker) == 2);
}

TEST_CASE("reading a product holds all that is nested in it") {
  Runtime runtime;
  Dam dam;
  auto tree = runtime.enqueue([](Context& ctx) {
    std::vector<std::unique_ptr<Ints>> leaves;
    leaves.push_back(std::make_unique<Ints>(filled(ctx, 1)));
    return leaves;
  });
  tree.wait();
  const auto reader = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return plus(ctx, *ctx.get(tree)[0], 0);
  });
  tree = {};
  CHECK(runtime.held_bytes() == 2 * bytes);
  dam.open();
  CHECK(value_of(runtime, reader) == 1);
}

TEST_CASE("a used buffer, and one dropped or released under queued work, is kept until that work ends") {
  Runtime runtime;
  Ints kept;
  runtime.enqueue([&](Context& ctx) { kept = filled(ctx, 1); }).get();
  Dam dam;
  const auto read_kept = [&](const std::function<void(Context&)>& after) {
    return runtime.enqueue([&](Context& ctx) {
      dam.hold(ctx.stream());
      Ints copy = plus(ctx, kept, 0);
      after(ctx);
      return copy;
    });
  };
  Future<Ints> reader;
  SECTION("used") {
    reader = read_kept([&](Context& ctx) { ctx.use(kept); });
    kept = {};
  }
  SECTION("dropped inside the scope") {
    reader = read_kept([&](Context&) { kept = {}; });
  }
  SECTION("released") {
    reader = read_kept([](Context&) {});
    kept.release();
    CHECK(kind_of([&] { static_cast<void>(kept.data()); }) == ErrorKind::invalid_use);
  }
  CHECK(runtime.held_bytes() == 2 * bytes);
  dam.open();
  CHECK(value_of(runtime, reader) == 1);
  CHECK(runtime.held_bytes() == bytes);
}

TEST_CASE("pinned memory is not reused under a queued upload, even on the same stream") {
  Runtime runtime;
  const sluice::StreamLease stream = runtime.lease_stream(0);
  Dam dam;
  dam.hold(stream.handle());
  const auto upload = [&](int value) {
    sluice::HostBuffer<int> values = runtime.allocate_host<int>(length);
    std::ranges::fill(values, value);
    return runtime.enqueue({.stream = stream.handle()}, [&](Context& ctx) { return ctx.upload(values); });
  };
  const auto ones = upload(1);
  const auto twos = upload(2);
  dam.open();
  CHECK(value_of(runtime, ones) == 1);
  CHECK(value_of(runtime, twos) == 2);
}

TEST_CASE("an upload of pageable memory is staged before the call returns") {
  Runtime runtime;
  Dam dam;
  std::vector<int> values(length, 1);
  const auto uploaded = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return ctx.upload(values);
  });
  std::ranges::fill(values, 2);
  dam.open();
  CHECK(value_of(runtime, uploaded) == 1);
}

TEST_CASE("zeros clears memory that was used before") {
  Runtime runtime;
  make(runtime, 7).wait();
  CHECK(value_of(runtime, runtime.enqueue([](Context& ctx) { return ctx.zeros<int>(length); })) == 0);
}

TEST_CASE("empty buffers travel like any other, and impossible sizes are refused") {
  Runtime runtime;
  CHECK(runtime.enqueue([](Context& ctx) { return ctx.download(ctx.upload(std::vector<int>{})); })
            .get()
            .empty());
  const auto overflow = runtime.enqueue([](Context& ctx) { return ctx.allocate<int>(~std::size_t{0} / 2); });
  CHECK(kind_of(overflow.status()) == ErrorKind::invalid_argument);
  CHECK_THROWS_AS(allocate(runtime, ~std::size_t{0}).get(), sluice::OutOfMemory);
}

TEST_CASE("a shared handle keeps the memory after its buffer and runtime are gone") {
  NEEDS_SIMULATOR();
  const auto allocations = sluice_sim::live().allocations;
  sluice::SharedBuffer<int> shared;
  Future<Ints> future;
  sluice::StreamLease lease;
  {
    Runtime runtime;
    lease = runtime.lease_stream(0);
    shared = make(runtime, 1).get().share();
    future = make(runtime, 2);
  }
  lease = {};
  CHECK(future.get().size() == length);
  CHECK(sluice_sim::live().allocations == allocations + 2);
  shared = {};
  future = {};
  CHECK(sluice_sim::live().allocations == allocations);
}

TEST_CASE("an allocator hook serves every buffer, and frees away from the dropping thread") {
  const auto allocator = std::make_shared<WatchedAllocator>();
  Runtime runtime{{.allocator = allocator}};
  Future<Ints> product = make(runtime, 3);
  CHECK(value_of(runtime, product) == 3);
  CHECK(allocator->live == 1);
  product = {};
  runtime.drain();
  CHECK(allocator->live == 0);
  CHECK(allocator->freed_on.load() != std::this_thread::get_id());
}

TEST_CASE("the stream-ordered allocator serves readers on several streams") {
  Runtime runtime{{.allocator = sluice::async_allocator()}};
  for (int i = 0; i < 10; ++i) {
    const auto x = make(runtime, i);
    const auto left = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(x), 1); });
    const auto right = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(x), 2); });
    const auto both = runtime.enqueue([&](Context& ctx) { return sum(ctx, ctx.get(left), ctx.get(right)); });
    CHECK(value_of(runtime, both) == (2 * i) + 3);
  }
  CHECK(runtime.close().empty());
}

TEST_CASE("at its byte limit a runtime reclaims idle memory, then throws and stays usable") {
  Runtime runtime{{.max_bytes = 100 * mebibyte}};
  allocate(runtime, 90 * mebibyte).wait();
  const auto kept = allocate(runtime, 40 * mebibyte);
  CHECK(kept.get().size() == 40 * mebibyte);
  const auto refused = allocate(runtime, 70 * mebibyte);
  CHECK_THROWS_AS(refused.get(), sluice::OutOfMemory);
  CHECK(contains(refused.status().message(), "limit of 104857600"));
  CHECK(allocate(runtime, (60 * mebibyte) - 1).get().size() == (60 * mebibyte) - 1);
}

TEST_CASE("pinned memory has a limit of its own, and rounding wastes at most a sixteenth") {
  Runtime runtime{{.allocator = sluice::caching_allocator(), .max_pinned_bytes = 10 * mebibyte}};
  const auto kept = runtime.allocate_host<char>((8 * mebibyte) + 1);
  CHECK(runtime.pool("pinned memory").bytes_in_use == 17 * mebibyte / 2);
  CHECK_THROWS_AS(runtime.allocate_host<char>(2 * mebibyte), sluice::OutOfMemory);
  CHECK(runtime.allocate_host<char>(mebibyte).size() == mebibyte);
}

TEST_CASE("a device with no stream-ordered allocation says what to use instead") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.allocator = sluice::async_allocator()}};
  sluice_sim::fail({.call = "cudaMallocAsync", .error = cudaErrorNotSupported});
  CHECK(contains(make(runtime, 1).status().message(), "use the caching allocator"));
  CHECK(value_of(runtime, make(runtime, 2)) == 2);
}

TEST_CASE("when the device is full every attached pool is trimmed, and the allocation is tried once more") {
  NEEDS_SIMULATOR();
  struct Hoard final : sluice::Resource {
    ~Hoard() override = default;
    void collect(std::vector<sluice::PoolStats>&) const override {}
    void trim() override { kept = {}; }
    Future<sluice::Buffer<char>> kept;
  };
  sluice_sim::set_memory_size(0, 100 * mebibyte);
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  const auto hoard = std::make_shared<Hoard>();
  sluice::RuntimeLink{runtime}.attach(hoard);
  hoard->kept = allocate(runtime, 90 * mebibyte);
  hoard->kept.wait();
  CHECK(allocate(runtime, 40 * mebibyte).get().size() == 40 * mebibyte);
  const std::uint64_t calls = sluice_sim::calls("cudaMalloc");
  CHECK_THROWS_AS(allocate(runtime, 200 * mebibyte).get(), sluice::OutOfMemory);
  CHECK(sluice_sim::calls("cudaMalloc") == calls + 2);
  CHECK(value_of(runtime, make(runtime, 1)) == 1);
}

TEST_CASE("a host that runs far ahead of the device waits for memory instead of failing") {
  Runtime runtime{{.max_bytes = 4 * bytes, .reclaim_wait = std::chrono::seconds{20}}};
  Future<Ints> last = make(runtime, 0);
  for (int i = 0; i < 30; ++i)
    last = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(last), 1); });
  CHECK(value_of(runtime, last) == 30);
}

TEST_CASE("idle memory stays within its bound, and the longest idle goes first") {
  Runtime runtime{{.allocator = sluice::caching_allocator(), .max_idle_bytes = 3 * mebibyte}};
  for (const std::size_t size : {mebibyte, 2 * mebibyte, mebibyte / 2}) {
    allocate(runtime, size).wait();
    runtime.drain();
  }
  CHECK(runtime.pool("device memory").bytes_idle == 5 * mebibyte / 2);
}

TEST_CASE("close names what is still held, by producer and device") {
  Runtime runtime;
  const std::vector kept{allocate(runtime, 100, "tables"), allocate(runtime, 200, "tables")};
  allocate(runtime, 400, "dropped");
  const std::vector<sluice::HeldMemory> held = runtime.close();
  REQUIRE(held.size() == 1);
  CHECK(held[0].producer == "tables");
  CHECK(held[0].device == 0);
  CHECK((held[0].buffers == 2 && held[0].bytes == 300));
}

}  // namespace test
