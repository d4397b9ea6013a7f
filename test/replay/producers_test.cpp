#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include <fmt/core.h>
#include <unistd.h>

#include "replay/rig.hpp"

namespace test {
namespace {

sluice::Graph chain(int count) {
  sluice::Graph graph = graph_with_source();
  for (int i = 0; i < count; ++i) {
    graph.add(fmt::format("step {}", i), {i == 0 ? "in" : std::to_string(i)},
              {i + 1 == count ? "out" : std::to_string(i + 1)}, &plus_one, replayable);
  }
  return graph;
}

TEST_CASE("A steady stretch of 16 kernels is one graph launch, in two buffers") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.allocator = sluice::caching_allocator(), .observe = {.check = false}}};
  Rig rig{runtime, chain(16)};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == n + 16);
  sluice_sim::reset();
  for (int n = 0; n < 10; ++n) CHECK(rig(n) == n + 16);
  CHECK(sluice_sim::calls("cudaGraphLaunch") == 10);
  CHECK(sluice_sim::calls("cudaLaunchKernel") == 10);  // The source's.
  CHECK(sluice_sim::calls("cudaMemcpyAsync") == 20);   // The input's copy, and the download.
  CHECK(sluice_sim::calls("cudaEventRecord") == 10);
  CHECK(sluice_sim::calls("cudaStreamWaitEvent") == 0);
  runtime.drain();
  CHECK(runtime.held_bytes() == 2 * bytes);
  const sluice::ReplayStats stats = rig.stats();
  CHECK(
      (stats.producers.size() == 16 && stats.frames == 13 && stats.replayed == 12 && stats.recordings == 1));
}

TEST_CASE("A long chain is split into several stretches") {
  Runtime runtime;
  Rig rig{runtime, chain(70)};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == n + 70);
  REQUIRE(rig.pipeline.replay_stats().size() == 2);
  CHECK(rig.pipeline.replay_stats()[1].replayed == 2);
}

TEST_CASE("The counters say why the runtime's options keep a stretch eager") {
  const std::vector<std::pair<std::string, sluice::RuntimeOptions>> causes{
      {"turned off", {.replay = false}},
      {"timed", {.observe = {.profile = true}}},
      {"waits for its own work", {.observe = {.synchronize = true}}},
      {"memory is too short", {.max_bytes = 4 * bytes}},
  };
  for (const auto& [reason, options] : causes) {
    Runtime runtime{options};
    Rig rig{runtime, chain(2)};
    for (int n = 0; n < 2; ++n) CHECK(rig(n) == n + 2);
    INFO(rig.stats().reason);
    CHECK((rig.stats().replayed == 0 && contains(rig.stats().reason, reason)));
  }
}

TEST_CASE("The counters say why a producer can never be replayed") {
  Runtime runtime;
  sluice::Graph graph = graph_with_source();
  graph.add_serial("serial", {"in"}, {"out"}, &plus_one, replayable);
  graph.add(
      "pinned", {"in"}, {"host"}, [](Context& ctx, const Ints& in) { return ctx.download(in); }, replayable);
  graph.add("fixed", {"in"}, {"other"}, &plus_one, {.fixed_stream = true, .replayable = true});
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 3; ++n) CHECK(rig(n) == n + 1);
  const auto stats = rig.pipeline.replay_stats();
  REQUIRE(stats.size() == 3);
  CHECK(contains(stats[0].reason, "serial"));
  CHECK(contains(stats[1].reason, "its product 'host'"));
  CHECK(contains(stats[2].reason, "fixed stream"));
}

TEST_CASE("A trace shows a replay as one span") {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("sluice-replay-{}.json", getpid());
  {
    Runtime runtime{{.observe = {.trace = path.string()}}};
    Rig rig{runtime, chain(3)};
    for (int n = 0; n < 5; ++n) CHECK(rig(n) == n + 3);
    runtime.drain();
    for (const sluice::ProducerStats& stats : runtime.producer_stats()) {
      if (stats.name.starts_with("step")) CHECK(stats.calls == 1);
      if (stats.name.starts_with("replay")) CHECK(stats.calls == 4);
    }
  }
  std::stringstream text;
  text << std::ifstream{path}.rdbuf();
  std::filesystem::remove(path);
  CHECK(contains(text.str(), "replay of step 0 to step 2"));
}

TEST_CASE("Errors and filters around and inside a stretch behave as they do eagerly") {
  Runtime runtime;
  sluice::Graph graph = graph_with_source();
  graph.add("kind", {"n"}, {"kind"},
            [](Context&, int n) { return n == 13 ? throw std::runtime_error{"unlucky"} : n % 3; });
  const auto filter = [](Context& ctx, const Ints& in, int kind) {
    if (kind == 2) throw std::runtime_error{"bad kind"};
    return kind == 0 ? std::optional{plus_one(ctx, in)} : std::nullopt;
  };
  const auto choose = [](Context& ctx, const Ints* doubled) {
    return doubled ? ctx.copy(*doubled) : filled(ctx, -1);
  };
  graph.add("filter", {"in", "kind"}, {"kept"}, filter, replayable);
  graph.add(
      "double", {"kept"}, {"doubled"}, [](Context& ctx, const Ints& in) { return sum(ctx, in, in); },
      replayable);
  graph.add("choose", {"doubled"}, {"out"}, choose, replayable);
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 30; ++n) {
    if (n == 13 || n % 3 == 2) {
      CHECK(message_of([&] { rig(n); }) == (n == 13 ? "unlucky" : "bad kind"));
    } else {
      CHECK(rig(n) == (n % 3 == 0 ? 2 * n + 2 : -1));
    }
  }
  CHECK(rig.stats().replayed == 17);
}

TEST_CASE("Views and host values leave a stretch as they were made") {
  using Table = sluice::Array<int, 2>;
  Runtime runtime;
  sluice::Graph graph = graph_with_source();
  const auto shape = [](Context& ctx, const Ints& in) {
    Table table = ctx.zeros<int>(sluice::Shape<2>{2, length});
    ctx.copy(in, table.select(0, 1));
    return std::tuple{table.region({1, 8}, {1, 4}), std::string{"label"}};
  };
  graph.add("shape", {"in"}, {"view", "label"}, shape, replayable);
  const auto view = graph.output<Table>("view");
  const auto label = graph.output<std::string>("label");
  sluice::Pipeline<int> pipeline{runtime, std::move(graph), {.lanes = 1}};
  for (int n = 1; n < 5; ++n) {
    const auto frame = pipeline.submit(n);
    CHECK(frame.get().get(label) == "label");
    const auto read = runtime.enqueue([&](Context& ctx) { return ctx.download(frame.get().get(view)); });
    CHECK((read.get().size() == 4 && read.get()(0, 3) == n));
  }
  CHECK(pipeline.replay_stats().at(0).replayed == 3);
}

TEST_CASE("Each lane replays on its own device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  Rig rig{runtime, chain(2), 2};
  for (int n = 0; n < 8; ++n) CHECK(rig(n) == n + 2);
  CHECK(rig.stats().replayed == 6);
}

TEST_CASE(
    "Whichever call fails in a capture or a replay, a frame is right or fails, and later ones are right") {
  NEEDS_SIMULATOR();
  const Reports reports;
  Runtime runtime;
  for (std::uint64_t nth = 1;; ++nth) {
    std::string call;
    {
      sluice::Graph graph = graph_with_source();
      graph.add("left", {"in"}, {"left"}, &plus_one, replayable);
      graph.add("right", {"in"}, {"right"}, &plus_one, replayable);
      graph.add("join", {"left", "right"}, {"out"}, &sum, replayable);
      static_cast<void>(graph.output<Ints>("left"));
      Rig rig{runtime, std::move(graph)};
      REQUIRE(rig(0) == 2);
      sluice_sim::fail({.nth = nth});
      int failures = 0;
      for (int n = 1; n < 3; ++n) {
        const auto frame = rig.pipeline.submit(n);
        if (kind_of(frame.status())) {
          ++failures;
        } else {
          CHECK(rig.value(frame) == 2 * n + 2);
        }
      }
      rig.pipeline.drain();
      call = sluice_sim::failed_call();
      sluice_sim::reset();
      INFO(nth << ", " << call);
      CHECK(failures <= (contains(call, "Capture") || contains(call, "Instantiate") || call.empty() ? 0 : 1));
      CHECK(rig(5) == 12);
    }
    runtime.drain();
    CHECK(runtime.held_bytes() == 0);
    CHECK(sluice_sim::live().executable_graphs == 0);
    if (!call.empty()) continue;
    CHECK(nth > 30);
    break;
  }
}

TEST_CASE("A device fault at any call of a capture or a replay fails the frames, and hangs nothing") {
  NEEDS_SIMULATOR();
  const Reports reports;
  bool fired = true;
  for (std::uint64_t nth = 1; fired; ++nth) {
    const sluice_sim::ScopedReset cure;
    Runtime runtime;
    Rig rig{runtime, chain(2)};
    REQUIRE(rig(0) == 2);
    sluice_sim::fail({.nth = nth, .error = cudaErrorIllegalAddress, .sticky = true});
    bool right = false;
    const auto kind = kind_of([&] { right = rig(1) == 3 && rig(2) == 4; });
    fired = kind.has_value();
    INFO(nth << ", " << sluice_sim::failed_call());
    CHECK((fired ? kind == ErrorKind::device_fault : right && nth > 20));
  }
}

}  // namespace
}  // namespace test
