#include <latch>
#include <memory_resource>
#include <thread>

#include "support/support.hpp"

namespace test {
namespace {

/// Sees when a runtime goes through its list of resources. It attaches one that is gone at once, whose memory
/// then comes back only when the runtime removes it from that list.
class ListProbe final : public std::pmr::memory_resource {
 public:
  void attach_to(const sluice::Runtime& runtime) {
    sluice::RuntimeLink{runtime}.attach(std::allocate_shared<Idle>(std::pmr::polymorphic_allocator<>{this}));
  }

  /// How many have been removed since the last call.
  std::size_t take_removed() { return removed_.exchange(0); }

 private:
  struct Idle final : sluice::Resource {
    void collect(std::vector<sluice::PoolStats>& /*stats*/) const override {}
    void trim() override {}
    void close() override {}
  };

  void* do_allocate(std::size_t size, std::size_t alignment) override {
    return std::pmr::new_delete_resource()->allocate(size, alignment);
  }
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(block, size, alignment);
    ++removed_;
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::atomic<std::size_t> removed_{0};
};

/// A product whose stream is held.
struct Source {
  explicit Source(sluice::Runtime& runtime, int value = 1)
      : product{runtime.enqueue([&](Context& ctx) {
          stream = dam.hold(ctx.stream());
          return filled(ctx, value);
        })} {}

  Dam dam;
  cudaStream_t stream = nullptr;
  Future<Ints> product;
};

/// Reads a product, and notes the stream that it then has.
struct Reader {
  Reader(sluice::Runtime& runtime, const Future<Ints>& input, int offset,
         const sluice::ScopeOptions& options = {})
      : product{runtime.enqueue(options, [&](Context& ctx) {
          Ints out = plus(ctx, ctx.get(input), offset);
          stream = ctx.stream();
          return out;
        })} {}

  cudaStream_t stream = nullptr;
  Future<Ints> product;
};

Future<Ints> double_in_place(sluice::Runtime& runtime, Future<Ints>& input) {
  return runtime.enqueue([&](Context& ctx) {
    Ints& values = ctx.take(input);
    affine(ctx.stream(), values.data(), values.data(), length, 2, 0);
    return std::move(values);
  });
}

}  // namespace

TEST_CASE("the first consumer gets its input's stream, and a second gets another and a wait") {
  const sluice_sim::ScopedReset reset;
  Runtime runtime;
  Source source{runtime};
  const Reader first{runtime, source.product, 10};
  CHECK(first.stream == source.stream);
  if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaStreamWaitEvent") == 0);
  const Reader second{runtime, source.product, 20};
  CHECK(second.stream != source.stream);
  if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaStreamWaitEvent") == 1);
  CHECK_FALSE(second.product.wait_for(std::chrono::milliseconds{20}));
  source.dam.open();
  CHECK(value_of(runtime, first.product) == 11);
  CHECK(value_of(runtime, second.product) == 21);
}

TEST_CASE("asking for the stream first gives a fresh one, and leaves the input's to the next consumer") {
  Runtime runtime;
  Source source{runtime};
  const auto early = runtime.enqueue([&](Context& ctx) {
    CHECK(ctx.stream() != source.stream);
    return plus(ctx, ctx.get(source.product), 1);
  });
  const Reader declining{runtime, source.product, 2, {.inherit = false}};
  CHECK(declining.stream != source.stream);
  CHECK(Reader{runtime, source.product, 0}.stream == source.stream);
  source.dam.open();
  CHECK(value_of(runtime, early) == 2);
  CHECK(value_of(runtime, declining.product) == 3);
}

TEST_CASE("a join waits for both of its branches") {
  Runtime runtime;
  Source left{runtime, 1};
  Source right{runtime, 2};
  const auto joined = runtime.enqueue([&](Context& ctx) {
    const Ints& first = ctx.get(left.product);
    Ints total = sum(ctx, first, ctx.get(right.product));
    CHECK(ctx.stream() == left.stream);
    return total;
  });
  left.dam.open();
  left.product.wait();
  CHECK_FALSE(joined.wait_for(std::chrono::milliseconds{20}));
  right.dam.open();
  CHECK(value_of(runtime, joined) == 3);
}

TEST_CASE("of many consumers on many threads exactly one inherits") {
  Runtime runtime;
  const Source source{runtime};
  std::atomic<int> heirs{0};
  std::latch start{8};
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      heirs += Reader{runtime, source.product, 0}.stream == source.stream ? 1 : 0;
    });
  }
  threads.clear();
  CHECK(heirs == 1);
}

TEST_CASE("a host-only scope touches no stream, records no event and is ready at once") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  const auto first = runtime.enqueue([](Context&) { return 20; });
  const auto second = runtime.enqueue([&](Context& ctx) { return ctx.get(first) + 1; });
  REQUIRE(second.poll() != nullptr);
  CHECK(second.get() == 21);
  CHECK(runtime.pool("streams").misses + sluice_sim::calls("cudaEventRecord") == 0);
}

TEST_CASE("a product that is not yet published is pending, and reading it is refused") {
  Runtime runtime;
  const sluice::Promise<Ints> promise;
  CHECK(kind_of(Reader{runtime, promise.future(), 0}.product.status()) == ErrorKind::invalid_use);
  sluice::ScopedContext ctx{runtime};
  Ints values = filled(ctx, 6);
  const sluice::Status status = ctx.status();
  CHECK_FALSE(status.wait_for(std::chrono::milliseconds{5}));
  const Future<Ints> committed = ctx.commit(std::move(values));
  CHECK(value_of(runtime, committed) == 6);
  CHECK(status.ready());
}

TEST_CASE("a committed ScopedContext cannot be used again") {
  Runtime runtime;
  sluice::ScopedContext ctx{runtime};
  ctx.commit().get();
  CHECK(kind_of([&] { static_cast<void>(ctx.stream()); }) == ErrorKind::invalid_use);
  CHECK(kind_of([&] { static_cast<void>(ctx.allocate_host<int>(1)); }) == ErrorKind::invalid_use);
  CHECK(kind_of([&] { ctx.commit(); }) == ErrorKind::invalid_use);
}

TEST_CASE("in-place work is ordered after every reader, even one that failed") {
  const Reports reports;
  Runtime runtime;
  Future<Ints> x = make(runtime, 3);
  Dam dam;
  Ints seen;
  bool failing = false;
  SECTION("a reader that succeeds") {}
  SECTION("a reader that throws") { failing = true; }
  runtime.enqueue({.inherit = false}, [&](Context& ctx) {
    dam.hold(ctx.stream());
    seen = plus(ctx, ctx.get(x), 0);
    if (failing) throw std::runtime_error{"boom"};
  });
  const auto doubled = double_in_place(runtime, x);
  CHECK_FALSE(doubled.wait_for(std::chrono::milliseconds{20}));
  dam.open();
  CHECK(value_of(runtime, doubled) == 6);
  CHECK(value_of(runtime.enqueue([&](Context& ctx) { return ctx.download(seen); }).get()) == 3);
}

TEST_CASE("a taken product cannot be read again, and one being read cannot be taken") {
  Runtime runtime;
  Future<Ints> x = make(runtime, 3);
  runtime
      .enqueue([&](Context& ctx) {
        ctx.get(x);
        CHECK(contains(double_in_place(runtime, x).status().message(), "while an open scope is reading it"));
      })
      .get();
  CHECK(value_of(runtime, double_in_place(runtime, x)) == 6);
  CHECK(contains(message_of([&] { x.get(); }), "was taken"));
  CHECK(kind_of(Reader{runtime, x, 0}.product.status()) == ErrorKind::invalid_use);
}

TEST_CASE("a constant uploads once, and readers on any stream wait for it") {
  Runtime runtime;
  Dam dam;
  std::atomic<int> uploads{0};
  const sluice::Constant<Ints> table{runtime, "table", [&](Context& ctx) {
                                       ++uploads;
                                       dam.hold(ctx.stream());
                                       return filled(ctx, 5);
                                     }};
  std::vector<Future<Ints>> readers(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(readers.size());
    for (auto& reader : readers) {
      threads.emplace_back(
          [&] { reader = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(table), 1); }); });
    }
  }
  CHECK_FALSE(readers[0].wait_for(std::chrono::milliseconds{20}));
  dam.open();
  for (const auto& reader : readers) CHECK(value_of(runtime, reader) == 6);
  CHECK(uploads == 1);
}

TEST_CASE("a constant can be replaced under work in flight, and a failed upload is tried again") {
  Runtime runtime;
  Dam dam;
  sluice::Constant<Ints> table{runtime, "table", [](Context& ctx) { return filled(ctx, 1); }};
  const auto read = [&](Context& ctx) { return plus(ctx, ctx.get(table), 0); };
  const auto old = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return read(ctx);
  });
  int tries = 0;
  table.replace([&](Context& ctx) {
    if (++tries == 1) throw std::runtime_error{"not yet"};
    return filled(ctx, 2);
  });
  CHECK(runtime.enqueue(read).status().message() == "table: not yet");
  CHECK(value_of(runtime, runtime.enqueue(read)) == 2);
  dam.open();
  CHECK(value_of(runtime, old) == 1);
  CHECK(runtime.close().size() == 1);
}

TEST_CASE("making a constant does not go through all the earlier ones, yet dropped resources are forgotten") {
  constexpr std::size_t count = 2000;
  ListProbe probe;
  Runtime runtime;
  std::vector<sluice::Constant<int>> constants;
  std::size_t visited = 0;
  std::size_t forgotten = 0;
  while (constants.size() < count) {
    probe.attach_to(runtime);
    constants.emplace_back(runtime, "one", [](Context& /*ctx*/) { return 1; });
    const std::size_t removed = probe.take_removed();
    forgotten += removed;
    if (removed > 0) visited += constants.size();
  }
  CHECK(visited <= 4 * count);
  CHECK(forgotten >= count / 2);
}

TEST_CASE("one runtime reads another's product") {
  Runtime first;
  Runtime second;
  Source source{first};
  const Reader reader{second, source.product, 1};
  CHECK(reader.stream != source.stream);
  source.dam.open();
  CHECK(value_of(second, reader.product) == 2);
  CHECK(contains(double_in_place(first, source.product).status().message(), "more than one runtime"));
}

}  // namespace test
