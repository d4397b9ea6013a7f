// Functions as producers, streaming, replay and channels.
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "../0.1/harness.hpp"

namespace released {
namespace {

using sluice::Frame;
using sluice::Graph;
using sluice::Pipeline;
using sluice::ProduceContext;
using sluice::Runtime;
using Ints = std::vector<int>;

Bytes fill(Context& ctx, int value) { return filled(ctx, value); }
HostBytes download(Context& ctx, const Bytes& bytes) { return ctx.download(bytes); }
int read(Context& /*ctx*/, sluice::OnHost<HostBytes> bytes) { return bytes->empty() ? -1 : value_of(*bytes); }

/// A graph whose input is the product "number".
Graph numbered() {
  Graph graph;
  graph.input<int>("number");
  return graph;
}

/// Adds the producers that turn the product "bytes" into their value.
sluice::Output<int> add_value(Graph& graph, const sluice::ProducerOptions& options = {}) {
  graph.add("download", {"bytes"}, {"host"}, download, options);
  graph.add("read", {"host"}, {"value"}, read);
  return graph.output<int>("value");
}

CASE(a_functions_signature_gives_its_ports) {
  Graph part = numbered();
  const sluice::Parameter<int> gain = part.parameter("gain", 1);
  part.add("split", {"number", "gain"}, {"scaled", "odd"}, [](Context& ctx, const int& number, int factor) {
    return std::tuple{filled(ctx, number * factor), number % 2 == 1 ? std::optional{100} : std::nullopt};
  });
  part.add("change", {"scaled", "odd"}, {"changed"}, [](ProduceContext& ctx, Bytes&& bytes, const int* odd) {
    if (odd != nullptr) set_bytes(ctx, bytes.data(), *odd);
    return std::move(bytes);
  });
  Graph graph = numbered();
  graph.include("part/", std::move(part),
                {{"number", "number"}, sluice::Rename{.inner = "changed", .outer = "bytes"}});
  graph.add("measure", {"bytes"}, {"size"},
            [](Context&, sluice::Previous<Bytes> last) { return last ? last->size() : 0; });
  const auto size = graph.output<std::size_t>("size");
  const auto value = add_value(graph);
  Runtime runtime;
  Pipeline<int> pipeline{runtime, std::move(graph), {.frame_bytes = 1 << 20}};
  const Future<Frame> before = pipeline.submit(2);
  gain.set(5);
  EXPECT(pipeline.submit(2).get().get(value) == 10 && pipeline.submit(3).get().get(value) == 100);
  EXPECT(before.get().get(value) == 2 && contains(pipeline.graphviz(), "part/split"));
  EXPECT(before.get().get(size) == 0 && pipeline.submit(0).get().get(size) == length);
}

/// Sums the even numbers, and notes what it was shown.
class Summer final : public sluice::SerialProducer {
 public:
  explicit Summer(sluice::Ports& ports)
      : even_{ports.consumes_on_host<int>("even")},
        before_{ports.consumes_previous<int>("number")},
        earlier_{ports.consumes_previous<int>("number", 2)},
        sum_{ports.may_produce<int>("sum")} {}

  Ints seen;

 private:
  void produce(ProduceContext& ctx) override {
    total_ += ctx.get(even_);
    for (const int* old : {ctx.get(before_), ctx.get(earlier_)}) seen.push_back(old != nullptr ? *old : -1);
    seen.push_back(static_cast<int>(ctx.missed_frames()));
  }
  void on_flush(ProduceContext& ctx) override { ctx.put(sum_, total_); }

  sluice::In<int> even_;
  sluice::OptionalIn<int> before_;
  sluice::OptionalIn<int> earlier_;
  sluice::Out<int> sum_;
  int total_ = 0;
};

/// Gives the number of two frames ago, and at a flush the count of its calls.
struct Delay {
  std::optional<int> operator()(Context& /*ctx*/, int /*now*/, sluice::Previous<int, 2> earlier) {
    ++calls;
    return earlier ? std::optional{*earlier} : std::nullopt;
  }
  [[nodiscard]] std::optional<int> on_flush(Context& /*ctx*/) const { return calls; }

  int calls = 0;
};

CASE(producers_see_earlier_frames_gaps_and_the_end) {
  Graph graph = numbered();
  graph.add("keep even", {"number"}, {"even"},
            [](Context&, int number) { return number % 2 == 0 ? std::optional{number} : std::nullopt; });
  const Summer& summer = graph.add<Summer>("summer");
  graph.add_serial("delay", {"number", "number"}, {"delayed"}, Delay{});
  const auto sum = graph.output<int>("sum");
  const auto delayed = graph.output<int>("delayed");
  Runtime runtime;
  Pipeline<int> pipeline{runtime, std::move(graph)};
  EXPECT(pipeline.submit(10).get().find(delayed) == nullptr);
  pipeline.submit(11);
  EXPECT(pipeline.submit(12).get().get(delayed) == 10);
  const std::vector<Future<Frame>> last = pipeline.flush();
  EXPECT(last.size() == 1 && last[0].get().get(sum) == 22 && last[0].get().get(delayed) == 3);
  EXPECT(summer.seen == Ints{-1, -1, 0, 11, 10, 1});
}

CASE(a_pipeline_can_fetch_from_another_device) {
  if (sluice::inspect_machine().devices.size() < 2) throw Skipped{"it needs two devices"};
  Graph graph = numbered();
  graph.add("fill", {"number"}, {"bytes"}, fill, {.device = 0});
  const auto value = add_value(graph, {.device = 1});
  Runtime runtime{{.devices = {0, 1}}};
  Pipeline<int> pipeline{runtime, std::move(graph), {.fetch = true}};
  EXPECT(pipeline.submit(9).get().get(value) == 9);
}

CASE(replay_gives_the_same_frames_and_can_be_turned_off) {
  const auto replays = [](const char* variable, std::optional<bool> option) {
    const Variable replay{"SLUICE_REPLAY", variable};
    Graph graph = numbered();
    graph.add("fill", {"number"}, {"filled"}, fill);
    graph.add("copy", {"filled"}, {"bytes"}, [](Context& ctx, const Bytes& bytes) { return ctx.copy(bytes); },
              {.replayable = true});
    const auto value = add_value(graph);
    Runtime runtime{{.replay = option}};
    Pipeline<int> pipeline{runtime, std::move(graph), {.lanes = 1}};
    for (int number = 0; number < 16; ++number) EXPECT(pipeline.submit(number).get().get(value) == number);
    const sluice::ReplayStats stats = pipeline.replay_stats().at(0);
    EXPECT(stats.producers == std::vector<std::string>{"copy"} && stats.frames == 16);
    EXPECT(stats.replayed > 0 ? stats.recordings > 0 : !stats.reason.empty());
    return stats.replayed > 0;
  };
  EXPECT(replays(nullptr, {}) && replays("0", true));
  EXPECT(!replays("0", {}) && !replays("1", false));
}

/// A pipeline that notes what `function` makes of each input.
template <class Input, class Function>
Pipeline<Input> noting(Runtime& runtime, Ints& notes, const Function& function) {
  Graph graph;
  graph.input<Input>("input");
  graph.add_serial("note", {"input"}, {}, [&notes, function](Context& ctx, const Input& input) {
    notes.push_back(function(ctx, input));
  });
  return {runtime, std::move(graph), {.lanes = 1, .backlog = 1}};
}

Pipeline<int> sending(Runtime& runtime, const sluice::Channel<int>& channel) {
  Graph graph = numbered();
  graph.send("number", channel);
  return {runtime, std::move(graph)};
}

CASE(a_channel_gathers_windows) {
  Runtime runtime;
  Ints digits;
  auto reader =
      noting<sluice::Window<int>>(runtime, digits, [](Context& ctx, const sluice::Window<int>& window) {
        int number = 0;
        for (const Future<int>& item : window) number = 10 * number + ctx.get(item);
        return number;
      });
  int sunk = 0;
  const sluice::Channel<int> channel = sluice::open_channel(
      reader, sluice::WindowOptions{.size = 3, .overlap = 1},
      sluice::ChannelOptions{
          .capacity = 2,
          .when_full = sluice::WhenFull::wait,
          .sink = [&](std::uint64_t /*index*/, const Future<Frame>& /*frame*/) { ++sunk; }});
  Graph graph;
  graph.input<Ints>("numbers");
  graph.send_each("numbers", channel);
  Pipeline<Ints> source{runtime, std::move(graph)};
  source.submit({1, 2, 3, 4, 5, 6});
  source.flush();
  reader.drain();
  const sluice::ChannelStats stats = channel.stats();
  EXPECT(digits == Ints{123, 345, 56} && sunk >= 3);
  EXPECT(stats.sent == 6 && stats.dropped == 0 && stats.waiting == 0);
}

CASE(two_channels_are_paired_in_order) {
  using Pair = sluice::Pair<int, int>;
  Runtime runtime;
  Ints sums;
  auto reader = noting<Pair>(runtime, sums, [](Context& ctx, const Pair& pair) {
    return ctx.get(pair.first) + ctx.get(pair.second);
  });
  const auto [left, right] = sluice::open_channels(reader, {.partner_wait = patience});
  auto ones = sending(runtime, left);
  auto tens = sending(runtime, right);
  for (const int number : {1, 2}) ones.submit(number);
  for (const int number : {10, 20}) tens.submit(number);
  reader.drain();
  EXPECT(sums == Ints{11, 22});
}

CASE(a_full_channel_may_drop_items) {
  for (const auto when_full : {sluice::WhenFull::drop_oldest, sluice::WhenFull::drop_newest}) {
    Runtime runtime{{.threads = 2}};
    sluice::Promise<void> go;
    Ints kept;
    auto reader =
        noting<Future<int>>(runtime, kept, [gone = go.future()](Context& ctx, const Future<int>& item) {
          gone.wait();
          return ctx.get(item);
        });
    const auto look = [](std::uint64_t /*index*/, const Future<Frame>& frame) {
      if (frame.status().failed()) EXPECT(kind_of([&] { frame.get(); }) == ErrorKind::cancelled);
    };
    const auto channel = sluice::open_channel(reader, {.capacity = 1, .when_full = when_full, .sink = look});
    auto source = sending(runtime, channel);
    for (int number = 0; number < 10; ++number) {
      source.submit(number).wait();
      // The reader has room for two frames, and the channel fills only after those.
      if (number < 2) EXPECT(eventually([&] { return channel.stats().waiting == 0; }));
    }
    go.set_value();
    reader.drain();
    EXPECT(channel.stats().dropped > 0 && channel.stats().dropped + kept.size() == 10);
    EXPECT((kept.at(kept.size() - 1) == 9) == (when_full == sluice::WhenFull::drop_oldest));
  }
}

}  // namespace
}  // namespace released
