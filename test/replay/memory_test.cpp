// The memory that replay takes and shares. Whatever fits without it must also fit with it.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <thread>

#include <fmt/core.h>

#include "replay/rig.hpp"

namespace test {
namespace {

constexpr std::size_t unit = std::size_t{1} << 20;

Ints scratch(Context& ctx, std::size_t units) { return ctx.allocate<int>(units * unit / sizeof(int)); }

/// Copies `in` by way of a temporary of some units.
Ints through(Context& ctx, const Ints& in, std::size_t units) {
  Ints part = scratch(ctx, units).slice(0, length);
  ctx.copy(in, part);
  return ctx.copy(part);
}

Ints through_a_unit(Context& ctx, const Ints& in) { return through(ctx, in, 1); }

/// Four stretches in a row. Each has a temporary of one unit, and is followed by a producer that adds 1.
sluice::Graph four_stretches() {
  sluice::Graph graph = graph_with_source();
  for (int i = 0; i < 4; ++i) {
    const std::string made = fmt::format("made {}", i);
    graph.add(made, {i == 0 ? "in" : std::to_string(i)}, {made}, &through_a_unit, replayable);
    graph.add(fmt::format("between {}", i), {made}, {i == 3 ? "out" : std::to_string(i + 1)}, &plus_one);
  }
  return graph;
}

/// All that the pool has taken from the device, whether it is in use or idle.
std::size_t taken_bytes(const Runtime& runtime) {
  const sluice::PoolStats stats = runtime.pool("device memory");
  return stats.bytes_in_use + stats.bytes_idle;
}

bool all_replayed(const Rig& rig, std::uint64_t frames) {
  return std::ranges::all_of(rig.pipeline.replay_stats(),
                             [&](const sluice::ReplayStats& stats) { return stats.replayed == frames; });
}

TEST_CASE("Four stretches in a row hold one temporary between them, as they need without replay") {
  for (const bool check : {false, true}) {
    const auto taken = [&](bool replay) {
      Runtime runtime{{.devices = {0},
                       .allocator = sluice::caching_allocator(),
                       .observe = {.check = check},
                       .replay = replay}};
      Rig rig{runtime, four_stretches()};
      for (int n = 0; n < 6; ++n) CHECK(rig(n) == n + 4);
      runtime.drain();
      CHECK(all_replayed(rig, replay ? 5 : 0));
      // There is one copy of an input, and each stretch has its output.
      CHECK(runtime.held_bytes() == (replay ? unit + (5 * bytes) : 0));
      const std::size_t total = taken_bytes(runtime);
      runtime.trim();
      CHECK(runtime.held_bytes() == 0);
      return total;
    };
    CHECK(taken(false) == unit + (2 * bytes));
    CHECK(taken(true) == unit + (6 * bytes) + 256);  // The pool rounds its last small segment up.
  }
}

TEST_CASE("Sharing costs stretches in a row no call and no second capture") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.allocator = sluice::caching_allocator(), .observe = {.check = false}}};
  Rig rig{runtime, four_stretches()};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == n + 4);
  CHECK(sluice_sim::calls("cudaStreamBeginCapture") == 4);
  sluice_sim::reset();
  for (int n = 0; n < 10; ++n) CHECK(rig(n) == n + 4);
  CHECK(sluice_sim::calls("cudaGraphLaunch") == 40);
  CHECK(sluice_sim::calls("cudaMemcpyAsync") == 50);  // Each stretch's input, and the download.
  CHECK(sluice_sim::calls("cudaEventRecord") == 10);
  CHECK(sluice_sim::calls("cudaStreamWaitEvent") == 0);
}

TEST_CASE("Stretches share nothing where memory is not reused in stream order") {
  const std::vector<sluice::RuntimeOptions> all{{.allocator = sluice::exact_allocator()},
                                                {.reuse = sluice::Reuse::after_work_ends}};
  for (const sluice::RuntimeOptions& options : all) {
    Runtime runtime{options};
    Rig rig{runtime, four_stretches()};
    for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 4);
    runtime.drain();
    CHECK(runtime.held_bytes() == 4 * (unit + (2 * bytes)));
  }
}

TEST_CASE("Stretches that could overlap on the device share nothing") {
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  sluice::Graph graph = graph_with_source();
  graph.add("left", {"in"}, {"left"}, &through_a_unit, replayable);
  graph.add("aside", {"in"}, {"aside"}, &plus_one);
  graph.add("right", {"aside"}, {"right"}, &through_a_unit, replayable);
  graph.add("join", {"left", "right"}, {"joined"}, &sum);
  graph.add("last", {"joined"}, {"out"}, &through_a_unit, replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 6; ++n) CHECK(rig(n) == (2 * n) + 1);
  runtime.drain();
  CHECK(all_replayed(rig, 5));
  CHECK(runtime.held_bytes() == (2 * unit) + (5 * bytes));  // The last one shares with one of the others.
}

/// Lets a test keep the work of a frame's source from running until the host has queued the rest.
struct HeldSource {
  /// Its product "in" comes from the source, and the producer that signals the end reads "out".
  sluice::Graph graph() {
    sluice::Graph made;
    made.input<int>("n");
    made.add("source", {"n"}, {"in"}, [this](Context& ctx, int n) {
      if (shut) dam.hold(ctx.stream());
      return filled(ctx, n);
    });
    made.add("signal", {"out"}, {"signal"}, [this](Context&, const Ints&) { return queued = shut.load(); });
    return made;
  }

  Future<sluice::Frame> submit(Rig& rig, int n) {
    shut = true;
    Future<sluice::Frame> frame = rig.pipeline.submit(n);
    CHECK(eventually([this] { return queued.load(); }));
    shut = false;
    dam.open();
    return frame;
  }

  Dam dam;
  std::atomic<bool> shut{false};
  std::atomic<bool> queued{false};
};

/// Adds two stretches. The second follows the first only through a producer that is always skipped.
void add_unordered_stretches(sluice::Graph& graph, int second_device) {
  graph.add("first", {"in"}, {"first"}, &through_a_unit, replayable);
  graph.add("never", {"n"}, {"never"}, [](Context&, int) { return std::optional<Ints>{}; });
  graph.add("skipped", {"first", "never"}, {"skipped"}, &sum);
  graph.add("other", {"n"}, {"other"}, [](Context& ctx, int n) { return filled(ctx, n + 100); },
            {.device = second_device});
  graph.add(
      "second", {"other", "skipped"}, {"out"},
      [](Context& ctx, const Ints& other, const Ints*) { return through_a_unit(ctx, other); }, replayable);
}

TEST_CASE("A stretch waits for the one whose temporaries it shares, even if no product orders them") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.devices = {0}, .allocator = sluice::caching_allocator()}};
  HeldSource source;
  sluice::Graph graph = source.graph();
  add_unordered_stretches(graph, 0);
  const auto first = graph.output<Ints>("first");
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == n + 100);
  runtime.drain();
  CHECK(runtime.held_bytes() == unit + (3 * bytes));
  const auto frame = source.submit(rig, 7);
  CHECK(rig.value(frame) == 107);
  CHECK(value_of(runtime.enqueue([&](Context& ctx) { return ctx.download(frame.get().get(first)); }).get()) ==
        7);
  CHECK(all_replayed(rig, 3));
  CHECK(sluice_sim::take_findings().empty());
}

TEST_CASE("A stretch waits for a replay that failed after its launch") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.devices = {0}, .allocator = sluice::caching_allocator(), .observe = {.check = false}}};
  HeldSource source;
  sluice::Graph graph = source.graph();
  graph.add("first", {"in"}, {"first"}, &through_a_unit, replayable);
  static_cast<void>(graph.output<Ints>("first"));
  graph.add("between", {"first"}, {"between"}, &plus_one);
  graph.add("other", {"n"}, {"other"}, [](Context& ctx, int n) { return filled(ctx, n); });
  graph.add("another", {"other"}, {"another"}, &plus_one);
  graph.add("beside", {"another"}, {"beside"}, &plus_one);
  // These two are the middle stretch. The failure reaches only one, so the last stretch is still replayed.
  graph.add("left", {"between"}, {"left"}, &plus_one, replayable);
  graph.add("right", {"beside"}, {"right"}, &plus_one, replayable);
  graph.add("after", {"right"}, {"after"}, &plus_one);
  graph.add("last", {"after"}, {"out"}, &through_a_unit, replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == n + 4);
  sluice_sim::fail({.call = "cudaMemcpyAsync", .nth = 2});  // The copy of the first stretch's output.
  CHECK(kind_of(source.submit(rig, 7).status()) == ErrorKind::cuda);
  runtime.drain();
  CHECK(rig.pipeline.replay_stats().at(2).replayed == 3);
  CHECK(sluice_sim::take_findings().empty());
}

TEST_CASE("Stretches of one chain that run on different devices each have memory of their own device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}, .allocator = sluice::caching_allocator()}};
  sluice::Graph graph = graph_with_source();
  add_unordered_stretches(graph, 1);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 100);
  runtime.drain();
  CHECK(all_replayed(rig, 3));
  CHECK(runtime.held_bytes() == 2 * (unit + (2 * bytes)));
}

TEST_CASE("A stretch's output never lies where another stretch writes") {
  // The first stretch leaves temporaries of just the size that the outputs of the others have.
  const auto add_three = [](Context& ctx, const Ints& in) {
    return plus_one(ctx, plus_one(ctx, plus_one(ctx, in)));
  };
  for (const bool held : {false, true}) {
    Runtime runtime{{.allocator = sluice::caching_allocator()}};
    sluice::Graph graph = graph_with_source();
    graph.add("a", {"in"}, {"a"}, add_three, replayable);
    graph.add("after a", {"a"}, {"after a"}, &plus_one);
    graph.add("b", {"after a"}, {"b"}, &plus_one, replayable);
    graph.add("after b", {"b"}, {"after b"}, &plus_one);
    graph.add("c", {"after b"}, {"c"}, add_three, replayable);
    graph.add("join", {"b", "c"}, {"out"}, &sum);
    graph.add("pass", {"b"}, {"shared"}, [](Context&, const Ints& b) { return b.share(); });
    const auto shared =
        held ? std::optional{graph.output<sluice::SharedBuffer<int>>("shared")} : std::nullopt;
    Rig rig{runtime, std::move(graph)};
    std::vector<Future<sluice::Frame>> frames;
    for (int n = 0; n < 12; ++n)
      CHECK(rig.value(frames.emplace_back(rig.pipeline.submit(n))) == (2 * n) + 14);
    CHECK(rig.pipeline.replay_stats().at(1).replayed >= (held ? 5 : 11));
    CHECK(rig.pipeline.replay_stats().at(2).replayed == 11);
    for (int n = 0; held && n < 12; ++n) {
      const auto read =
          runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get(frames[n]).get(*shared)); });
      CHECK(value_of(read.get()) == n + 5);
    }
  }
}

TEST_CASE("A small output that would lie in a large temporary costs a second capture, and no copy") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.allocator = sluice::caching_allocator(), .observe = {.check = false}}};
  sluice::Graph graph = graph_with_source();
  graph.add("a", {"in"}, {"a"}, &through_a_unit, replayable);
  graph.add("b", {"a", "in"}, {"out"}, &sum, replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == 2 * n);
  CHECK(sluice_sim::calls("cudaStreamBeginCapture") == 2);
  CHECK(sluice_sim::calls("cudaGraphInstantiate") == 1);
  sluice_sim::reset();
  CHECK(rig(5) == 10);
  CHECK(sluice_sim::calls("cudaMemcpyAsync") == 2);  // The input's copy, and the download.
}

TEST_CASE("A stretch whose second capture allocates otherwise than its first is not recorded") {
  Runtime runtime{{.allocator = sluice::caching_allocator(), .observe = {.check = false}}};
  int calls = 0;
  Rig rig{runtime, graph_with([&](Context& ctx, const Ints& in) {
            scratch(ctx, 1);
            if (++calls == 3) scratch(ctx, 1);
            ctx.recycle();
            return plus_one(ctx, in);
          })};
  for (int n = 0; n < 2; ++n) CHECK(rig(n) == n + 1);
  CHECK((rig.stats().replayed == 0 && contains(rig.stats().reason, "the same buffers")));
}

TEST_CASE("Shared temporaries can be trimmed at any moment, and all come back") {
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  for (int round = 0; round < 10; ++round) {
    Rig rig{runtime, four_stretches(), 2};
    std::vector<Future<sluice::Frame>> frames(10);
    for (int n = 0; auto& frame : frames) frame = rig.pipeline.submit(n++);
    frames[round % 5].wait();
    runtime.trim();
    for (int n = 0; const auto& frame : frames) CHECK(rig.value(frame) == 4 + n++);
    runtime.drain();
    runtime.trim();
    CHECK(runtime.held_bytes() == 0);
  }
}

TEST_CASE("Recordings give way to an allocation that needs their memory, while their pipeline runs on") {
  Runtime runtime{{.devices = {0}, .max_bytes = 40 * unit, .reclaim_wait = std::chrono::seconds{20}}};
  Rig rig{runtime, graph_with([](Context& ctx, const Ints& in) { return through(ctx, in, 4); }), 4};
  const std::jthread feeder{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) rig.pipeline.submit(1);
  }};
  REQUIRE(eventually([&] { return rig.stats().recordings >= 3; }));
  const auto start = std::chrono::steady_clock::now();
  CHECK(!kind_of(runtime.enqueue([](Context& ctx) { scratch(ctx, 30); }).status()));
  CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds{20});
}

TEST_CASE("A small output does not keep a large temporary from the producer that reads it") {
  Runtime runtime{{.max_bytes = 40 * unit}};
  sluice::Graph graph = graph_with_source();
  graph.add(
      "a", {"in"}, {"a"}, [](Context& ctx, const Ints& in) { return through(ctx, in, 16); }, replayable);
  graph.add(
      "b", {"a"}, {"b"}, [](Context& ctx, const Ints&) { return ctx.zeros<int>(4 * length); }, replayable);
  graph.add("greedy", {"b", "n"}, {"out"}, [](Context& ctx, const Ints& zeros, int n) {
    return through(ctx, plus(ctx, ctx.copy(zeros.slice(0, length)), n), n < 3 ? 1 : 30);
  });
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 6; ++n) CHECK(rig(n) == n);
  CHECK(rig.stats().replayed > 0);
}

TEST_CASE("Idle memory under a limit does not keep a stretch from being recorded") {
  Runtime runtime{{.allocator = sluice::caching_allocator(), .max_bytes = 40 * unit}};
  runtime.enqueue([](Context& ctx) { scratch(ctx, 10), scratch(ctx, 10), scratch(ctx, 19); }).get();
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("source", {"n"}, {"in"}, [](Context& ctx, int n) {
    Ints in = ctx.allocate<int>(unit / 2 / sizeof(int));
    ctx.fill(in, n);
    return in;
  });
  graph.add(
      "work", {"in"}, {"out"}, [](Context& ctx, const Ints& in) { return ctx.copy(in.slice(0, length)); },
      replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 8; ++n) CHECK(rig(n) == n);
  INFO(rig.stats().reason);
  CHECK(rig.stats().replayed > 0);
}

TEST_CASE("A recording can wait for memory that has yet to be freed") {
  NEEDS_SIMULATOR();
  const Reports reports;
  Runtime runtime{{.allocator = sluice::exact_allocator(), .max_bytes = 16 * unit}};
  Ints out;
  Ints in_the_way;
  runtime
      .enqueue([&](Context& ctx) {
        out = filled(ctx, 0);
        in_the_way = scratch(ctx, 12);
      })
      .get();
  sluice_sim::set_hidden_synchronization();
  const sluice::Recording recording{runtime, [&](Context& ctx) {
                                      const Ints before = filled(ctx, 5);
                                      std::thread{[&] { in_the_way = {}; }}.join();
                                      ctx.copy(through(ctx, before, 7), out);
                                    }};
  const auto read = runtime.enqueue([&](Context& ctx) {
    recording.replay(ctx);
    return ctx.download(out);
  });
  CHECK(value_of(read.get()) == 5);
  CHECK(reports.text().empty());
}

}  // namespace
}  // namespace test
