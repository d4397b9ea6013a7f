// Replay where memory is short. Whatever fits without it must also fit with it.
#include <atomic>
#include <chrono>
#include <thread>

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
