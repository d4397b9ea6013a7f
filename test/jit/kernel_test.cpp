#include <algorithm>
#include <array>
#include <future>
#include <optional>
#include <utility>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sluice/runtime/runtime.hpp>
#include <sluice/runtime/scoped_context.hpp>
#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

#include "jit/answer.hpp"
#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::Context;
using sluice::Kernel;
using sluice::KernelCache;
using sluice::KernelOrigin;
using sluice::KernelSource;

struct Bench {
  int answer(const Kernel& kernel) { return answer_of(runtime, kernel); }
  Kernel get(const KernelSource& from) { return kernels.get(0, from, "answer"); }
  void check_loaded_modules(std::size_t count) const {
    if (sluice_sim::active()) CHECK(sluice_sim::live().modules == earlier_modules + count);
  }

  sluice_sim::ScopedReset reset;
  // A test that faults the device cannot unload its modules.
  std::size_t earlier_modules = sluice_sim::active() ? sluice_sim::live().modules : 0;
  TempFolder cache;
  sluice::Runtime runtime{{.devices = {0}}};
  KernelCache kernels{runtime, stored_in(cache.path())};
  KernelSource source{answer_kernel("42")};
};

TEST_CASE_METHOD(Bench, "a template's instance runs on a product, with arguments of every size") {
  struct Line {
    double slope;
    char offset;
  };
  const KernelSource lines{R"(
    struct Line { double slope; char offset; };
    template <class T> __global__ void apply(const T* in, T* out, Line line, short bias, size_t size) {
      const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i < size) out[i] = in[i] * line.slope + line.offset + bias;
    })",
                           {.names = {"apply<float>"}}};
  const auto input = runtime.enqueue([](Context& ctx) { return ctx.upload(std::array{1.0F, 2.0F, 3.0F}); });
  const auto output = runtime.enqueue([&](Context& ctx) {
    const auto& in = ctx.get(input);
    auto out = ctx.allocate<float>(in.size());
    kernels.get(ctx, lines, "apply<float>")
        .launch(ctx, {2, 2}, in.data(), out.data(), Line{2, 10}, short{100}, in.size());
    return ctx.download(out);
  });
  const float* values = output.get().data();
  CHECK(std::vector(values, values + 3) == std::vector{112.0F, 114.0F, 116.0F});
}

TEST_CASE_METHOD(Bench,
                 "a kernel says where it came from, and a cache filled ahead of time compiles nothing") {
  const Kernel first = get(source);
  CHECK(first.origin() == KernelOrigin::compiler);
  CHECK(first.reason() == "not in the cache");
  CHECK(get(source).origin() == KernelOrigin::memory);
  CHECK(get(source).reason().empty());
  CHECK(get(source).handle() == first.handle());

  const KernelSource prebuilt{answer_kernel("7")};
  sluice::KernelCompiler{stored_in(cache.path())}.compile(prebuilt, first.code().target);
  const Kernel stored = get(prebuilt);
  CHECK(stored.origin() == KernelOrigin::store);
  CHECK(answer(stored) == 7);
  CHECK(kernels.stats().compiles == 1);
}

TEST_CASE_METHOD(Bench, "a hit in memory allocates nothing and makes no CUDA call") {
  get(source);
  runtime.drain();
  const std::uint64_t calls = sluice_sim::active() ? sluice_sim::calls() : 0;
  const std::size_t before = allocations();
  const Kernel kernel = get(source);
  CHECK(allocations() == before);
  CHECK(before > 0);
  if (sluice_sim::active()) CHECK(sluice_sim::calls() == calls);
}

TEST_CASE_METHOD(Bench, "hits from many threads at once are all counted") {
  constexpr std::size_t each = 50'000;
  get(source);
  std::array<std::future<void>, 4> threads;
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (std::size_t i = 0; i < each; ++i) get(source);
    });
  }
  for (auto& thread : threads) thread.get();
  CHECK(kernels.stats().memory_hits == threads.size() * each);
}

TEST_CASE_METHOD(Bench, "a launch with wrong arguments or shape is refused, and the scope can go on") {
  const Kernel kernel = get(source);
  sluice::ScopedContext ctx{runtime};
  auto out = ctx.allocate<int>(1);
  CHECK_THROWS_WITH(kernel.launch(ctx, {1, 1}),
                    ContainsSubstring("answer takes 1 argument, but was given 0"));
  CHECK_THROWS_WITH(kernel.launch(ctx, {1, 1}, out.data(), 1), ContainsSubstring("given 2"));
  CHECK_THROWS_WITH(kernel.launch(ctx, {1, 1}, 0),
                    ContainsSubstring("argument 1 of answer has 4 bytes, but the kernel takes 8"));
  CHECK_THROWS_WITH(kernel.launch(ctx, {1, 2048}, out.data()), ContainsSubstring("2048x1x1 threads"));
  CHECK_THROWS_WITH(kernel.launch(ctx, {1, 1, 1 << 20}, out.data()),
                    ContainsSubstring("1048576 bytes of dynamic shared"));
  CHECK_THROWS_WITH(Kernel{}.launch(ctx, {1, 1}), ContainsSubstring("empty"));
  CHECK_THROWS_WITH(kernels.get(ctx, source, "anwser"),
                    ContainsSubstring("no kernel named 'anwser' (it has answer)"));
  CHECK_THROWS_WITH(kernels.get(-1, source, "answer"), ContainsSubstring("device -1"));
  kernel.launch(ctx, {1, 1}, out.data());
  CHECK(*ctx.commit(ctx.download(out)).get().data() == 42);
}

TEST_CASE_METHOD(Bench, "dynamic shared memory works below and above 48 KiB") {
  const KernelSource sharing{R"(
    __global__ void last(int* out, int count) {
      extern __shared__ int values[];
      if (threadIdx.x == 1) values[count - 1] = count;
      __syncthreads();
      if (threadIdx.x == 0) *out = values[count - 1];
    })"};
  for (const int count : {16, 15'000}) {
    const auto result = runtime.enqueue([&](Context& ctx) {
      auto out = ctx.allocate<int>(1);
      kernels.get(ctx, sharing, "last").launch(ctx, {1, 2, count * sizeof(int)}, out.data(), count);
      return ctx.download(out);
    });
    CHECK(*result.get().data() == count);
  }
}

TEST_CASE_METHOD(Bench, "an uncached source is compiled and loaded for every request") {
  const KernelSource indirect{"#define HEADER <value.h>\n#include HEADER\n" + answer_kernel("VALUE"),
                              {.include_dirs = {cache.path()}}};
  for (const int value : {1, 2}) {
    write_file(cache / "value.h", "#define VALUE " + std::to_string(value) + "\n");
    CHECK(answer(get(indirect)) == value);
  }
  CHECK(kernels.stats().programs == 0);
}

TEST_CASE_METHOD(Bench, "requests in the background give futures, share compiles and carry errors") {
  std::vector<sluice::Future<Kernel>> futures;
  futures.reserve(6);
  for (int i = 0; i < 6; ++i)
    futures.push_back(kernels.get_async(0, KernelSource{answer_kernel(std::to_string(i % 3))}, "answer"));
  for (std::size_t i = 0; i < futures.size(); ++i) CHECK(answer(futures[i].get()) == static_cast<int>(i % 3));
  CHECK(kernels.stats().compiles == 3);
  CHECK_THROWS_AS(kernels.get_async(0, KernelSource{answer_kernel("oops")}, "answer").get(),
                  sluice::CompileError);
  CHECK(answer(KernelCache{runtime, {.stores = {}}}.get_async(0, source, "answer").get()) == 42);
}

/// Two requests for one kernel. The first is inside the store until the second waits for it.
struct TwoRequests : Bench {
  struct SlowStore : sluice::KernelStore {
    std::optional<std::string> load(std::string_view /*key*/) override {
      if (std::exchange(has_loaded, true)) return std::nullopt;
      entered.set_value();
      released = release.get_future().wait_for(std::chrono::seconds{20}) == std::future_status::ready;
      if (exhausts_heap) fail_next_allocation();
      return std::nullopt;
    }
    void save(std::string_view /*key*/, std::string_view /*bytes*/) override {}
    std::promise<void> entered;
    std::promise<void> release;
    bool has_loaded = false;
    bool released = false;
    bool exhausts_heap = false;
  };

  auto request_twice() {
    auto first = slow.get_async(0, source, "answer");
    store->entered.get_future().wait();
    const auto start = runtime.enqueue([](Context&) { return 0; });
    start.wait();
    auto second = start.then(pool, [&](const auto& /*start*/) { return slow.get(0, source, "answer"); });
    start.then(pool, [&](const auto& /*start*/) { store->release.set_value(); }).wait();
    return std::pair{std::move(first), std::move(second)};
  }

  std::shared_ptr<SlowStore> store = std::make_shared<SlowStore>();
  KernelCache slow{runtime, {.stores = {store}}};
  std::shared_ptr<sluice::ThreadPool> pool = std::make_shared<sluice::ThreadPool>(1);
};

TEST_CASE_METHOD(TwoRequests, "a pool's thread that waits for another's compile lets the pool go on") {
  const auto [first, second] = request_twice();
  CHECK(second.get().handle() == first.get().handle());
  CHECK(store->released);
}

TEST_CASE_METHOD(TwoRequests,
                 "a request gets its kernel though the compile that it waited for ran out of heap") {
  store->exhausts_heap = true;
  const auto [first, second] = request_twice();
  CHECK_THROWS(first.get());
  CHECK(answer(second.get()) == 42);
}

TEST_CASE_METHOD(Bench, "threads get the right kernels from a cache that keeps evicting and being trimmed") {
  const std::array sources{KernelSource{answer_kernel("0")}, KernelSource{answer_kernel("1")},
                           KernelSource{answer_kernel("2")}};
  KernelCache small{runtime, {.stores = stored_in(cache.path()).stores, .max_programs = 2}};
  std::vector<std::future<bool>> threads;
  threads.reserve(4);
  for (std::size_t thread = 0; thread < 4; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      for (std::size_t i = thread; i < thread + 12; ++i) {
        if (answer(small.get(0, sources.at(i % 3), "answer")) != static_cast<int>(i % 3)) return false;
        if (i % 5 == 0) small.trim();
      }
      return true;
    }));
  }
  for (auto& thread : threads) CHECK(thread.get());
  CHECK(small.stats().compiles == 3);
}

TEST_CASE_METHOD(Bench, "a module stays loaded under a queued launch, even of a scope that failed") {
  const bool fails = GENERATE(false, true);
  std::optional<KernelCache> brief{std::in_place, runtime, stored_in(cache.path())};
  REQUIRE(answer(brief->get(0, source, "answer")) == 42);
  std::optional<sluice_sim::Hold> hold;
  const auto result = runtime.enqueue([&](Context& ctx) {
    auto out = ctx.allocate<int>(1);
    hold.emplace(ctx.stream());
    brief->get(ctx, source, "answer").launch(ctx, {1, 1}, out.data());
    if (fails) throw std::runtime_error{"after the launch"};
    return out;
  });
  brief->trim();
  CHECK(brief->stats().programs == 1);
  brief.reset();
  check_loaded_modules(1);
  CHECK(!hold->timed_out());
  hold->release();
  if (fails) {
    CHECK_THROWS_WITH(result.get(), ContainsSubstring("after the launch"));
  } else {
    CHECK(*runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get(result)); }).get().data() == 42);
  }
  runtime.drain();
  check_loaded_modules(0);
}

TEST_CASE_METHOD(Bench, "dropping the last kernel does not wait for the device") {
  Kernel kernel = KernelCache{runtime, {.stores = {}}}.get(0, source, "answer");
  const sluice::StreamLease stream = runtime.lease_stream(0);
  if (sluice_sim::active()) sluice_sim::set_hidden_synchronization();
  const sluice_sim::Hold hold{stream.handle()};
  kernel = {};
  CHECK(!hold.timed_out());
}

TEST_CASE_METHOD(Bench, "the runtime counts, trims and closes the cache, and a kernel may outlive both") {
  get(KernelSource{answer_kernel("1")});
  Kernel kept = get(source);
  const auto stats = [&] {
    const std::vector<sluice::PoolStats> pools = runtime.pool_stats();
    const auto found = std::ranges::find(pools, "kernels", &sluice::PoolStats::name);
    REQUIRE(found != pools.end());
    return std::pair{found->in_use, found->idle};
  };
  CHECK(stats() == std::pair<std::size_t, std::size_t>{1, 1});
  runtime.trim();
  CHECK(stats() == std::pair<std::size_t, std::size_t>{1, 0});
  check_loaded_modules(1);
  runtime.close();
  CHECK(kernels.stats().programs == 0);
  CHECK_THROWS_WITH(get(source), ContainsSubstring("closed"));
  kept = {};
  check_loaded_modules(0);
}

}  // namespace
}  // namespace jit_test
