#include <memory>
#include <stdexcept>
#include <tuple>

#include <catch2/generators/catch_generators.hpp>

#include "streaming/support.hpp"

namespace test {
namespace {

class LaneOffset final : public sluice::LaneProducer {
 public:
  explicit LaneOffset(sluice::Ports& ports)
      : in_{ports.consumes<Ints>("doubled")}, out_{ports.produces<Ints>("out")} {}

 private:
  void produce(ProduceContext& ctx) override { ctx.put(out_, plus(ctx, ctx.get(in_), 1)); }

  sluice::In<Ints> in_;
  sluice::Out<Ints> out_;
};

// Makes "out" = 2 * "in" + 1, and fails if "in" is 13.
sluice::Graph twice_plus_one() {
  sluice::Graph graph;
  graph.input<int>("in");
  graph.add("double", {"in"}, {"doubled"}, [](Context& ctx, int value) {
    if (value == 13) throw std::runtime_error{"unlucky"};
    return filled(ctx, 2 * value);
  });
  graph.add<LaneOffset>("offset");
  return graph;
}

}  // namespace

TEST_CASE("A function's signature gives its inputs and outputs") {
  Runtime runtime;
  IntGraph graph;
  graph.add("fill", {"value"}, {"a"}, filled);
  graph.add("ten", {}, {"ten"}, [ten = std::make_unique<int>(10)](Context&) noexcept { return *ten; });
  graph.add("split", {"a", "ten"}, {"b", "c"}, [](ProduceContext& ctx, const Ints& a, const int& ten) {
    return std::tuple{plus(ctx, a, ten), plus(ctx, a, 100 * static_cast<int>(ctx.frame()))};
  });
  graph.add("sum", {"b", "c"}, {"total"}, sum);
  graph.add("negate", {"total"}, {"negated"}, [](Context& ctx, Ints&& total) {
    affine(ctx.stream(), total.data(), total.data(), length, -1, 0);
    return std::move(total);
  });
  std::atomic<int> seen = 0;
  graph.add("count", {"value"}, {}, [&](Context&, int value) { seen += value; });
  const auto output = show(graph, "negated");
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(shown(submit_all(pipeline, {1, 2}), output) == Numbers{-12, -114});
  CHECK(seen == 3);
}

TEST_CASE("An optional result makes a function a filter, and a pointer is an optional input") {
  Runtime runtime;
  IntGraph graph;
  graph.add("split", {"value"}, {"even", "same"}, [](Context&, int value) {
    using Both = std::tuple<std::optional<int>, int>;
    if (value == 0) return std::optional<Both>{};
    return std::optional{Both{value % 2 == 0 ? std::optional{value} : std::nullopt, value}};
  });
  graph.add("half", {"even"}, {"half"}, [](Context&, int even) { return even / 2; });
  graph.add("either", {"half", "same"}, {"either"},
            [](Context&, const int* half, int same) { return half != nullptr ? *half : 10 * same; });
  const auto half = graph.output<int>("half");
  const auto either = graph.output<int>("either");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frames = submit_all(pipeline, {0, 3, 8});
  CHECK(shown(frames, half) == Numbers{absent, absent, 4});
  CHECK(shown(frames, either) == Numbers{absent, 30, 4});
}

TEST_CASE("A function takes the stream of its first input, unless its options say otherwise") {
  const bool inherit = GENERATE(true, false);
  Runtime runtime;
  IntGraph graph;
  const auto fill = [](Context& ctx, int value) { return std::tuple{filled(ctx, value), ctx.stream_id()}; };
  graph.add("a", {"value"}, {"a", "a's stream"}, fill);
  graph.add("b", {"value"}, {"b", "b's stream"}, fill);
  graph.add("join", {"b", "a", "b's stream"}, {"inherited"},
            [](Context& ctx, const Ints&, const Ints&, std::uint64_t id) { return ctx.stream_id() == id; },
            {.inherit = inherit});
  const auto inherited = graph.output<bool>("inherited");
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(pipeline.submit(1).get().get(inherited) == inherit);
}

TEST_CASE("A function makes no more CUDA calls than a class") {
  NEEDS_SIMULATOR();
  const auto calls_with = [](bool functions) {
    Runtime runtime{{.executor = sluice::inline_executor()}};
    IntGraph graph;
    Dam dam;
    graph.add("0", {"value"}, {"0"}, [&](Context& ctx, int value) {
      dam.hold(ctx.stream());
      return filled(ctx, value);
    });
    for (int i = 1; i < 16; ++i) {
      const std::string name = std::to_string(i);
      const std::string from = std::to_string(i - 1);
      if (!functions) graph.offset(name, from, 1);
      if (functions)
        graph.add(name, {from}, {name}, [](Context& ctx, const Ints& in) { return plus(ctx, in, 1); });
    }
    IntPipeline pipeline{runtime, std::move(graph)};
    const auto count = [] {
      std::vector<std::uint64_t> calls;
      for (const char* name : {"cudaEventRecord", "cudaStreamWaitEvent", "cudaMalloc"}) {
        calls.push_back(sluice_sim::calls(name));
      }
      return calls;
    };
    const auto before = count();
    const auto frame = pipeline.submit(1);
    auto calls = count();
    dam.open();
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i] -= before[i];
    return calls;
  };
  CHECK(calls_with(true) == calls_with(false));
}

TEST_CASE("A sub-graph can be used twice, and its full names show everywhere") {
  Runtime runtime{{.observe = {.profile = true}}};
  sluice::Graph chain;
  chain.include("first/", twice_plus_one(), {{"in", "start"}});
  const auto first = show(chain, "first/out");

  IntGraph graph;
  graph.add("next", {"value"}, {"right/in"}, [](Context&, int value) { return value + 1; });
  graph.include("left/", std::move(chain), {{"start", "value"}});
  graph.include("right/", twice_plus_one(), {{"out", "b"}});
  graph.add("sum", {"left/first/out", "b"}, {"total"}, sum);
  const auto total = show(graph, "total");
  const std::string picture = graph.graphviz();

  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frames = submit_all(pipeline, {1, 13, 5});
  CHECK(shown(frames, first) == Numbers{3, failed, 11});
  CHECK(shown(frames, total) == Numbers{8, failed, 24});
  CHECK(frames[1].status().producer() == "left/first/double");
  CHECK(pipeline.graphviz() == picture);
  CHECK(contains(picture, "right/doubled"));
  pipeline.drain();
  CHECK(contains(runtime.summary(), "right/offset"));
}

TEST_CASE("A sub-graph that does not fit is refused by name, and leaves the graph as it was") {
  IntGraph graph;
  graph.include("a/", twice_plus_one(), {{"in", "value"}});
  const std::string picture = graph.graphviz();
  const auto refusal = [&](const char* prefix, const std::vector<sluice::Rename>& renames) {
    return message_of([&] { graph.include(prefix, twice_plus_one(), renames); });
  };
  CHECK(contains(refusal("a/", {}), "two producers are named 'a/double'"));
  CHECK(contains(refusal("b/", {{"inn", "value"}}), "'inn' of the sub-graph 'b/': it has none"));
  CHECK(contains(refusal("b/", {{"in", "x"}, {"in", "y"}}), "renamed twice"));
  CHECK(contains(refusal("b/", {{"in", ""}}), "empty"));
  CHECK(graph.graphviz() == picture);

  static_cast<void>(graph.output<Ints>("c/out"));
  sluice::Graph part = twice_plus_one();
  static_cast<void>(part.output<Ints>("out"));
  CHECK(contains(message_of([&] { graph.include("c/", std::move(part)); }), "'c/out', which is an output"));

  graph.include("c/", twice_plus_one());
  CHECK(contains(message_of([&] { graph.check(); }), "'c/double' needs the product 'c/in'"));
}

}  // namespace test
