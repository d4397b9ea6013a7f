// The first frames of a pipeline, which share scarce memory before anything is known of their peak.
#include <latch>
#include <optional>

#include "reuse/fixtures.hpp"
#include "reuse/two_frames.hpp"

namespace test {

TEST_CASE("a frame is held back for as long as the oldest one waits for the device") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{{.max_bytes = 8 * mebibyte}};
  Dam dam;
  std::atomic<int> started{0};
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("first", {"n"}, {"small"}, [&](Context& ctx, int n) {
    Bytes buffer = touched(ctx, 3 * mebibyte);
    if (n == 0) dam.hold(ctx.stream());
    ++started;
    return buffer;
  });
  graph.add("second", {"small"}, {},
            [](Context& ctx, sluice::OnHost<Bytes> /*small*/) { touched(ctx, 5 * mebibyte); });
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const auto older = pipeline.submit(0);
  const auto younger = pipeline.submit(1);
  std::this_thread::sleep_for(longer_than_patience);
  CHECK(started == 1);
  dam.open();
  CHECK_NOTHROW(older.get());
  CHECK_NOTHROW(younger.get());
}

TEST_CASE("a frame is not held back for long by one that may be waiting for it") {
  Runtime runtime{{.threads = 2, .max_bytes = 8 * mebibyte, .reclaim_wait = 24h}};
  std::atomic<bool> younger_has_memory{false};
  bool older_saw_it = false;
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("run", {"n"}, {}, [&](Context& ctx, int n) {
    if (n == 0) {
      older_saw_it = eventually([&] { return younger_has_memory.load(); });
    } else {
      touched(ctx, 3 * mebibyte);
      younger_has_memory = true;
    }
  });
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const auto older = pipeline.submit(0);
  const auto younger = pipeline.submit(1);
  CHECK_NOTHROW(older.get());
  CHECK_NOTHROW(younger.get());
  CHECK(older_saw_it);
}

TEST_CASE("frames that fit go on as soon as the first one has queued all its work") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{{.threads = 2, .max_bytes = 8 * mebibyte}};
  Dam dam;
  std::atomic<int> queued{0};
  const auto work = [&](Context& ctx) {
    touched(ctx, 3 * mebibyte);
    dam.hold(ctx.stream());
    ++queued;
  };
  const TwoFrames frames{runtime, work, work};
  CHECK(eventually([&] { return queued == 2; }));
  dam.open();
}

TEST_CASE("a frame is not held back by one that has queued all its work") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{{.max_bytes = 8 * mebibyte, .reclaim_wait = 24h}};
  Dam dam;
  sluice::Pipeline<TwoFrames::Work> slow{runtime, TwoFrames::graph()};
  sluice::Pipeline<TwoFrames::Work> other{runtime, TwoFrames::graph()};
  slow.submit([&](Context& ctx) { dam.hold(ctx.stream()); });
  const auto first = other.submit([](Context& ctx) { touched(ctx, 3 * mebibyte); });
  CHECK(first.wait_for(20s));
  dam.open();
}

TEST_CASE("a frame is not held back for long if the oldest needs the memory of a scope that waits for it") {
  Runtime runtime{{.threads = 2, .max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  std::optional<TwoFrames> frames;
  runtime.enqueue([&](Context& ctx) {
    const Bytes held = touched(ctx, 6 * mebibyte);
    frames.emplace(
        runtime, [](Context& older) { touched(older, 12 * mebibyte); },
        [](Context& younger) { touched(younger, 3 * mebibyte); });
    CHECK(frames->younger.wait_for(20s));
  });
  frames->pipeline.drain();
  CHECK_NOTHROW(frames->older.get());
}

TEST_CASE("a frame that can never fit fails alone") {
  Runtime runtime{{.threads = 2, .max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  std::latch both_run{2};
  std::latch both_hold{2};
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("first", {"n"}, {"held"}, [&](Context& ctx, int n) {
    both_run.arrive_and_wait();  // The second frame would not start beside the peak of the first.
    Bytes buffer = touched(ctx, (n == 0 ? 10 : 1) * mebibyte);
    both_hold.arrive_and_wait();
    return buffer;
  });
  graph.add("second", {"held"}, {}, [](Context& ctx, const Bytes& /*held*/) { touched(ctx, 10 * mebibyte); });
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const auto too_large = pipeline.submit(0);
  const auto younger = pipeline.submit(1);
  CHECK(kind_of(too_large.status()) == ErrorKind::out_of_memory);
  CHECK_NOTHROW(younger.get());
}

TEST_CASE("a frame waits for the memory that it has handed on to one that is held back") {
  Runtime runtime{{.threads = 2, .max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  sluice::Graph reading;
  reading.input<Bytes>("handed");
  reading.add("read", {"handed"}, {},
              [](Context& ctx, const Bytes& /*handed*/) { touched(ctx, 3 * mebibyte); });
  sluice::Pipeline<Bytes> reader{runtime, std::move(reading)};
  Future<sluice::Frame> read;
  sluice::Graph making;
  making.input<int>("n");
  making.add("make", {"n"}, {"count"}, [&](Context& ctx, int n) {
    Bytes buffer = touched(ctx, 8 * mebibyte);
    sluice::check(cudaStreamSynchronize(ctx.stream()), "cudaStreamSynchronize");
    read = reader.submit(std::move(buffer));
    return n;
  });
  making.add("more", {"count"}, {}, [](Context& ctx, int /*count*/) { touched(ctx, 9 * mebibyte); });
  sluice::Pipeline<int> maker{runtime, std::move(making)};
  CHECK_NOTHROW(maker.submit(0).get());
  CHECK_NOTHROW(read.get());
}

TEST_CASE("a frame stays held back while a producer that holds no memory runs") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{{.threads = 3, .max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  Dam dam;
  runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    touched(ctx, 8 * mebibyte);
  });
  std::latch may_end{1};
  std::atomic<bool> younger_has_memory{false};
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("run", {"n"}, {}, [&](Context& ctx, int n) {
    if (n == 2) return may_end.wait();
    touched(ctx, (n == 0 ? 10 : 3) * mebibyte);
    if (n == 1) younger_has_memory = true;
  });
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  for (int n = 0; n < 3; ++n) pipeline.submit(n);
  std::this_thread::sleep_for(longer_than_patience);
  CHECK_FALSE(younger_has_memory);
  may_end.count_down();
  dam.open();
  pipeline.drain();
  CHECK(younger_has_memory);
}

TEST_CASE("the oldest frame has plans and modules trimmed, though a frame that is held back has memory") {
  Runtime runtime{{.threads = 2, .max_bytes = 16 * mebibyte, .reclaim_wait = 24h}};
  const auto plans = IdleMemory::attach(runtime, 8 * mebibyte);
  std::latch younger_holds{1};
  TwoFrames frames{runtime,
                   [&](Context& ctx) {
                     younger_holds.wait();
                     touched(ctx, 12 * mebibyte);
                   },
                   [&](Context& ctx) {
                     const Bytes small = touched(ctx, mebibyte);
                     younger_holds.count_down();
                     touched(ctx, 12 * mebibyte);
                   }};
  CHECK_NOTHROW(frames.older.get());
  CHECK_NOTHROW(frames.younger.get());
}

TEST_CASE("if the oldest frame needs the memory of one that is held back, the younger fails") {
  Runtime runtime{{.threads = 2, .max_bytes = 8 * mebibyte, .reclaim_wait = 24h}};
  std::latch both_hold{2};
  const auto greedy = [&](Context& ctx) {
    const Bytes first = touched(ctx, mebibyte);
    both_hold.arrive_and_wait();
    touched(ctx, 7 * mebibyte);
  };
  TwoFrames frames{runtime, greedy, greedy};
  CHECK(kind_of(frames.younger.status()) == ErrorKind::out_of_memory);
  CHECK_NOTHROW(frames.older.get());
}

}  // namespace test
