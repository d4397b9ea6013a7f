// Missed frames, flushes and parameters.
#include <memory>
#include <stdexcept>
#include <utility>

#include "streaming/support.hpp"

namespace test {
namespace {

// Publishes the sum of every three frames.
class Integrator final : public sluice::SerialProducer {
 public:
  explicit Integrator(sluice::Ports& ports)
      : in_{ports.consumes<Ints>("samples")}, out_{ports.may_produce<Ints>("sum")} {}

 private:
  void produce(ProduceContext& ctx) override {
    const Ints& samples = ctx.get(in_);
    ctx.use(sum_);
    sum_ = sum_.empty() ? ctx.copy(samples) : sum(ctx, sum_, samples);
    if (++count_ == 3) on_flush(ctx);
  }
  void on_flush(ProduceContext& ctx) override {
    ctx.use(sum_);
    if (std::exchange(count_, 0) > 0) ctx.put(out_, std::move(sum_));
  }

  sluice::In<Ints> in_;
  sluice::Out<Ints> out_;
  Ints sum_;
  int count_ = 0;
};

// Publishes each value one call late.
struct Delay {
  std::optional<int> operator()(Context& /*ctx*/, int value) { return std::exchange(held, value); }
  std::optional<int> on_flush(Context& /*ctx*/) { return std::exchange(held, std::nullopt); }

  std::optional<int> held;
};

class ReadsInLastCall final : public sluice::SerialProducer {
 public:
  ReadsInLastCall(sluice::Ports& ports, const std::string& input)
      : in_{ports.consumes<int>(input)}, out_{ports.produces<int>("last")} {}

 private:
  void produce(ProduceContext& ctx) override { ctx.put(out_, 0); }
  void on_flush(ProduceContext& ctx) override { ctx.put(out_, ctx.get(in_)); }

  sluice::In<int> in_;
  sluice::Out<int> out_;
};

}  // namespace

TEST_CASE("A serial producer counts the frames in which it was skipped, threw or was cancelled") {
  Runtime runtime{{.executor = sluice::inline_executor()}};
  Dam dam;
  IntGraph graph;
  graph.add("filter", {"value"}, {"kept"}, [&](Context& ctx, int value) {
    if (value == 13) throw std::runtime_error{"unlucky"};
    if (value == 99) dam.hold(ctx.stream());
    return value == 0 ? std::nullopt : std::optional{value};
  });
  graph.add_serial("count", {"kept"}, {"missed"}, [](ProduceContext& ctx, int value) {
    if (value == 7) throw std::runtime_error{"seven"};
    return static_cast<int>(ctx.missed_frames());
  });
  graph.add_serial("later", {"missed"}, {}, [](Context&, int) {});
  const auto missed = graph.output<int>("missed");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1}};
  CHECK(shown(submit_all(pipeline, {0, 1, 1, 13, 0, 7, 1}), missed) ==
        Numbers{absent, 1, 0, failed, absent, failed, 3});
  const auto frames = submit_all(pipeline, {99, 1, 1});
  pipeline.cancel();
  dam.open();
  CHECK(shown(frames, missed) == Numbers{0, failed, failed});
  CHECK(shown(submit_all(pipeline, {1}), missed) == Numbers{2});
  CHECK(shown(pipeline.flush(), missed) == Numbers{absent, absent});
  CHECK(shown(submit_all(pipeline, {1}), missed) == Numbers{0});
}

TEST_CASE("Only a serial producer can count missed frames") {
  Runtime runtime;
  IntGraph graph;
  graph.add("count", {}, {"missed"}, [](ProduceContext& ctx) { return ctx.missed_frames(); });
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(contains(message_of([&] { pipeline.submit(1).get(); }), "'count' cannot count missed frames"));
}

TEST_CASE("A flush publishes what an integrator still holds, and runs nothing else") {
  Runtime runtime;
  std::atomic<int> idle_calls = 0;
  IntGraph graph;
  graph.source("samples");
  graph.add<Integrator>("integrator");
  graph.add("no input", {}, {}, [&](Context&) { ++idle_calls; });
  graph.add("optional input", {"samples"}, {}, [&](Context&, const Ints*) { ++idle_calls; });
  const auto output = show(graph, "sum");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frames = submit_all(pipeline, {1, 2, 3, 4, 5});
  CHECK(shown(pipeline.flush(), output) == Numbers{9});
  CHECK(shown(frames, output) == Numbers{absent, absent, 6, absent, absent});
  CHECK(idle_calls == 10);
  CHECK(shown(pipeline.flush(), output) == Numbers{absent});
  CHECK(shown(submit_all(pipeline, {1, 1, 1}), output) == Numbers{absent, absent, 3});
}

TEST_CASE("A flush empties a chain of serial producers in order") {
  Runtime runtime;
  IntGraph graph;
  graph.add_serial("second", {"tens"}, {"twice delayed"}, Delay{});
  graph.add("scale", {"delayed"}, {"tens"}, [](Context&, int value) { return 10 * value; });
  graph.add_serial("first", {"value"}, {"delayed"}, Delay{});
  const auto output = graph.output<int>("twice delayed");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frames = submit_all(pipeline, {1, 2, 3});
  CHECK(shown(pipeline.flush(), output) == Numbers{20, 30});
  CHECK(shown(frames, output) == Numbers{absent, absent, 10});
}

TEST_CASE("A last call can read a parameter, but no other input") {
  Runtime runtime;
  const auto last_call = [&](const std::string& input) {
    IntGraph graph;
    static_cast<void>(graph.parameter("gain", 3));
    graph.add<ReadsInLastCall>("reader", input);
    const auto last = graph.output<int>("last");
    IntPipeline pipeline{runtime, std::move(graph)};
    return pipeline.flush().at(0).get().get(last);
  };
  CHECK(last_call("gain") == 3);
  CHECK(contains(message_of([&] { last_call("value"); }), "'reader' cannot read 'value' in its last call"));
}

TEST_CASE("Each frame sees the parameter that was set when it was submitted, in all its producers") {
  using Gain = std::shared_ptr<int>;
  Runtime runtime;
  Dam dam;
  Gain first = std::make_shared<int>(10);
  const std::weak_ptr<int> watched = first;
  sluice::Graph part;
  const sluice::Parameter<Gain> gain = part.parameter("gain", std::move(first));
  part.add("scale", {"value", "gain"}, {"scaled"}, [&](Context& ctx, int value, const Gain& by) {
    if (value == 1) dam.hold(ctx.stream());
    return ctx.download(filled(ctx, value * *by));
  });
  IntGraph graph;
  graph.include("part/", std::move(part), {{"value", "value"}});
  graph.add(
      "later", {"part/scaled", "part/gain"}, {"total"},
      [](Context&, sluice::OnHost<HostInts> scaled, const Gain& by) { return value_of(*scaled) + *by; });
  const auto total = graph.output<int>("total");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1, .executor = sluice::inline_executor()}};
  auto frames = submit_all(pipeline, {1, 2});
  gain.set(std::make_shared<int>(100));
  frames.push_back(pipeline.submit(3));
  gain.set(std::make_shared<int>(0));
  dam.open();
  CHECK(shown(frames, total) == Numbers{20, 30, 400});
  CHECK(watched.expired());
}

TEST_CASE("A parameter can only be read") {
  const auto refusal = [](const auto& misuse) {
    IntGraph graph;
    static_cast<void>(graph.parameter("gain", 1));
    misuse(graph);
    return message_of([&] { graph.check(); });
  };
  CHECK(contains(refusal([](auto& graph) { graph.add("a", {"gain"}, {}, [](Context&, int&&) {}); }),
                 "'a' can only read the parameter 'gain'"));
  CHECK(contains(refusal([](sluice::Graph& graph) { static_cast<void>(graph.output<int>("gain")); }),
                 "the parameter 'gain' cannot be an output"));
  CHECK(contains(refusal([](auto& graph) { graph.add("a", {}, {"gain"}, [](Context&) { return 2; }); }),
                 "made twice, by a parameter and by 'a'"));
}

}  // namespace test
