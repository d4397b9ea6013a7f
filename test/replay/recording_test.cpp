#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <optional>
#include <stdexcept>
#include <thread>

#include <sluice/fft.hpp>
#include <sluice/jit.hpp>

#include "support/support.hpp"

namespace test {
namespace {

using sluice::Recording;

int replay_and_read(Runtime& runtime, const Recording& recording, const Ints& result, int times = 1) {
  const auto read = runtime.enqueue([&](Context& ctx) {
    for (int i = 0; i < times; ++i) recording.replay(ctx);
    return ctx.download(result);
  });
  return value_of(read.get());
}

Ints ready(Runtime& runtime, int value) {
  Ints made;
  runtime.enqueue([&](Context& ctx) { made = filled(ctx, value); }).get();
  return made;
}

/// Adds 3 to `total`, through two temporaries.
void add_three(Context& ctx, Ints& total) {
  ctx.use(total);
  ctx.copy(sum(ctx, total, filled(ctx, 3)), total);
}

TEST_CASE("A recording runs nothing until it is replayed, and each replay is one launch") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  Ints total = ready(runtime, 1);
  const Recording step{runtime, [&](Context& ctx) { add_three(ctx, total); }};
  CHECK(replay_and_read(runtime, step, total, 0) == 1);
  sluice_sim::reset();
  CHECK(replay_and_read(runtime, step, total, 5) == 16);
  CHECK(sluice_sim::calls("cudaGraphLaunch") == 5);
  CHECK(sluice_sim::calls("cudaLaunchKernel") == 0);
}

TEST_CASE("A recording keeps its temporaries and uploads while it lives, and no longer") {
  Runtime runtime;
  Ints out = ready(runtime, 0);
  std::optional<Recording> step{std::in_place, runtime,
                                [&](Context& ctx) { ctx.copy(ctx.upload(std::vector(length, 7)), out); }};
  runtime.enqueue([](Context& ctx) { return ctx.upload(std::vector(length, 9)); }).get();
  runtime.trim();
  CHECK(replay_and_read(runtime, *step, out) == 7);

  Dam dam;
  const auto last = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    step->replay(ctx);
  });
  step.reset();
  out = {};
  CHECK(runtime.held_bytes() == 2 * bytes);
  dam.open();
  last.get();
  runtime.drain();
  CHECK(runtime.held_bytes() == 0);
  CHECK(runtime.held_bytes(sluice::Space::host) == 0);
}

TEST_CASE("Each replay is ordered after the products that the recording read") {
  if (driver_may_wait()) SKIP("making the graph may wait for the held stream");
  Runtime runtime;
  Ints out = ready(runtime, 0);
  Dam dam;
  auto late = runtime.enqueue([&](Context& ctx) {
    Ints made = ctx.allocate<int>(length);
    fill(dam.hold(ctx.stream()), made.data(), length, 4);
    return made;
  });
  const Recording step{runtime, [&](Context& ctx) { ctx.copy(ctx.get(late), out); }};
  late = {};
  const auto read = runtime.enqueue({.inherit = false}, [&](Context& ctx) {
    step.replay(ctx);
    return ctx.download(out);
  });
  CHECK(!read.wait_for(std::chrono::milliseconds{20}));
  dam.open();
  CHECK(value_of(read.get()) == 4);
}

TEST_CASE("Recordings hold their own plans and modules, even after the pools have gone") {
  Runtime runtime;
  Ints out = ready(runtime, 0);
  Recording kept;
  {
    sluice::FftPlanPool plans{runtime};
    sluice::KernelCache cache{runtime};
    const sluice::KernelSource source{
        "__global__ void spread(const float2* in, int* out) { out[threadIdx.x] = int(in[0].x + 0.5f); }"};
    const auto transform = [&](Context& ctx) {
      auto ones = ctx.allocate<float>(64);
      ctx.fill(ones, 1.0F);
      const auto spectrum = plans.forward(ctx, ones);
      ctx.use(out);
      cache.get(ctx, source, "spread").launch(ctx, {1, length}, spectrum.data(), out.data());
    };
    const Recording dropped{runtime, transform};
    kept = Recording{runtime, transform};
    CHECK(plans.stats().in_use == 2);
  }
  runtime.drain();
  runtime.trim();
  CHECK(replay_and_read(runtime, kept, out, 2) == 64);
}

TEST_CASE("A handle that is made inside a recording is set up once, outside it") {
  struct Tally {
    explicit Tally(Context& ctx) : count{filled(ctx, 10)} {}
    void set_stream(cudaStream_t /*stream*/) {}
    Ints count;
  };
  Runtime runtime;
  sluice::HandlePool<Tally> tallies{runtime};
  Ints out = ready(runtime, 0);
  const Recording step{runtime, [&](Context& ctx) {
                         const auto tally = tallies.lease(ctx);
                         add_three(ctx, tally->count);
                         ctx.copy(tally->count, out);
                       }};
  CHECK(replay_and_read(runtime, step, out, 2) == 16);
}

TEST_CASE("What cannot be recorded is refused by name, and nothing is left behind") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  Ints total = ready(runtime, 0);
  auto product = make(runtime, 1);
  const Recording good{runtime, [&](Context& ctx) { add_three(ctx, total); }};
  std::array<int, length> pageable{};
  void* memory = nullptr;
  const std::vector<std::pair<std::string, std::function<void(Context&)>>> mistakes{
      {"take a product", [&](Context& ctx) { ctx.take(product); }},
      {"replay another", [&](Context& ctx) { good.replay(ctx); }},
      {"adopt memory", [&](Context& ctx) { static_cast<void>(ctx.adopt(total.data(), 1, [](int*) {})); }},
      {"host function", [](Context& ctx) { cudaLaunchHostFunc(ctx.stream(), [](void*) {}, nullptr); }},
      {"cudaMallocAsync", [&](Context& ctx) { cudaMallocAsync(&memory, 4, ctx.stream()); }},
      {"pageable",
       [&](Context& ctx) {
         cudaMemcpyAsync(total.data(), pageable.data(), bytes, cudaMemcpyDefault, ctx.stream());
       }},
      {"cudaErrorStreamCapture", [](Context& ctx) { cudaStreamSynchronize(ctx.stream()); }},
      {"cudaErrorStreamCapture", [&](Context&) { cudaMalloc(&memory, 4); }},
      {"a launch", [](Context& ctx) { launch_badly(ctx.stream()); }},
      {"ruined", [](Context&) { std::thread{cudaDeviceSynchronize}.join(); }},
      {"my own", [](Context&) { throw std::runtime_error{"my own 'step'"}; }},
  };
  runtime.drain();
  const std::size_t held = runtime.held_bytes();
  const std::size_t streams = sluice_sim::live().streams;
  for (const auto& mistake : mistakes) {
    const std::string message = message_of([&] {
      const Recording bad{runtime, {.name = "step"}, [&](Context& ctx) {
                            add_three(ctx, total);
                            mistake.second(ctx);
                          }};
    });
    INFO(mistake.first << ": " << message);
    CHECK((contains(message, mistake.first) && contains(message, "'step'")));
    CHECK(runtime.held_bytes() == held);
  }
  CHECK(sluice_sim::live().graphs == 0);
  CHECK(sluice_sim::live().streams == streams);
  CHECK(replay_and_read(runtime, good, total) == 3);
}

TEST_CASE("A replay is refused if the recording is empty, or of another runtime or device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  Runtime other;
  const Recording step{runtime, {.device = 1}, [](Context& ctx) { filled(ctx, 1); }};
  const auto replay = [&](Context& ctx) { step.replay(ctx); };
  CHECK(!kind_of(runtime.enqueue(replay).status()));
  CHECK(kind_of(runtime.enqueue({.device = 0}, replay).status()) == ErrorKind::wrong_device);
  CHECK(kind_of(other.enqueue(replay).status()) == ErrorKind::invalid_argument);
  CHECK(kind_of(runtime.enqueue([](Context& ctx) { Recording{}.replay(ctx); }).status()) ==
        ErrorKind::invalid_use);
}

TEST_CASE("A trim on another thread waits for a capture instead of ruining it") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  Ints total = ready(runtime, 0);
  runtime.enqueue([](Context& ctx) { return ctx.zeros<int>(1 << 20); }).get();
  sluice_sim::set_hidden_synchronization();
  std::future<void> trimmed;
  const Recording step{runtime, [&](Context& ctx) {
                         add_three(ctx, total);
                         trimmed = std::async(std::launch::async, [&] { runtime.trim(); });
                         trimmed.wait_for(std::chrono::milliseconds{200});
                       }};
  trimmed.get();
  CHECK(replay_and_read(runtime, step, total) == 3);
}

TEST_CASE("Whichever call fails in recording or replaying, the error is reported and the next try works") {
  NEEDS_SIMULATOR();
  const Reports reports;
  Runtime runtime;
  for (std::uint64_t nth = 1;; ++nth) {
    Ints total = ready(runtime, 0);
    runtime.drain();
    int found = -1;
    sluice_sim::fail({.nth = nth});
    const std::string message = message_of([&] {
      found =
          replay_and_read(runtime, Recording{runtime, [&](Context& ctx) { add_three(ctx, total); }}, total);
    });
    runtime.drain();
    const std::string call = sluice_sim::failed_call();
    sluice_sim::reset();
    INFO(nth << ", " << call << ": " << message);
    CHECK((found == 3 || !message.empty()));
    CHECK(runtime.held_bytes() == bytes);
    if (!call.empty()) continue;
    CHECK((found == 3 && nth > 15));
    break;
  }
}

TEST_CASE("A module is not unloaded until another thread's capture has ended") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  Ints total = ready(runtime, 0);
  sluice::KernelCache cache{runtime};
  const sluice::KernelSource source{"__global__ void idle() {}"};
  runtime.enqueue([&](Context& ctx) { cache.get(ctx, source, "idle").launch(ctx, {1, 1}); }).get();
  runtime.drain();
  sluice_sim::reset();
  std::future<void> trimmed;
  const Recording step{runtime, [&](Context& ctx) {
                         add_three(ctx, total);
                         trimmed = std::async(std::launch::async, [&] { cache.trim(); });
                         trimmed.wait_for(std::chrono::milliseconds{100});
                         CHECK(sluice_sim::calls("cudaLibraryUnload") == 0);
                       }};
  trimmed.get();
  runtime.drain();
  CHECK(sluice_sim::calls("cudaLibraryUnload") == 1);
  CHECK(replay_and_read(runtime, step, total) == 3);
}

TEST_CASE("Several threads may replay one recording at once") {
  Runtime runtime;
  Ints total = ready(runtime, 0);
  const Recording step{runtime, [&](Context& ctx) { add_three(ctx, total); }};
  const auto replay = [&] {
    for (int i = 0; i < 10; ++i) runtime.enqueue([&](Context& ctx) { step.replay(ctx); }).get();
  };
  auto other = std::async(std::launch::async, replay);
  replay();
  other.get();
  CHECK(replay_and_read(runtime, step, total, 0) == 60);
}

}  // namespace
}  // namespace test
