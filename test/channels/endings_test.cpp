#include <algorithm>
#include <array>

#include "channels/lines.hpp"

namespace test {
namespace {

/// Adds up its items, and gives the sum only in its last call.
class Integrate final : public sluice::SerialProducer {
 public:
  explicit Integrate(sluice::Ports& ports)
      : item_{ports.consumes<Item>("item")}, total_{ports.may_produce<Ints>("total")} {}

 private:
  void produce(sluice::ProduceContext& ctx) override {
    const Ints& values = ctx.get(ctx.get(item_));
    if (sum_) ctx.use(*sum_);
    sum_ = sum_ ? sum(ctx, *sum_, values) : plus(ctx, values, 0);
  }
  void on_flush(sluice::ProduceContext& ctx) override {
    if (sum_) ctx.put(total_, std::move(*sum_));
    sum_.reset();
  }

  sluice::In<Item> item_;
  sluice::Out<Ints> total_;
  std::optional<Ints> sum_;
};

TEST_CASE("a flush gives a short window only if it has news, and the next window starts afresh") {
  Runtime runtime;
  Reader<Window> reader{runtime};
  Source source{runtime,
                sluice::open_channel(reader.pipeline(), {.size = 3, .overlap = 1}, reader.with_sink())};
  source.submit_all({1, 2, 3, 4});
  source.flush();
  source.submit_all({5, 6, 7});
  source.flush();
  CHECK(reader.lines() == Lines{"0: 1 2 3", "1: 3 4", "2: flush", "3: 5 6 7", "4: flush"});
  CHECK(kind_of([&] { reader.pipeline().flush(); }) == ErrorKind::invalid_use);
}

TEST_CASE("a flush travels down the line, with what the last calls publish") {
  Runtime runtime{one_device()};
  Reader<Item> reader{runtime};
  sluice::Graph graph;
  graph.input<Item>("item");
  graph.add<Integrate>("integrate");
  graph.send("total", sluice::open_channel(reader.pipeline(), reader.with_sink()));
  sluice::Pipeline<Item> middle{runtime, std::move(graph), {.lanes = 1, .backlog = 0}};
  Source source{runtime, sluice::open_channel(middle)};
  source.submit_all({1, 2, 3});
  CHECK(reader.lines().empty());
  source.flush();
  CHECK(reader.lines() == Lines{"0: 6", "1: flush"});
}

TEST_CASE("a pair is flushed when both sources are, even a full one, and is in step afterwards") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Pair> reader{runtime};
  const auto [left, right] = sluice::open_channels(reader.pipeline(), reader.with_sink({.capacity = 3}));
  Source first{runtime, left};
  Source second{runtime, right};
  first.submit_all({1, 2, 3});
  first.drain();
  first.flush();
  second.submit(10);
  CHECK(reader.lines() == Lines{"0: 1 10"});
  second.flush();
  first.submit(4);
  second.submit(40);
  CHECK(reader.lines() == Lines{"1: flush", "2: 4 40"});
  CHECK(left.stats().dropped == 2);
}

TEST_CASE("cancelling travels down the line, and later items are not joined to earlier ones") {
  Runtime runtime;
  Reader<Window> reader{runtime};
  const auto totals = sluice::open_channel(reader.pipeline(), {.size = 2, .overlap = 1}, reader.with_sink());
  sluice::Pipeline<Item> middle{runtime, sum_graph<Item>(totals)};
  Source source{runtime, sluice::open_channel(middle)};
  source.submit_all({1, 2});
  CHECK(reader.lines() == Lines{"0: 1 2"});
  source.cancel();
  CHECK(totals.stats().waiting == 0);
  source.submit_all({3, 4});
  CHECK(reader.lines() == Lines{"1: gap", "2: 3 4"});
}

TEST_CASE("frames that are cancelled before they start are a gap") {
  NEEDS_SIMULATOR();
  Runtime runtime{one_device()};
  Dam dam;
  Reader<Item> reader{runtime};
  Source source{runtime, sluice::open_channel(reader.pipeline(), reader.with_sink()), {.lanes = 1}, &dam};
  source.submit_all({1, 2, 3});
  CHECK(eventually([&] { return runtime.held_bytes(sluice::Space::host) == bytes; }));
  source.cancel();
  dam.open();
  CHECK(reader.lines() == Lines{"0: 1", "1: gap"});
}

TEST_CASE("a source that is destroyed lets its partner go on, however far down they meet") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Pair> reader{runtime};
  const auto [left, right] = sluice::open_channels(reader.pipeline(), reader.with_sink({.capacity = 1}));
  sluice::Pipeline<Item> middle{runtime, sum_graph<Item>(left)};
  Source{runtime, sluice::open_channel(middle)}.submit(1);
  Source second{runtime, right};
  second.submit_all(std::vector<int>(30, 10));
  CHECK(reader.lines() == Lines{"0: 1 10"});
  CHECK(right.stats().dropped == 29);
}

TEST_CASE("destroying a line from its source onwards loses nothing") {
  Runtime runtime;
  std::vector<std::uint64_t> seen;
  const auto sink = [&](std::uint64_t index, const Future<sluice::Frame>& frame) {
    if (frame.status().ready()) seen.push_back(index);
  };
  {
    Reader<Item> reader{runtime, {.lanes = 1, .backlog = 0}};
    const auto totals = sluice::open_channel(reader.pipeline(), {.capacity = 1, .sink = sink});
    sluice::Pipeline<Item> middle{runtime, sum_graph<Item>(totals), {.lanes = 1, .backlog = 0}};
    Source{runtime, sluice::open_channel(middle, {.capacity = 30})}.submit_all(std::vector<int>(30, 1));
  }
  CHECK(seen.size() == 30);
}

TEST_CASE("closing the runtime lets the line run out, and drops what can get no further") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Window> reader{runtime, {.lanes = 1, .backlog = 0}};
  std::atomic<int> frames{0};
  const auto count = [&](std::uint64_t /*index*/, const Future<sluice::Frame>& frame) {
    frames += frame.status().ready() ? 1 : 0;
  };
  const auto totals = sluice::open_channel(reader.pipeline(), {.size = 2}, {.capacity = 1, .sink = count});
  sluice::Pipeline<Item> middle{runtime, sum_graph<Item>(totals)};
  Source source{runtime, sluice::open_channel(middle, {.capacity = 30})};
  source.submit_all(std::vector<int>(21, 1));
  CHECK(runtime.close().empty());
  CHECK(frames == 10);
  CHECK(totals.stats().dropped == 1);
  CHECK(kind_of([&] { source.submit(1); }) == ErrorKind::closed);
}

TEST_CASE("closing the runtime ends a wait for room") {
  const Watchdog watchdog;
  Runtime runtime;
  Reader<Pair> reader{runtime};
  const auto left = sluice::open_channels(reader.pipeline(), {.partner_wait = std::chrono::hours{1}}).first;
  Source source{runtime, left};
  auto feeding = std::async(std::launch::async,
                            [&] { return kind_of([&] { source.submit_all(std::vector<int>(100, 1)); }); });
  CHECK(eventually([&] { return left.stats().waiting >= 4; }));
  runtime.close();
  CHECK(feeding.get() == ErrorKind::closed);
}

TEST_CASE("a device fault ends a wait for room, and the line can still be drained") {
  NEEDS_SIMULATOR();
  const Watchdog watchdog;
  const Reports reports;
  Runtime runtime{one_device()};
  Reader<Pair> reader{runtime};
  const auto [left, right] =
      sluice::open_channels(reader.pipeline(), {.partner_wait = std::chrono::hours{1}});
  Source first{runtime, left};
  Source second{runtime, right};
  auto feeding = std::async(std::launch::async,
                            [&] { return kind_of([&] { first.submit_all(std::vector<int>(100, 1)); }); });
  CHECK(eventually([&] { return left.stats().waiting >= 4; }));
  const auto fault = runtime.enqueue([](Context& ctx) {
    const Ints values = filled(ctx, 1);
    sluice_sim::raise_fault(cudaErrorMisalignedAddress);
  });
  CHECK(kind_of(fault.status()) == ErrorKind::device_fault);
  CHECK(feeding.get() == ErrorKind::device_fault);
  CHECK(kind_of([&] { second.submit(1); }) == ErrorKind::device_fault);
  CHECK(reader.lines().empty());
}

TEST_CASE("a stalled line and its runtime may be destroyed in any order") {
  const Watchdog watchdog;
  const Reports reports;
  std::array order{0, 1, 2, 3, 4};
  do {
    std::optional<sluice::Runtime> runtime{std::in_place, one_device()};
    std::optional<Reader<Pair>> reader{std::in_place, *runtime};
    const auto [left, right] = sluice::open_channels(reader->pipeline(), reader->with_sink({.capacity = 1}));
    std::optional<sluice::Pipeline<Item>> middle{std::in_place, *runtime, sum_graph<Item>(left),
                                                 sluice::PipelineOptions{.lanes = 1, .backlog = 0}};
    const auto blocks = sluice::open_channel(*middle, {.capacity = 6});
    std::optional<Source> first{std::in_place, *runtime, blocks};
    std::optional<Source> second{std::in_place, *runtime, right};
    first->submit_all({1, 2, 3, 4, 5, 6});
    second->submit(10);

    const std::array<std::function<void()>, 5> destroy{[&] { runtime.reset(); }, [&] { reader.reset(); },
                                                       [&] { middle.reset(); }, [&] { first.reset(); },
                                                       [&] { second.reset(); }};
    for (const int which : order) destroy.at(which)();
    REQUIRE(blocks.stats().sent == 6);
    REQUIRE(blocks.stats().waiting + left.stats().waiting + right.stats().waiting == 0);
  } while (std::ranges::next_permutation(order).found);
  CHECK(reports.text().empty());
}

}  // namespace
}  // namespace test
