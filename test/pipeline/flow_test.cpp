#include <latch>
#include <thread>

#include "support/producers.hpp"

namespace test {
namespace {

using sluice::Frame;
using sluice::Order;

/// Frames whose value is negative throw; those of `held_value` are held on the device. The result is value
/// + 1.
struct Flow {
  static constexpr int held_value = 1000;

  explicit Flow(const sluice::PipelineOptions& options = {}) {
    IntGraph graph;
    graph.node("a", {}, [this](ProduceContext& ctx, const Wires& w) {
      const int value = ctx.get(w.frame_value);
      if (value == held_value) {
        dam.hold(ctx.stream());
        ++holding;
      }
      Ints out = filled(ctx, value);
      if (value < 0) throw std::runtime_error{"negative"};
      return out;
    });
    graph.offset("b", "a", 1);
    result = graph.read_back("b");
    pipeline.emplace(runtime, std::move(graph), options);
  }

  Future<Frame> submit_held() {
    const int before = holding;
    Future<Frame> frame = pipeline->submit(held_value);
    REQUIRE(eventually([&] { return holding > before; }));
    return frame;
  }

  [[nodiscard]] int value(const Future<Frame>& frame) const { return frame.get().get(result.value()); }

  Runtime runtime;
  std::atomic<int> holding{0};
  std::optional<sluice::Output<int>> result;
  std::optional<IntPipeline> pipeline;
  Dam dam;
};

std::function<std::optional<int>()> source_of(std::vector<int> values) {
  return [values = std::move(values), next = std::size_t{0}]() mutable {
    return next < values.size() ? std::optional{values[next++]} : std::nullopt;
  };
}

}  // namespace

TEST_CASE("a full pipeline refuses try_submit and blocks submit, until a frame ends") {
  Flow flow{{.lanes = 1, .backlog = 1}};
  flow.submit_held();
  const auto waiting = flow.pipeline->try_submit(1);
  REQUIRE(waiting);
  CHECK_FALSE(flow.pipeline->try_submit(2));
  sluice::Promise<int> blocked;
  const Future<int> late = blocked.future();
  const std::jthread submitter{[&] { blocked.set_value(flow.value(flow.pipeline->submit(3))); }};
  CHECK_FALSE(late.wait_for(std::chrono::milliseconds{20}));
  flow.dam.open();
  CHECK(flow.value(*waiting) == 2);
  CHECK(late.get() == 4);
}

TEST_CASE("try_submit leaves its input alone when the pipeline is full") {
  Runtime runtime;
  struct Stall final : sluice::GlobalProducer {
    Stall(sluice::Ports& /*ports*/, std::latch& go) : go{go} {}
    void produce(ProduceContext& /*ctx*/) const override { go.wait(); }
    std::latch& go;
  };
  std::latch go{1};
  sluice::Graph graph;
  graph.input<std::unique_ptr<int>>("in");
  graph.add<Stall>("stall", go);
  sluice::Pipeline<std::unique_ptr<int>> pipeline{runtime, std::move(graph), {.lanes = 1, .backlog = 0}};
  pipeline.submit(nullptr);
  auto input = std::make_unique<int>(7);
  CHECK_FALSE(pipeline.try_submit(std::move(input)));
  CHECK(input != nullptr);  // NOLINT(bugprone-use-after-move): that it was not moved from is the point
  go.count_down();
}

TEST_CASE("a throwing producer records no event, skips its dependants and leaves other frames whole") {
  const sluice_sim::ScopedReset reset;
  Flow flow;
  const auto bad = flow.pipeline->submit(-1);
  flow.pipeline->drain();
  CHECK(bad.status().message() == "a: negative");
  if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaEventRecord") == 0);
  CHECK(flow.runtime.held_bytes() == 0);
  for (int i = 0; i < 6; ++i) CHECK(flow.value(flow.pipeline->submit(i)) == i + 1);
}

TEST_CASE("stopping on an error lets running frames end and cancels the rest") {
  Flow flow{{.lanes = 2, .on_error = sluice::OnError::stop}};
  const auto running = flow.submit_held();
  CHECK_THROWS(flow.pipeline->submit(-1).get());
  CHECK(contains(flow.pipeline->submit(2).status().message(), "because frame 1 failed"));
  flow.dam.open();
  CHECK(flow.value(running) == Flow::held_value + 1);
}

TEST_CASE("cancelling fails waiting and unfinished frames, and later ones run") {
  Flow flow{{.lanes = 1}};
  const auto running = flow.submit_held();
  const auto waiting = flow.pipeline->submit(1);
  flow.pipeline->cancel();
  CHECK(kind_of(waiting.status()) == ErrorKind::cancelled);
  const auto later = flow.pipeline->submit(2);
  flow.dam.open();
  CHECK(kind_of(running.status()) == ErrorKind::cancelled);
  CHECK(flow.value(later) == 3);
  flow.pipeline->drain();
  CHECK(flow.runtime.held_memory().empty());
}

TEST_CASE("a device fault fails every pending frame, and refuses new ones") {
  NEEDS_SIMULATOR();
  Flow flow{{.lanes = 2}};
  const std::vector frames{flow.submit_held(), flow.submit_held(), flow.pipeline->submit(1)};
  sluice_sim::raise_fault();
  for (const auto& frame : frames) CHECK_THROWS_AS(frame.get(), sluice::DeviceFault);
  CHECK_THROWS_AS(flow.pipeline->submit(2), sluice::DeviceFault);
}

TEST_CASE("run gives the sink every frame, in order or as they complete") {
  for (const Order order : {Order::as_submitted, Order::as_completed}) {
    Flow flow;
    std::vector<std::uint64_t> indices;
    std::vector<int> values;
    const int first = order == Order::as_completed ? Flow::held_value : 0;
    const sluice::Sink sink = [&](std::uint64_t index, const Future<Frame>& frame) {
      indices.push_back(index);
      values.push_back(frame.status().failed() ? -1 : flow.value(frame));
      if (indices.size() == 3 && eventually([&] { return first == 0 || flow.holding == 1; })) flow.dam.open();
    };
    flow.pipeline->run(source_of({first, 1, -5, 3}), sink, order);
    if (order == Order::as_submitted) {
      CHECK(values == std::vector{1, 2, -1, 4});
    } else {
      CHECK(indices.size() == 4);
      CHECK(indices.back() == 0);
    }
  }
}

TEST_CASE("run ends on an error or a cancel, and loses no frame") {
  Flow flow{{.on_error = sluice::OnError::stop}};
  int made = 0;
  int sunk = 0;
  const sluice::Sink count = [&](std::uint64_t, const Future<Frame>& frame) {
    sunk += frame.status().pending() ? 0 : 1;
  };
  SECTION("a frame's error") {
    CHECK(message_of([&] { flow.pipeline->run([&] { return ++made == 5 ? -1 : 0; }, count); }) == "negative");
  }
  SECTION("the source's error") {
    const auto source = [&] { return made < 5 ? ++made : throw std::runtime_error{"dry"}; };
    CHECK(message_of([&] { flow.pipeline->run(source, count); }) == "dry");
  }
  SECTION("a cancel") {
    flow.pipeline->run([&] { return ++made; },
                       [&](std::uint64_t index, const Future<Frame>& frame) {
                         count(index, frame);
                         if (index == 4) flow.pipeline->cancel();
                       });
  }
  CHECK(made >= 5);
  CHECK(sunk == made);
}

TEST_CASE("a source that outruns the device is held to the pipeline's size") {
  Flow flow{{.lanes = 2, .backlog = 1}};
  int in_flight = 0;
  int most_in_flight = 0;
  std::size_t most_bytes = 0;
  int made = 0;
  flow.pipeline->run(
      [&]() -> std::optional<int> {
        most_in_flight = std::max(most_in_flight, ++in_flight);
        most_bytes = std::max(most_bytes, flow.runtime.held_bytes());
        return made < 100 ? std::optional{made++} : std::nullopt;
      },
      [&](std::uint64_t, const Future<Frame>&) { --in_flight; });
  CHECK(most_in_flight <= 3);
  CHECK(most_bytes <= 4 * bytes);
}

TEST_CASE("a product is released when its last reader finishes, not at the end of the frame") {
  Runtime runtime;
  std::latch go{1};
  std::atomic<bool> stalled{false};
  IntGraph graph;
  graph.source("a");
  graph.offset("b", "a", 1);
  graph.offset("c", "b", 1);
  graph.node("slow", {"c"}, [&](ProduceContext& ctx, const Wires& w) {
    stalled = true;
    go.wait();
    return plus(ctx, ctx.get(w.in[0]), 1);
  });
  const auto result = graph.read_back("slow");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(1);
  CHECK(eventually([&] { return stalled && runtime.held_bytes() == bytes; }));
  go.count_down();
  CHECK(frame.get().get(result) == 4);
}

TEST_CASE("a warm frame creates no stream or event, and allocates nothing on the device") {
  NEEDS_SIMULATOR();
  Flow flow{{.lanes = 1}};
  flow.runtime.warm_up_buffers(sluice::Space::device, bytes, 2);
  flow.pipeline->submit(0).wait();
  if (flow.runtime.pool("device memory").idle == 0) SKIP("this allocator has no cache");
  sluice_sim::reset();
  for (int i = 0; i < 20; ++i) CHECK(flow.value(flow.pipeline->submit(i)) == i + 1);
  for (const char* call :
       {"cudaMalloc", "cudaHostAlloc", "cudaStreamCreateWithPriority", "cudaEventCreateWithFlags"}) {
    CHECK(sluice_sim::calls(call) == 0);
  }
  flow.runtime.trim();
  CHECK(flow.runtime.pool("events").in_use + flow.runtime.pool("events").idle == 0);
}

TEST_CASE("with the inline executor, producers run on the thread that submits") {
  Runtime runtime;
  std::thread::id ran_on;
  IntGraph graph;
  graph.node("a", {}, [&](ProduceContext& ctx, const Wires&) {
    ran_on = std::this_thread::get_id();
    return filled(ctx, 1);
  });
  const auto result = graph.read_back("a");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 2, .executor = sluice::inline_executor()}};
  const auto frame = pipeline.submit(0);
  CHECK(ran_on == std::this_thread::get_id());
  CHECK(frame.get().get(result) == 1);
  for (int i = 0; i < 50; ++i) pipeline.submit(i);
}

TEST_CASE("closing the runtime lets submitted frames finish, and refuses more") {
  Flow flow{{.lanes = 1}};
  const std::vector frames{flow.pipeline->submit(1), flow.pipeline->submit(2), flow.pipeline->submit(3)};
  CHECK(flow.runtime.close().empty());
  CHECK(frames.back().poll() != nullptr);
  CHECK(kind_of([&] { flow.pipeline->submit(4); }) == ErrorKind::closed);
}

TEST_CASE("a producer cannot wait for its own pipeline, but may destroy it") {
  Runtime runtime;
  std::unique_ptr<IntPipeline> pipeline;
  std::latch submitted{1};
  IntGraph graph;
  graph.node("a", {}, [&](ProduceContext& ctx, const Wires&) {
    submitted.wait();
    const bool refused = kind_of([&] { pipeline->drain(); }) == ErrorKind::invalid_use &&
                         kind_of([&] { pipeline->submit(0); }) == ErrorKind::invalid_use;
    pipeline.reset();
    return filled(ctx, refused ? 1 : 0);
  });
  const auto result = graph.read_back("a");
  pipeline = std::make_unique<IntPipeline>(runtime, std::move(graph),
                                           sluice::PipelineOptions{.lanes = 1, .backlog = 0});
  const auto frame = pipeline->submit(0);
  submitted.count_down();
  CHECK(frame.get().get(result) == 1);
}

}  // namespace test
