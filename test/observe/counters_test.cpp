#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include <catch2/generators/catch_generators.hpp>

#include "observe/fixtures.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;

sluice::ProducerStats stats_of(const sluice::Runtime& runtime, const std::string& name) {
  const auto all = runtime.producer_stats();
  const auto found = std::ranges::find(all, name, &sluice::ProducerStats::name);
  REQUIRE(found != all.end());
  return *found;
}

void fault(Context& ctx) { fill(ctx.stream(), nullptr, length, 0); }

TEST_CASE("a profile counts each producer's calls, failures, streams and time") {
  Runtime runtime{{.observe = {.profile = true}}};
  CHECK(run_frames(runtime, diamond(3), 10) == 1);
  runtime.drain();
  const auto counts = [&](const std::string& name) {
    const sluice::ProducerStats stats = stats_of(runtime, name);
    CHECK(stats.host_time > 0ns);
    CHECK(stats.device_time > 0ns);
    return std::vector{stats.calls, stats.failures, stats.streams};
  };
  using Counts = std::vector<std::uint64_t>;
  CHECK(counts("top") == Counts{10, 0, 10});
  CHECK(counts("right") == Counts{10, 1, 10});
  CHECK(counts("join") == Counts{9, 0, 9});
  CHECK(counts("read join") == Counts{9, 0, 9});
  CHECK(stats_of(runtime, "top").inherited == 0);
  CHECK(stats_of(runtime, "left").inherited == 10);
  CHECK(stats_of(runtime, "right").inherited == 0);
}

TEST_CASE("peak bytes are the most that a name held at one time") {
  Runtime runtime{{.observe = {.profile = true}}};
  for (const std::size_t count : {3U, 1U}) {
    std::vector<Future<Ints>> kept;
    while (kept.size() < count) kept.push_back(make(runtime, 1, {.name = "maker"}));
    runtime.enqueue({.name = "reader"}, [&](Context& ctx) { return ctx.download(ctx.get(kept[0])); }).wait();
    kept.clear();
    runtime.drain();
  }
  CHECK(stats_of(runtime, "maker").peak_bytes == 3 * bytes);
  CHECK(stats_of(runtime, "maker").peak_pinned_bytes == 0);
  CHECK(stats_of(runtime, "reader").peak_pinned_bytes == bytes);
  CHECK(contains(runtime.summary(), "3.0 KiB"));
}

TEST_CASE("device time leaves out the wait for an input") {
  Runtime runtime{{.observe = {.profile = true}}};
  runtime.warm_up_buffers(sluice::Space::device, bytes, 4);
  const bool reads_first = GENERATE(true, false);
  Dam dam;
  const auto start = std::chrono::steady_clock::now();
  const auto slow = runtime.enqueue({.name = "slow"}, [&](Context& ctx) {
    Ints out = filled(ctx, 1);
    dam.hold(ctx.stream());
    return out;
  });
  const auto waiter = runtime.enqueue({.name = "waiter", .inherit = false}, [&](Context& ctx) {
    if (!reads_first) static_cast<void>(ctx.stream());
    return plus(ctx, ctx.get(slow), 1);
  });
  const auto held_since = std::chrono::steady_clock::now();
  CHECK_FALSE(waiter.wait_for(200ms));
  const auto held_for = std::chrono::steady_clock::now() - held_since;
  dam.open();
  runtime.drain();
  // Only half, since the device may reach the wait after the holding has begun.
  const auto all = std::chrono::steady_clock::now() - start;
  CHECK(stats_of(runtime, "waiter").device_time < all - (held_for / 2));
}

TEST_CASE("a runtime that observes nothing counts and times nothing") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.observe = {.synchronize = false}}};
  sluice_sim::reset();
  make(runtime, 1).wait();
  runtime.drain();
  CHECK(sluice_sim::calls("cudaEventRecord") == 1);
  CHECK(sluice_sim::calls("cudaStreamSynchronize") == 0);
  CHECK(runtime.producer_stats().empty());
  CHECK(runtime.summary().starts_with("pool "));
}

TEST_CASE("a profile reuses its events, and frees them on close") {
  NEEDS_SIMULATOR();
  const auto before = sluice_sim::live().events;
  Runtime runtime{{.observe = {.profile = true}}};
  for (int round = 0; round < 8; ++round) {
    if (round == 3) sluice_sim::reset();
    make(runtime, 1).wait();
    runtime.drain();
  }
  CHECK(sluice_sim::calls("cudaEventCreateWithFlags") == 0);
  runtime.close();
  CHECK(sluice_sim::live().events == before);
}

TEST_CASE("a failure to time a scope is reported once and fails nobody") {
  NEEDS_SIMULATOR();
  const Reports reports;
  Runtime runtime{{.observe = {.profile = true}}};
  const auto [call, nth] = GENERATE(table<std::string, std::uint64_t>(
      {{"cudaEventRecord", 1}, {"cudaEventRecord", 2}, {"cudaEventElapsedTime", 1}}));
  sluice_sim::fail({.call = call, .nth = nth});
  CHECK(value_of(runtime, make(runtime, 7, {.name = "untimed"})) == 7);
  runtime.drain();
  CHECK(stats_of(runtime, "untimed").failures == 0);
  CHECK(contains(reports.text(), "could not be timed: " + call));
  CHECK(std::ranges::count(reports.text(), '\n') == 1);
}

TEST_CASE("observing does not hide a bad launch") {
  Runtime runtime{{.observe = {.profile = true, .synchronize = true}}};
  const auto bad = runtime.enqueue({.name = "bad"}, [](Context& ctx) { launch_badly(ctx.stream()); });
  CHECK(kind_of(bad.status()) == ErrorKind::cuda);
  CHECK(stats_of(runtime, "bad").failures == 1);
}

TEST_CASE("synchronizing blames a fault on its producer, whatever other lanes are doing") {
  NEEDS_SIMULATOR();
  const Reports reports;
  const Variable variable{"SLUICE_SYNCHRONIZE", "1"};
  Runtime runtime{{.threads = 4}};
  IntGraph graph = diamond();
  graph.node("guilty", {"left"}, [](ProduceContext& ctx, const Wires& wires) {
    Ints out = plus(ctx, ctx.get(wires.in[0]), 1);
    if (ctx.frame() != 2) return out;
    fault(ctx);
    // Lets the fault happen, and gives the other lanes time to come across it first.
    static_cast<void>(cudaStreamSynchronize(ctx.stream()));
    std::this_thread::sleep_for(50ms);
    return out;
  });
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 4, .backlog = 16}};
  std::vector<Future<sluice::Frame>> frames;
  kind_of([&] {
    for (int i = 0; i < 16; ++i) frames.push_back(pipeline.submit(i));
  });
  pipeline.drain();
  CHECK(frames.at(2).status().producer() == "guilty");
  for (const auto& frame : frames) {
    const sluice::Status status = frame.status();
    if (status.ready()) continue;
    INFO(status.message());
    CHECK(contains(status.message(), "the device faulted in 'guilty', frame 2"));
    CHECK((status.producer().empty() || status.producer() == "guilty"));
  }
  sluice_sim::take_findings();
}

TEST_CASE("synchronizing blames neither an earlier scope nor one nested in the faulty one") {
  NEEDS_SIMULATOR();
  const Reports reports;
  Runtime runtime{{.observe = {.synchronize = true}}};
  const bool faults_first = GENERATE(true, false);
  const auto earlier = make(runtime, 1, {.name = "earlier"});
  const auto outer = runtime.enqueue({.name = "outer"}, [&](Context& ctx) {
    fault(ctx);
    if (faults_first) static_cast<void>(cudaStreamSynchronize(ctx.stream()));
    const auto inner = runtime.enqueue({.name = "inner"}, [&](Context& inner_ctx) {
      static_cast<void>(inner_ctx.stream());
      static_cast<void>(cudaStreamSynchronize(ctx.stream()));  // The fault has happened by now.
    });
    CHECK(inner.status().producer() == "outer");
  });
  CHECK(kind_of(outer.status()) == ErrorKind::device_fault);
  CHECK(outer.status().producer() == "outer");
  CHECK(earlier.status().ready());
  sluice_sim::take_findings();
}

TEST_CASE("synchronizing does not deadlock a scope that waits for another thread's", "[.][stress]") {
  const Reports reports;
  Runtime runtime{{.observe = {.synchronize = true}}};
  const auto outer = runtime.enqueue({.name = "outer"}, [&](Context& ctx) {
    static_cast<void>(ctx.stream());
    return std::async(std::launch::async, [&] { return value_of(runtime, make(runtime, 5)); }).get();
  });
  CHECK(outer.get() == 5);
  CHECK(contains(reports.text(), "'outer' has kept the device"));
}

TEST_CASE("a misspelt SLUICE_SYNCHRONIZE is refused") {
  const Variable variable{"SLUICE_SYNCHRONIZE", "yes"};
  CHECK(contains(message_of([] { const sluice::Runtime runtime; }), "SLUICE_SYNCHRONIZE is 'yes'"));
}

}  // namespace
}  // namespace test
