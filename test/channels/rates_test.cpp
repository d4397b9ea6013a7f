#include "channels/lines.hpp"
#include "replay/rig.hpp"

namespace test {
namespace {

template <class T>
concept Opens = requires(sluice::Pipeline<T>& reader) { sluice::open_channel(reader); };

static_assert(Opens<Item>);
static_assert(!Opens<Ints>, "a reader's input is a future");
static_assert(!Opens<Window>, "windows need their size");
static_assert(!Opens<Pair>, "a pair has two channels");

TEST_CASE("each item becomes a frame, in the order of the source's frames") {
  Runtime runtime;
  Reader<Item> reader{runtime};
  const auto channel = sluice::open_channel(reader.pipeline(), reader.with_sink());
  Source source{runtime, channel};
  Lines expected;
  for (int i = 0; i < 40; ++i) {
    source.submit(10 * i);
    expected.push_back(fmt::format("{}: {}", i, 10 * i));
  }
  CHECK(reader.lines() == expected);
  CHECK(channel.stats().sent == 40);
  CHECK(channel.stats().dropped == 0);
  CHECK(channel.stats().waiting == 0);
}

TEST_CASE("a buffer crosses before its work has begun, is not copied, and is read in order") {
  NEEDS_SIMULATOR();
  Runtime runtime{one_device()};
  Dam dam;
  std::atomic<const int*> made{nullptr};
  std::atomic<const int*> received{nullptr};

  sluice::Graph reading;
  reading.input<Item>("item");
  reading.add("read", {"item"}, {"values"}, [&](Context& ctx, const Item& item) {
    auto values = ctx.download(ctx.get(item));
    received = ctx.get(item).data();
    return values;
  });
  const auto values = reading.output<sluice::HostBuffer<int>>("values");
  sluice::Pipeline<Item> reader{runtime, std::move(reading)};
  std::atomic<int> value{0};
  const auto sink = [&](std::uint64_t /*index*/, const Future<sluice::Frame>& frame) {
    value = value_of(frame.get().get(values));
  };

  sluice::Graph making;
  making.input<int>("value");
  making.add("make", {"value"}, {"made"}, [&](Context& ctx, const int& number) {
    dam.hold(ctx.stream());
    Ints buffer = filled(ctx, number);
    made = buffer.data();
    return buffer;
  });
  making.send("made", sluice::open_channel(reader, {.sink = sink}));
  sluice::Pipeline<int> source{runtime, std::move(making)};

  const Future<sluice::Frame> frame = source.submit(7);
  CHECK(eventually([&] { return received != nullptr; }));
  CHECK(received == made);
  CHECK(frame.status().pending());
  dam.open();
  reader.drain();
  CHECK(value == 7);
  runtime.drain();
  CHECK(runtime.held_bytes() == 0);
}

TEST_CASE("windows overlap, and an item is released once its last window has it") {
  Runtime runtime;
  Reader<Window> reader{runtime};
  const auto channel =
      sluice::open_channel(reader.pipeline(), {.size = 3, .overlap = 1}, reader.with_sink({.capacity = 1}));
  Source source{runtime, channel};
  source.submit_all({1, 2, 3, 4, 5, 6, 7, 8});
  CHECK(reader.lines() == Lines{"0: 1 2 3", "1: 3 4 5", "2: 5 6 7"});
  CHECK(channel.stats().waiting == 2);
  runtime.drain();
  CHECK(runtime.held_bytes() == 2 * bytes);
}

TEST_CASE("an item from a replayed producer is not changed by later replays") {
  Runtime runtime{one_device()};
  Reader<Window> reader{runtime};
  sluice::Graph graph = graph_with([](Context& ctx, const Ints& in) { return plus(ctx, in, 10); });
  graph.send("out", sluice::open_channel(reader.pipeline(), {.size = 6}, reader.with_sink()));
  sluice::Pipeline<int> source{runtime, std::move(graph), {.lanes = 1}};
  for (int i = 0; i < 6; ++i) source.submit(i);
  CHECK(reader.lines() == Lines{"0: 10 11 12 13 14 15"});
  CHECK(source.replay_stats().at(0).replayed > 0);
}

TEST_CASE("a frame sends any number of items, and a filtered product leaves no gap") {
  Runtime runtime;
  Reader<Item> reader{runtime};
  sluice::Graph graph;
  graph.input<int>("count");
  graph.add("split", {"count"}, {"parts"}, [](Context& ctx, const int& count) {
    std::optional<std::vector<Ints>> parts;
    if (count >= 0) parts.emplace();
    for (int i = 0; i < count; ++i) parts->push_back(filled(ctx, (10 * count) + i));
    return parts;
  });
  graph.send_each("parts", sluice::open_channel(reader.pipeline(), reader.with_sink({.capacity = 1})));
  sluice::Pipeline<int> source{runtime, std::move(graph)};
  for (const int count : {3, 0, -1, 1}) source.submit(count);
  CHECK(reader.lines() == Lines{"0: 30", "1: 31", "2: 32", "3: 10"});
}

TEST_CASE("two sources are paired in order, and a failure in one keeps them in step") {
  Runtime runtime;
  Reader<Pair> reader{runtime};
  const auto [left, right] = sluice::open_channels(reader.pipeline(), reader.with_sink());
  Source first{runtime, left};
  Source second{runtime, right};
  first.submit_all({1, bad, 3});
  second.submit_all({10, 20, 30, 40});
  CHECK(reader.lines() == Lines{"0: 1 10", "1: make: a bad block", "2: 3 30"});
  CHECK(right.stats().dropped == 1);
  CHECK(right.stats().waiting == 1);
}

TEST_CASE("a failure spoils exactly the windows that it is in, and reaches the end of the line by name") {
  const Reports reports;
  {
    Runtime runtime;
    Reader<Item> reader{runtime};
    const auto totals = sluice::open_channel(reader.pipeline(), reader.with_sink());
    sluice::Pipeline<Window> middle{runtime, sum_graph<Window>(totals)};
    Source source{runtime, sluice::open_channel(middle, {.size = 2, .overlap = 1})};
    source.submit_all({1, 2, bad, 4, 5});
    CHECK(reader.lines() == Lines{"0: 3", "1: make: a bad block", "2: make: a bad block", "3: 9"});
  }
  CHECK(reports.text().empty());
}

TEST_CASE("a failure that no sink sees goes to the error handler once") {
  const Reports reports;
  {
    Runtime runtime;
    Reader<Item> reader{runtime};
    Source source{runtime, sluice::open_channel(reader.pipeline())};
    source.submit(bad);
  }
  CHECK(reports.text() == "nobody looked at a failed future: make: a bad block\n");
}

TEST_CASE("a failure stops a reader that stops on errors") {
  Runtime runtime;
  Reader<Item> reader{runtime, {.lanes = 1, .on_error = sluice::OnError::stop}};
  Source source{runtime, sluice::open_channel(reader.pipeline(), reader.with_sink())};
  source.submit_all({1, bad, 3});
  CHECK(reader.lines() == Lines{"0: 1", "1: make: a bad block", "2: gap"});
}

TEST_CASE("a channel that is misused says how") {
  Runtime runtime;
  Reader<Window> reader{runtime};
  const auto open = [&](sluice::WindowOptions windows, const ChannelOptions& options = {}) {
    return sluice::open_channel(reader.pipeline(), windows, options);
  };
  CHECK(contains(message_of([&] { open({.size = 0}); }), "more than its overlap"));
  CHECK(contains(message_of([&] { open({.size = 2, .overlap = 2}); }), "more than its overlap"));
  CHECK(contains(message_of([&] { open({.size = 2}, {.capacity = 0}); }), "capacity"));

  const auto channel = open({.size = 2}, reader.with_sink());
  CHECK(contains(message_of([&] { open({.size = 2}); }), "already reads a channel"));
  CHECK(contains(message_of([&] { reader.pipeline().submit({}); }), "submit to its source"));

  Source source{runtime, channel};
  CHECK(contains(message_of([&] { const Source another{runtime, channel}; }), "a channel has one source"));
  source.submit(1);
  CHECK(reader.lines().empty());
  source.submit(2);
  CHECK(reader.lines() == Lines{"0: 1 2"});

  Reader<Window> used{runtime};
  used.pipeline().submit({});
  CHECK(contains(message_of([&] { static_cast<void>(sluice::open_channel(used.pipeline(), {.size = 2})); }),
                 "already had a frame"));
}

}  // namespace
}  // namespace test
