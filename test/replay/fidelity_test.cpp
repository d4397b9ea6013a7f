// A replay must not differ from an eager run in what it writes, where it runs, or which keys it tells apart.
#include <array>
#include <cmath>
#include <optional>
#include <span>
#include <string_view>
#include <thread>

#include "replay/rig.hpp"

namespace test {
namespace {

Ints plus_one(Context& ctx, const Ints& in) { return plus(ctx, in, 1); }

TEST_CASE("Work in place reaches the application's own memory") {
  Runtime runtime{{.devices = {0}}};
  const auto own = make(runtime, 0);
  int* const data = const_cast<int*>(own.get().data());
  sluice::Graph graph = graph_with_source();
  graph.add("adopt", {"n"}, {"target"},
            [data](Context& ctx, int) { return ctx.adopt(data, length, [](int*) {}); });
  const auto draw = [](Context& ctx, const Ints& in, Ints&& target) { ctx.copy(in, target); };
  graph.add("draw", {"in", "target"}, {}, draw, replayable);
  sluice::Pipeline<int> pipeline{runtime, std::move(graph), {.lanes = 1}};
  for (int n = 1; n < 5; ++n) {
    pipeline.submit(n).get();
    CHECK(value_of(runtime, own) == n);
  }
  CHECK(contains(pipeline.replay_stats().at(0).reason, "shares its memory"));
}

TEST_CASE("A producer is not moved to the device of the rest of its stretch") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  sluice::Graph graph = graph_with_source();
  static_cast<void>(graph.parameter("seven", 7));
  graph.add("far", {"n"}, {"far"}, &filled, {.device = 1});
  graph.add("seen", {"seven"}, {"seen"}, [](Context&, int seven) { return seven; });
  graph.add("follower", {"far"}, {"followed"}, &plus_one, replayable);
  graph.add("stayer", {"seen"}, {"stayed"}, &filled, replayable);
  graph.add("near", {"stayed"}, {"out"}, &plus_one, {.device = 0});
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == 8);
  CHECK(contains(rig.stats().reason, "'stayer' runs on device 0"));
}

TEST_CASE("A producer that fetches its input is not moved to that input's device") {
  class Fetcher final : public sluice::GlobalProducer {
   public:
    explicit Fetcher(sluice::Ports& ports)
        : in_{ports.consumes<Ints>("far")}, out_{ports.produces<Ints>("fetched")} {
      ports.set_options(replayable);
    }

   private:
    void produce(sluice::ProduceContext& ctx) const override { ctx.put(out_, ctx.fetch(in_)); }

    sluice::In<Ints> in_;
    sluice::Out<Ints> out_;
  };
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  sluice::Graph graph = graph_with_source();
  graph.add("far", {"n"}, {"far"}, &filled, {.device = 1});
  graph.add<Fetcher>("fetch");
  graph.add("near", {"fetched"}, {"out"}, &plus_one, {.device = 0});
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == n + 1);
}

TEST_CASE("A replayed value that was made on no device can be read on any") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  sluice::Graph graph;
  graph.input<int>("n");
  static_cast<void>(graph.parameter("level", 3));
  graph.add("gain", {"level"}, {"gain"}, [](Context&, int value) { return 2 * value; }, replayable);
  graph.add("far", {"n", "gain"}, {"out"},
            [](Context& ctx, int n, int gain) { return filled(ctx, n * gain); }, {.device = 1});
  Rig rig{runtime, std::move(graph)};
  for (int n = 0; n < 4; ++n) CHECK(rig(n) == 6 * n);
  CHECK(rig.stats().replayed == 3);
}

TEST_CASE("A list of numbers is a new key when only the sign of a zero changes") {
  using Floats = std::vector<float>;
  Runtime runtime;
  sluice::Graph graph;
  graph.input<Floats>("list");
  graph.add(
      "sign", {"list"}, {"negative"}, [](Context&, const Floats& list) { return std::signbit(list[0]); },
      replayable);
  const auto negative = graph.output<bool>("negative");
  sluice::Pipeline<Floats> pipeline{runtime, std::move(graph), {.lanes = 1}};
  for (const float zero : {0.0F, 0.0F, -0.0F})
    CHECK(pipeline.submit({zero}).get().get(negative) == std::signbit(zero));
}

TEST_CASE("Views and containers of pointers are never keys") {
  using sluice::detail::ComparableValue;
  CHECK(!ComparableValue<std::u16string_view>);
  CHECK(!ComparableValue<std::optional<std::string_view>>);
  CHECK(!ComparableValue<std::array<const int*, 2>>);
  CHECK(!ComparableValue<std::optional<std::span<int>>>);
  CHECK(ComparableValue<std::optional<std::array<int, 2>>>);
}

/// Its comparison asks the runtime for its counters.
struct Curious {
  bool operator==(const Curious& /*other*/) const { return !runtime->pool_stats().empty(); }

  sluice::Runtime* runtime;
};

TEST_CASE("A key's own == may call the runtime") {
  Runtime runtime;
  sluice::Graph graph;
  graph.input<Curious>("key");
  graph.add("work", {"key"}, {"out"}, [](Context& ctx, Curious) { return filled(ctx, 1); }, replayable);
  sluice::Pipeline<Curious> pipeline{runtime, std::move(graph), {.lanes = 1}};
  for (int n = 0; n < 3; ++n) pipeline.submit({&runtime}).get();
  CHECK(pipeline.replay_stats().at(0).replayed == 2);
}

TEST_CASE("While a stretch backs off, the counters keep the reason why its capture failed") {
  Runtime runtime;
  Rig rig{runtime, graph_with([](Context& ctx, const Ints& in) {
            cudaStreamSynchronize(ctx.stream());
            return plus_one(ctx, in);
          })};
  for (int n = 0; n < 8; ++n) {
    CHECK(rig(n) == n + 1);
    CHECK(contains(rig.stats().reason, n == 0 ? "not repeated" : "cudaErrorStreamCapture"));
  }
}

TEST_CASE("The checking mode leaves the default stream to other threads once a stretch is recorded") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.observe = {.check = true}}};
  bool crowded = false;
  cudaError_t error = cudaSuccess;
  const auto bystander = [&] {
    fill(nullptr, nullptr, 0, 0);
    if (error == cudaSuccess) error = cudaGetLastError();
  };
  Rig rig{runtime, graph_with([&](Context& ctx, const Ints& in) {
            if (crowded) std::thread{bystander}.join();
            return plus_one(ctx, in);
          })};
  for (int n = 0; n < 5; ++n) {
    crowded = n >= 2;
    CHECK(rig(n) == n + 1);
  }
  CHECK(error == cudaSuccess);
  CHECK(rig.stats().replayed == 4);
}

}  // namespace
}  // namespace test
