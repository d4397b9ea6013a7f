#include <future>
#include <stdexcept>

#include "support/support.hpp"
#include "support/threads.hpp"

namespace test {
namespace {

struct Tally {
  std::atomic<int> alive{0};
  std::atomic<int> streams_set{0};
  std::atomic<int> destroyed_on_wrong_device{0};
  bool refuse_stream = false;
};

/// A library's handle, whose one operation goes through its workspace. Two streams in it at once would race.
class Adder {
 public:
  Adder(Context& ctx, Tally& tally) : tally_{tally}, workspace_{ctx.allocate<int>(length)} { ++tally_.alive; }
  ~Adder() {
    int current = -1;
    if (cudaGetDevice(&current) != cudaSuccess || current != workspace_.device())
      ++tally_.destroyed_on_wrong_device;
    --tally_.alive;
  }
  Adder(const Adder&) = delete;
  Adder& operator=(const Adder&) = delete;

  void set_stream(cudaStream_t stream) {
    if (tally_.refuse_stream) throw std::runtime_error{"no such stream"};
    ++tally_.streams_set;
    stream_ = stream;
  }
  [[nodiscard]] std::size_t bytes() const { return workspace_.size_bytes(); }

  void add(int* values, int amount) {
    fill(stream_, workspace_.data(), length, amount);
    test::add(stream_, values, workspace_.data(), values, length);
  }

 private:
  Tally& tally_;
  Ints workspace_;
  cudaStream_t stream_ = nullptr;
};

class Adders : public sluice::HandlePool<Adder> {
 public:
  Adders(Runtime& runtime, Tally& tally, const sluice::HandlePoolOptions& options = {})
      : HandlePool{runtime, options, [&tally](Context& ctx) { return Adder{ctx, tally}; }},
        runtime_{runtime} {}

  /// 100 + `amount`, behind `dam` if there is one.
  Future<Ints> add(int amount, Dam* dam = nullptr, const sluice::ScopeOptions& options = {}) {
    return runtime_.enqueue(options, [&](Context& ctx) {
      Ints values = filled(ctx, 100);
      const auto adder = lease(ctx);
      if (dam != nullptr) dam->hold(ctx.stream());
      adder->add(values.data(), amount);
      return values;
    });
  }

 private:
  Runtime& runtime_;
};

TEST_CASE("a handle goes to another stream only once its work has ended") {
  Tally tally;
  Runtime runtime;
  Adders adders{runtime, tally};
  Dam dam;
  const auto held = adders.add(1, &dam);
  const auto beside = adders.add(2);
  CHECK(tally.alive == 2);
  dam.open();
  CHECK(value_of(runtime, held) == 101);
  CHECK(value_of(runtime, beside) == 102);
  runtime.drain();
  CHECK(value_of(runtime, adders.add(3)) == 103);
  CHECK(adders.stats().misses == 2);
}

TEST_CASE("unfinished scopes on one stream share a handle, whose stream is set once") {
  Tally tally;
  Runtime runtime;
  Adders adders{runtime, tally};
  const sluice::StreamLease stream = runtime.lease_stream(runtime.devices().front());
  Dam dam;
  const auto first = adders.add(1, &dam, {.stream = stream.handle()});
  const auto second = adders.add(2, nullptr, {.stream = stream.handle()});
  dam.open();
  CHECK(value_of(runtime, first) + value_of(runtime, second) == 203);
  CHECK(tally.alive == 1);
  CHECK(tally.streams_set == 1);
}

TEST_CASE("each device has its own handles, which are destroyed with that device current") {
  NEEDS_DEVICES(2);
  Tally tally;
  Runtime runtime{{.devices = {0, 1}}};
  Adders adders{runtime, tally, {.name = "adders"}};
  adders.warm_up(2);
  runtime.drain();
  CHECK(runtime.pool("adders").bytes_idle == 4 * bytes);
  CHECK(value_of(runtime, adders.add(1, nullptr, {.device = 1})) == 101);
  CHECK(adders.stats().misses == 4);
  runtime.drain();
  runtime.trim();
  CHECK(tally.alive == 0);
  CHECK(tally.destroyed_on_wrong_device == 0);
}

TEST_CASE("idle handles stay within their bound, and a busy one outlives its pool") {
  Tally tally;
  Runtime runtime;
  std::optional<Adders> adders{std::in_place, runtime, tally,
                               sluice::HandlePoolOptions{.max_idle_handles = 1}};
  adders->warm_up(3);
  runtime.drain();
  CHECK(tally.alive == 1);
  Dam dam;
  const auto held = adders->add(1, &dam);
  adders.reset();
  CHECK(tally.alive == 1);
  dam.open();
  CHECK(value_of(runtime, held) == 101);
  runtime.drain();
  CHECK(tally.alive == 0);
}

TEST_CASE("a handle whose stream could not be set fails its scope, and is set again by the next") {
  Tally tally;
  Runtime runtime;
  Adders adders{runtime, tally};
  const sluice::StreamLease stream = runtime.lease_stream(runtime.devices().front());
  tally.refuse_stream = true;
  CHECK(contains(message_of([&] { adders.add(1, nullptr, {.stream = stream.handle()}).get(); }),
                 "no such stream"));
  tally.refuse_stream = false;
  CHECK(value_of(runtime, adders.add(2, nullptr, {.stream = stream.handle()})) == 102);
  CHECK(tally.streams_set == 1);
  CHECK(tally.alive == 1);
}

TEST_CASE("a task that makes a handle lets the pool's other tasks run") {
  Tally tally;
  Runtime runtime;
  const auto pool = std::make_shared<sluice::ThreadPool>(1);
  std::promise<void> other_ran;
  bool saw_other = false;
  sluice::HandlePool<Adder> adders{runtime, {}, [&](Context& ctx) {
                                     run_on(pool, [&] { other_ran.set_value(); });
                                     saw_other = other_ran.get_future().wait_for(std::chrono::seconds{20}) ==
                                                 std::future_status::ready;
                                     return Adder{ctx, tally};
                                   }};
  run_on(pool, [&] { runtime.enqueue([&](Context& ctx) { static_cast<void>(adders.lease(ctx)); }); }).get();
  pool->drain();
  CHECK(saw_other);
}

}  // namespace
}  // namespace test
