// The ways in which replaying CUDA graphs has gone wrong in other projects.
#include <atomic>
#include <stdexcept>
#include <thread>

#include <sluice/fft.hpp>
#include <sluice/jit.hpp>

#include "replay/rig.hpp"

namespace test {
namespace {

/// Its buffer "in" has `n` elements, and "out" is that number.
sluice::Graph measuring_graph() {
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("source", {"n"}, {"in"},
            [](Context& ctx, int n) { return ctx.zeros<int>(static_cast<std::size_t>(n)); });
  graph.add(
      "measure", {"in"}, {"out"},
      [](Context& ctx, const Ints& in) { return filled(ctx, static_cast<int>(in.size())); }, replayable);
  return graph;
}

TEST_CASE("A replay never keeps an old parameter or constant") {
  Runtime runtime;
  sluice::Constant<Ints> base{runtime, "base", [](Context& ctx) { return filled(ctx, 100); }};
  sluice::Graph graph = graph_with_source();
  const auto offset = graph.parameter("offset", 10);
  graph.add(
      "work", {"in", "offset"}, {"out"},
      [&](Context& ctx, const Ints& in, int by) { return sum(ctx, plus(ctx, in, by), ctx.get(base)); },
      replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 110);
  offset.set(20);
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 120);
  CHECK(rig.stats().replayed == 6);
  base.replace([](Context& ctx) { return filled(ctx, 200); });
  for (int n = 0; n < 8; ++n) CHECK(rig(n) == n + 220);
  CHECK(rig.stats().recordings == 3);
}

TEST_CASE("The checking mode names a replayable producer whose work has changed") {
  Runtime runtime{{.observe = {.check = true}}};
  int hidden = 0;
  const std::vector<std::function<Ints(Context&, const Ints&)>> cheats{
      [&](Context& ctx, const Ints& in) { return plus(ctx, in, hidden); },
      [&](Context& ctx, const Ints& in) { return sum(ctx, in, ctx.upload(std::vector(length, hidden))); },
      [&](Context& ctx, const Ints& in) { return hidden == 0 ? ctx.copy(in) : plus_one(ctx, in); },
  };
  for (const auto& cheat : cheats) {
    hidden = 0;
    sluice::Graph graph = graph_with_source();
    graph.add("honest", {"in"}, {"middle"}, &plus_one, replayable);
    graph.add(
        "cheat", {"middle"}, {"out"}, [&](Context& ctx, const Ints& in) { return cheat(ctx, in); },
        replayable);
    Rig rig{runtime, std::move(graph)};
    for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 1);
    CHECK(rig.stats().replayed == 3);
    hidden = 1;
    CHECK(contains(message_of([&] { rig(0); }), "'cheat' is replayable, but its work has changed"));
  }
}

TEST_CASE("An input of another size is never served by the old recording") {
  Runtime runtime;
  Rig rig{runtime, measuring_graph()};
  for (const int n : {5, 5, 5, 6, 5, 6, 6, 5}) CHECK(rig(n) == n);
  CHECK(rig.stats().recordings == 2);
}

TEST_CASE("A replayable producer cannot ask for the frame's number") {
  Runtime runtime;
  sluice::Graph graph = graph_with_source();
  graph.add(
      "seeded", {"in"}, {"out"},
      [](sluice::ProduceContext& ctx, const Ints& in) {
        return plus(ctx, in, static_cast<int>(ctx.frame()));
      },
      replayable);
  Rig rig{runtime, std::move(graph)};
  CHECK(contains(message_of([&] { rig(0); }), "'seeded' is replayable"));
}

TEST_CASE("An output that the caller still holds never changes") {
  Runtime runtime;
  for (const bool directly : {true, false}) {
    sluice::Graph graph = graph_with(plus_one);
    graph.add("pass", {"out"}, {"shared"}, [](Context&, const Ints& out) { return out.share(); });
    const auto out = directly ? std::optional{graph.output<Ints>("out")} : std::nullopt;
    const auto shared = graph.output<sluice::SharedBuffer<int>>("shared");
    Rig rig{runtime, std::move(graph)};
    std::vector<Future<sluice::Frame>> frames;
    for (int n = 0; n < 12; ++n) frames.emplace_back(rig.pipeline.submit(n)).wait();
    for (int n = 0; const auto& frame : frames) {
      const auto read = runtime.enqueue([&](Context& ctx) {
        return out ? ctx.download(ctx.get(frame).get(*out)) : ctx.download(ctx.get(frame).get(shared));
      });
      CHECK(value_of(read.get()) == ++n);
    }
    CHECK(rig.stats().replayed >= (directly ? 11 : 5));
  }
}

TEST_CASE("The pinned memory of a recorded upload goes to nobody else") {
  Runtime runtime;
  Rig rig{runtime, graph_with([](Context& ctx, const Ints& in) {
            return sum(ctx, in, ctx.upload(std::vector(length, 7)));
          })};
  for (int n = 0; n < 6; ++n) {
    CHECK(rig(n) == n + 7);
    runtime.enqueue([](Context& ctx) { return ctx.upload(std::vector(length, -1)); }).get();
  }
  CHECK(rig.stats().replayed == 5);
}

TEST_CASE("Recorded plans and modules outlast the trimming of their pools") {
  for (const bool check : {false, true}) {
    Runtime runtime{{.observe = {.check = check}}};
    sluice::FftPlanPool plans{runtime};
    sluice::KernelCache cache{runtime};
    const sluice::KernelSource source{R"(
      __global__ void widen(const int* in, float* out) { out[threadIdx.x] = in[threadIdx.x]; }
      __global__ void spread(const float2* in, int* out) { out[threadIdx.x] = int(in[0].x + 0.5f); })"};
    const auto total = [&](Context& ctx, const Ints& in) {
      auto reals = ctx.allocate<float>(length);
      cache.get(ctx, source, "widen").launch(ctx, {1, length}, in.data(), reals.data());
      const auto spectrum = plans.forward(ctx, reals);
      Ints out = ctx.allocate<int>(length);
      cache.get(ctx, source, "spread").launch(ctx, {1, length}, spectrum.data(), out.data());
      return out;
    };
    Rig rig{runtime, graph_with(total), 2};
    for (int n = 0; n < 8; ++n) {
      CHECK(rig(n) == n * static_cast<int>(length));
      plans.trim();
      cache.trim();
    }
    CHECK(rig.stats().replayed == 6);
  }
}

TEST_CASE("A capture that is ruined or throws costs only speed, leaks nothing, and is tried again") {
  NEEDS_SIMULATOR();
  const std::vector<std::pair<std::string, std::function<void()>>> mishaps{
      {"ruined", [] { std::thread{cudaDeviceSynchronize}.join(); }},
      {"passing trouble", [] { throw std::runtime_error{"passing trouble"}; }},
  };
  for (const auto& mishap : mishaps) {
    Runtime runtime;
    int calls = 0;
    Rig rig{runtime, graph_with([&](Context& ctx, const Ints& in) {
              Ints out = plus_one(ctx, in);
              if (++calls == 2) mishap.second();
              return out;
            })};
    for (int n = 0; n < 2; ++n) CHECK(rig(n) == n + 1);
    CHECK(contains(rig.stats().reason, mishap.first));
    runtime.drain();
    CHECK(runtime.held_bytes() == 0);
    CHECK(sluice_sim::live().graphs == 0);
    for (int n = 0; n < 6; ++n) CHECK(rig(n) == n + 1);
    CHECK(rig.stats().replayed == 3);
  }
}

TEST_CASE("The checking mode never records a producer that uses the default stream") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.observe = {.check = true}}};
  Rig rig{runtime, graph_with([](Context& ctx, const Ints& in) {
            fill(nullptr, nullptr, 0, 0);
            return plus_one(ctx, in);
          })};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 1);
  CHECK(rig.stats().replayed == 0);
}

TEST_CASE("Sizes that keep changing back off, recordings stay bounded, and a trim frees them") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  Rig rig{runtime, measuring_graph()};
  for (int n = 1; n <= 40; ++n) CHECK((rig(n) == n && rig(n) == n));
  CHECK(rig.stats().recordings == 4);
  for (int i = 0; i < 40; ++i) CHECK(rig(99) == 99);
  CHECK(runtime.pool("recordings").idle == 1);
  runtime.drain();
  CHECK(sluice_sim::live().executable_graphs == 1);
  runtime.trim();
  CHECK(sluice_sim::live().executable_graphs == 0);
  CHECK(runtime.held_bytes() == 0);
  CHECK(rig(99) == 99);
}

TEST_CASE("Inputs whose addresses move need only one recording for each lane") {
  Runtime runtime;
  Rig rig{runtime, graph_with(plus_one), 2};
  std::vector<Future<Ints>> in_the_way;
  for (int n = 0; n < 12; ++n) {
    CHECK(rig(n) == n + 1);
    in_the_way.push_back(make(runtime, 0));
  }
  CHECK(rig.stats().recordings == 2);
  CHECK(rig.stats().replayed == 10);
}

TEST_CASE("Branches stay branches in a recording, and never share memory") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.observe = {.check = false}}};  // The check would capture every frame.
  std::atomic<std::size_t> branches{0};
  const auto twice = [](Context& ctx, const Ints& in) { return plus_one(ctx, plus_one(ctx, in)); };
  const auto join = [&](Context& ctx, const Ints& left, const Ints& right) {
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph = nullptr;
    std::size_t roots = 0;
    cudaStreamGetCaptureInfo(ctx.stream(), &status, nullptr, &graph);
    if (status == cudaStreamCaptureStatusActive) cudaGraphGetRootNodes(graph, nullptr, &roots);
    branches += roots;
    return sum(ctx, left, right);
  };
  sluice::Graph graph = graph_with_source();
  graph.add("left", {"in"}, {"left"}, twice, replayable);
  graph.add("right", {"in"}, {"right"}, twice, replayable);
  graph.add("join", {"left", "right"}, {"out"}, join, replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 6; ++n) CHECK(rig(n) == 2 * n + 4);
  CHECK(branches == 2);
  CHECK(rig.stats().replayed == 5);
}

TEST_CASE("Replayed frames take no more memory when the host runs ahead of the device") {
  Runtime runtime;
  Dam dam;
  std::atomic<bool> shut{false};
  std::atomic<int> arrived{0};
  sluice::Graph graph = graph_with_source();
  graph.add("work", {"in"}, {"middle"}, &plus_one, replayable);
  graph.add("slow", {"middle"}, {"out"},
            [&](Context& ctx, const Ints& middle) {
              if (shut) dam.hold(ctx.stream());
              Ints out = plus_one(ctx, middle);
              ++arrived;
              return out;
            },
            {.inherit = false});
  Rig rig{runtime, std::move(graph), 2};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 2);
  shut = true;
  std::vector<Future<sluice::Frame>> frames(6);
  for (int n = 0; auto& frame : frames) frame = rig.pipeline.submit(n++);
  REQUIRE(eventually([&] { return arrived == 6; }));
  CHECK(runtime.held_bytes() <= 8 * bytes);  // Each lane has its input, the copy of that, and two outputs.
  shut = false;
  dam.open();
  for (int n = 0; const auto& frame : frames) CHECK(rig.value(frame) == 2 + n++);
}

TEST_CASE("A lane keeps the recordings of its last four keys") {
  Runtime runtime;
  Rig rig{runtime, measuring_graph()};
  for (int n = 1; n <= 6; ++n) {
    for (int i = 0; i < 8; ++i) CHECK(rig(n) == n);
    CHECK(runtime.pool("recordings").idle == static_cast<std::size_t>(std::min(n, 4)));
  }
  CHECK(rig.stats().recordings == 6);
}

}  // namespace
}  // namespace test
