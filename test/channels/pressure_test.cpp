#include "channels/lines.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using sluice::WhenFull;

/// Submits 0, 1, 2 and so on, one frame at a time, until the source is full. Gives how many it took.
int fill_up(Source& source) {
  int count = 0;
  for (; count < 100 && source.try_submit(int{count}); ++count) source.drain();
  return count;
}

TEST_CASE("a full channel holds up its source, on no thread, until the reader goes on") {
  const Watchdog watchdog;
  Runtime runtime{{.threads = 1}};
  Reader<Item> reader{runtime, narrow()};
  Latch latch;
  const auto channel =
      sluice::open_channel(reader.pipeline(), reader.with_sink({.capacity = 3, .sink = latch.sink()}));
  Source source{runtime, channel};

  CHECK(fill_up(source) == 1 + 3);
  CHECK(channel.stats().waiting == 3);
  auto waiting = std::async(std::launch::async, [&] { source.submit(4); });
  CHECK(waiting.wait_for(100ms) == std::future_status::timeout);
  latch.open();
  waiting.get();
  CHECK(reader.lines() == Lines{"0: 0", "1: 1", "2: 2", "3: 3", "4: 4"});
  CHECK(channel.stats().dropped == 0);
}

TEST_CASE("a slow device at the start of a line holds up its source too") {
  NEEDS_SIMULATOR();
  const Watchdog watchdog;
  Runtime runtime{one_device()};
  Dam dam;
  Reader<Item> reader{runtime};
  Source source{
      runtime, sluice::open_channel(reader.pipeline(), reader.with_sink()), {.lanes = 2, .backlog = 0}, &dam};
  source.submit_all({1, 2});
  CHECK(eventually([&] { return runtime.held_bytes(sluice::Space::host) == 2 * bytes; }));
  CHECK_FALSE(source.try_submit(3));
  dam.open();
  CHECK(reader.lines() == Lines{"0: 1", "1: 2"});
}

TEST_CASE("a line fails no frame under a memory limit that covers its channel and its frames") {
  const Watchdog watchdog;
  Runtime runtime{{.devices = {0}, .max_bytes = 8 * bytes}};
  Reader<Window> reader{runtime, {.lanes = 1, .backlog = 0}};
  Source source{
      runtime,
      sluice::open_channel(reader.pipeline(), {.size = 2, .overlap = 1}, reader.with_sink({.capacity = 1})),
      {.lanes = 2, .backlog = 0}};
  Lines expected;
  source.submit(0);
  for (int i = 1; i <= 50; ++i) {
    source.submit(i);
    expected.push_back(fmt::format("{0}: {0} {1}", i - 1, i));
  }
  CHECK(reader.lines() == expected);
}

TEST_CASE("a full channel drops by its policy, counts that, and shows one gap") {
  const Watchdog watchdog;
  for (const WhenFull policy : {WhenFull::drop_oldest, WhenFull::drop_newest}) {
    Runtime runtime;
    Reader<Item> reader{runtime, narrow()};
    Latch latch;
    const auto channel = sluice::open_channel(
        reader.pipeline(), reader.with_sink({.capacity = 2, .when_full = policy, .sink = latch.sink()}));
    Source source{runtime, channel};
    CHECK(fill_up(source) == 100);
    CHECK(channel.stats().sent == 100);
    CHECK(channel.stats().dropped == 97);
    CHECK(eventually([&] { return runtime.held_bytes() == 2 * bytes; }));
    latch.open();
    CHECK(reader.lines() == (policy == WhenFull::drop_oldest ? Lines{"0: 0", "1: gap", "98: 98", "99: 99"}
                                                             : Lines{"0: 0", "1: 1", "2: 2", "3: gap"}));
  }
}

TEST_CASE("a gap keeps its length down the line, so that pairs stay in step") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Pair> reader{runtime};
  const auto [left, right] = sluice::open_channels(reader.pipeline(), reader.with_sink({.capacity = 20}));
  sluice::Pipeline<Window> middle{runtime, sum_graph<Window>(left), narrow()};
  Latch latch;
  Source first{runtime, sluice::open_channel(
                            middle, {.size = 2},
                            {.capacity = 2, .when_full = WhenFull::drop_oldest, .sink = latch.sink()})};
  Source second{runtime, right};
  first.submit_all({1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  first.drain();
  latch.open();
  second.submit_all({100, 200, 300, 400, 500});
  const Lines lines = reader.lines();
  REQUIRE(lines.size() >= 3);
  CHECK(lines.front() == "0: 3 100");
  CHECK(lines[1] == "1: gap");
  CHECK(lines.back() == "4: 19 500");
}

TEST_CASE("a source that waits for a partner which never comes is refused") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Pair> reader{runtime};
  const auto [left, right] =
      sluice::open_channels(reader.pipeline(), reader.with_sink({.capacity = 1, .partner_wait = 10ms}));
  sluice::Pipeline<Item> middle{runtime, sum_graph<Item>(left), {.lanes = 1, .backlog = 0}};
  Source first{runtime, sluice::open_channel(middle, {.capacity = 1}), {.lanes = 1, .backlog = 0}};
  Source second{runtime, right};
  CHECK(contains(message_of([&] { first.submit_all({1, 2, 3, 4, 5, 6, 7}); }), "to pair its items with"));
  middle.drain();
  second.submit(10);
  CHECK(reader.lines() == Lines{"0: 1 10"});
}

TEST_CASE("a sink can neither wait for room in its own line nor drain it") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Item> reader{runtime, narrow()};
  Latch latch;
  std::optional<Source> source;
  std::vector<std::optional<ErrorKind>> refusals;
  const auto sink = [&, wait = latch.sink()](std::uint64_t index, const Future<sluice::Frame>& frame) {
    wait(index, frame);
    if (index > 0) return;
    refusals.push_back(kind_of([&] { source->submit(9); }));
    refusals.push_back(kind_of([&] { reader.pipeline().drain(); }));
  };
  source.emplace(runtime, sluice::open_channel(reader.pipeline(), {.capacity = 1, .sink = sink}));
  fill_up(*source);
  latch.open();
  reader.pipeline().drain();
  CHECK(refusals == std::vector<std::optional<ErrorKind>>(2, ErrorKind::invalid_use));
}

TEST_CASE("a reader on the source's own thread may wait for its item") {
  const Watchdog watchdog;
  Runtime runtime{{.executor = sluice::inline_executor()}};
  std::size_t size = 0;
  sluice::Graph graph;
  graph.input<Item>("item");
  graph.add("wait", {"item"}, {}, [&](Context& /*ctx*/, const Item& item) { size = item.get().size(); });
  sluice::Pipeline<Item> reader{runtime, std::move(graph)};
  Source source{runtime, sluice::open_channel(reader)};
  source.submit(1);
  reader.drain();
  CHECK(size == length);
}

TEST_CASE("flushes with only losses between them do not pile up, and a pair further on stays in step") {
  const Watchdog watchdog;
  Runtime runtime{one_device()};
  Reader<Pair> reader{runtime};
  const auto [left, right] = sluice::open_channels(reader.pipeline(), reader.with_sink({.capacity = 64}));
  sluice::Pipeline<Item> middle{runtime, sum_graph<Item>(left), narrow()};
  Latch latch;
  std::atomic<int> frames{0};
  const auto count = [&, wait = latch.sink()](std::uint64_t index, const Future<sluice::Frame>& frame) {
    wait(index, frame);
    static_cast<void>(frame.status().failed());
    ++frames;
  };
  Source first{runtime, sluice::open_channel(
                            middle, {.capacity = 1, .when_full = WhenFull::drop_oldest, .sink = count})};
  Source second{runtime, right};
  for (int n = 0; n < 30; ++n) {
    for (Source* source : {&first, &second}) {
      source->submit(n);
      source->flush();
      source->drain();
    }
  }
  latch.open();
  const Lines lines = reader.lines();
  CHECK(frames <= 8);
  REQUIRE(lines.size() >= 2);
  CHECK(lines[lines.size() - 2].ends_with(": 29 29"));
  CHECK(lines.back().ends_with("flush"));
}

}  // namespace
}  // namespace test
