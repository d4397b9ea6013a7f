// How the end of a frame's work is noticed, where its producers hold nothing that must be released.

#include <atomic>
#include <future>
#include <latch>
#include <thread>

#include "support/support.hpp"

namespace test {
namespace {

constexpr std::chrono::milliseconds a_while{100};

int take_a_stream(Context& ctx, int number) {
  static_cast<void>(ctx.stream());
  return number;
}

}  // namespace

TEST_CASE("a frame of plain values ends only once the work on each of its streams has") {
  Runtime runtime;
  Dam dam;
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("held", {"n"}, {"a"}, [&](Context& ctx, int n) {
    dam.hold(ctx.stream());
    return n;
  });
  graph.add("free", {"n"}, {"b"}, take_a_stream);
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(1);
  CHECK_FALSE(frame.wait_for(a_while));
  dam.open();
  CHECK_NOTHROW(frame.get());
}

TEST_CASE("draining the runtime waits for what a frame has queued before a slow producer") {
  Runtime runtime;
  Dam dam;
  std::latch stalled{1};
  std::latch go{1};
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("held", {"n"}, {"a"}, [&](Context& ctx, int n) {
    dam.hold(ctx.stream());
    return n;
  });
  graph.add("slow", {"a"}, {"b"}, [&](Context& /*ctx*/, int n) {
    stalled.count_down();
    go.wait();
    return n;
  });
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(1);
  stalled.wait();
  auto drained = std::async(std::launch::async, [&] { runtime.drain(); });
  CHECK(drained.wait_for(a_while) == std::future_status::timeout);
  dam.open();
  go.count_down();
  drained.get();
  CHECK_NOTHROW(frame.get());
}

TEST_CASE("a short frame ends even if the frames behind it never give their thread back") {
  constexpr int lanes = 4;
  Runtime runtime{{.threads = 1}};
  Dam dam;
  sluice::Future<sluice::Frame> first;
  std::atomic<int> missed{0};
  sluice::Graph graph;
  graph.input<int>("place");
  graph.add("step", {"place"}, {"a"}, [&](Context& ctx, int place) {
    if (place == 0) dam.hold(ctx.stream());
    if (place == 1) {
      dam.open();
      if (!eventually([&] { return first.status().ready(); })) ++missed;
    }
    return take_a_stream(ctx, place);
  });
  sluice::Pipeline<int> pipeline{runtime, std::move(graph), {.lanes = lanes}};
  for (int round = 0; round < 20 && missed == 0; ++round) {
    // The pool's one thread is kept busy until all the frames are waiting for it.
    std::latch submitted{1};
    const auto busy =
        runtime.enqueue([](Context& /*ctx*/) {}).then(runtime.executor(), [&](const auto& /*done*/) {
          submitted.wait();
        });
    first = pipeline.submit(0);
    for (int place = 1; place < lanes; ++place) static_cast<void>(pipeline.submit(place));
    submitted.count_down();
    pipeline.drain();
    busy.get();
  }
  CHECK(missed == 0);
}

}  // namespace test
