#include "support/producers.hpp"

namespace test {
namespace {

/// Declares whatever it is told to, and is never run.
class Declarer final : public sluice::GlobalProducer {
 public:
  Declarer(sluice::Ports& ports, const std::function<void(sluice::Ports&)>& declare) { declare(ports); }

 private:
  void produce(ProduceContext& /*ctx*/) const override {}
};

class Increment final : public sluice::GlobalProducer {
 public:
  Increment(sluice::Ports& ports, const std::string& from, const std::string& to)
      : in_{ports.consumes<int>(from)}, out_{ports.produces<int>(to)} {}

 private:
  void produce(ProduceContext& ctx) const override {
    static_cast<void>(ctx.stream());
    ctx.put(out_, ctx.get(in_) + 1);
  }

  sluice::In<int> in_;
  sluice::Out<int> out_;
};

std::string complaint(const sluice::Graph& graph) {
  CHECK(kind_of([&] { graph.check(); }) == ErrorKind::invalid_graph);
  return message_of([&] { graph.check(); });
}

void add_taker(IntGraph& graph, const std::string& name, const std::string& product) {
  graph.add<Declarer>(name, [&](sluice::Ports& ports) { static_cast<void>(ports.takes<Ints>(product)); });
}

}  // namespace

TEST_CASE("a graph that cannot run is refused with its producers' names") {
  IntGraph graph;
  graph.source("a");
  SECTION("a missing product") {
    graph.offset("b", "typo", 0);
    CHECK(complaint(graph) == "'b' needs the product 'typo', which nothing makes");
  }
  SECTION("a missing output") {
    static_cast<void>(graph.output<int>("typo"));
    CHECK(complaint(graph) == "the graph's output needs the product 'typo', which nothing makes");
  }
  SECTION("a doubled product") {
    graph.add<Increment>("again", "value", "a");
    CHECK(complaint(graph) == "the product 'a' is made twice, by 'a' and by 'again'");
  }
  SECTION("a wrong type") {
    graph.add<Increment>("b", "a", "b");
    CHECK(contains(complaint(graph), "'b' wants the product 'a' as int, but 'a' makes it as sluice::"));
  }
  SECTION("a cycle, without what merely depends on it") {
    graph.offset("after", "y", 0);
    graph.offset("x", "y", 0);
    graph.offset("y", "x", 0);
    const std::string message = complaint(graph);
    CHECK((contains(message, "'x' waits for 'y'") && contains(message, "'y' waits for 'x'")));
    CHECK_FALSE(contains(message, "after"));
  }
  SECTION("a product taken twice") {
    add_taker(graph, "one", "a");
    add_taker(graph, "two", "a");
    CHECK(complaint(graph) == "the product 'a' is taken twice, by 'one' and by 'two'");
  }
  SECTION("an output that is taken") {
    add_taker(graph, "one", "a");
    static_cast<void>(graph.output<Ints>("a"));
    CHECK(contains(complaint(graph), "because 'one' takes it"));
  }
}

TEST_CASE("a refused name leaves the graph as it was") {
  IntGraph graph;
  graph.source("a");
  CHECK(message_of([&] { graph.source("a"); }) == "two producers are named 'a'");
  CHECK(kind_of([&] { graph.source(""); }) == ErrorKind::invalid_graph);
  CHECK(kind_of([&] { graph.input<int>("second"); }) == ErrorKind::invalid_graph);
  CHECK_NOTHROW(graph.check());
}

TEST_CASE("a pipeline refuses a graph with another input, and bad options") {
  Runtime runtime;
  CHECK(message_of([&] { sluice::Pipeline<float>(runtime, IntGraph{}).drain(); }) ==
        "the pipeline takes float, but the graph's input 'value' is int");
  CHECK(contains(message_of([&] { IntPipeline(runtime, sluice::Graph{}).drain(); }), "has no input"));
  CHECK(kind_of([&] { IntPipeline(runtime, IntGraph{}, {.lanes = 0}).drain(); }) ==
        ErrorKind::invalid_argument);
  IntGraph graph;
  graph.node("far", {}, {}, {.device = 9});
  CHECK(contains(message_of([&] { IntPipeline(runtime, std::move(graph)).drain(); }),
                 "'far' asks for device 9"));
}

TEST_CASE("a graph with no producers passes its input through, and knows only its own outputs") {
  Runtime runtime;
  sluice::Graph graph;
  graph.input<std::string>("text");
  const auto text = graph.output<std::string>("text");
  const auto frame = sluice::Pipeline<std::string>{runtime, std::move(graph)}.submit(std::string(100, 'x'));
  CHECK(frame.get().get(text) == std::string(100, 'x'));
  CHECK(kind_of([&] { static_cast<void>(frame.get().find(IntGraph{}.output<int>("value"))); }) ==
        ErrorKind::invalid_argument);
}

TEST_CASE("a graph of ten thousand producers, in a row or side by side, runs within the stream cap") {
  constexpr int count = 10'000;
  bool in_a_row = true;
  SECTION("in a row, added backwards") {}
  SECTION("side by side") { in_a_row = false; }
  Runtime runtime{{.max_streams = 8}};
  IntGraph graph;
  for (int i = count; i > 0; --i) {
    graph.add<Increment>(std::to_string(i), i == 1 ? "value" : std::to_string(in_a_row ? i - 1 : 1),
                         std::to_string(i));
  }
  const auto last = graph.output<int>(std::to_string(count));
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1}};
  CHECK(pipeline.submit(5).get().get(last) == 5 + (in_a_row ? count : 2));
  CHECK(runtime.pool("streams").misses <= 8);
}

}  // namespace test
