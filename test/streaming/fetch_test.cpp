#include <array>
#include <map>
#include <memory>
#include <tuple>

#include <catch2/generators/catch_generators.hpp>

#include "streaming/support.hpp"

namespace test {
namespace {

struct Scaled {
  Scaled copy_to_device(Context& ctx) const { return {sluice::copy_to_device(ctx, parts), offset}; }

  std::vector<Ints> parts;
  int offset = 0;
};

Ints plus_one(Context& ctx, const Ints& in) {
  ctx.use(in);  // Refuses a buffer of another device.
  return plus(ctx, in, 1);
}

}  // namespace

TEST_CASE("On request a product is copied to its readers' devices, once for each") {
  NEEDS_SIMULATOR();
  NEEDS_DEVICES(3);
  const bool fetch = GENERATE(true, false);
  Runtime runtime{{.devices = {0, 1, 2}}};
  IntGraph graph;
  graph.add("a", {"value"}, {"a"}, filled, {.device = 0});
  graph.add("b", {"a"}, {"b"}, plus_one, {.device = 1});
  graph.add("c", {"a"}, {"c"}, plus_one, {.device = 1});
  graph.add("d", {"a"}, {"d"}, plus_one, {.device = 2});
  graph.add("e", {"a"}, {"e"}, plus_one);
  graph.add("last", {"a"}, {"last"},
            [](Context& ctx, Ints&& a) {
              affine(ctx.stream(), a.data(), a.data(), length, 100, 0);
              return std::move(a);
            },
            {.device = 1});
  std::vector<sluice::Output<HostInts>> outputs;
  for (const char* name : {"b", "c", "d", "e"}) outputs.push_back(show(graph, name));
  const auto last = show(graph, "last");
  IntPipeline pipeline{runtime, std::move(graph), {.fetch = fetch}};
  const std::uint64_t before = sluice_sim::calls("cudaMemcpyPeerAsync");
  const auto frames = submit_all(pipeline, {1, 2, 3, 4, 5, 6});
  pipeline.drain();
  CHECK(runtime.held_bytes() == 0);
  if (!fetch) {
    for (const auto& frame : frames)
      CHECK(contains(frame.status().message(), "'b' runs on device 1, but 'a' is on device 0"));
    return;
  }
  for (const auto output : outputs) CHECK(shown(frames, output) == Numbers{2, 3, 4, 5, 6, 7});
  CHECK(shown(frames, last) == Numbers{100, 200, 300, 400, 500, 600});
  CHECK(sluice_sim::calls("cudaMemcpyPeerAsync") - before == 2 * frames.size());
}

TEST_CASE("A fetched product brings its nested buffers along") {
  NEEDS_DEVICES(2);
  using Nested =
      std::tuple<std::map<std::string, Scaled>, std::array<std::optional<sluice::SharedBuffer<int>>, 2>,
                 std::pair<sluice::Array<int, 2>, HostInts>>;
  Runtime runtime{{.devices = {0, 1}}};
  IntGraph graph;
  graph.add("make", {"value"}, {"nested"},
            [](Context& ctx, int value) {
              std::tuple<Nested> result;
              auto& [map, optionals, pair] = std::get<0>(result);
              map["x"].parts.push_back(filled(ctx, value));
              map["x"].offset = 10;
              optionals[1] = filled(ctx, 100).share();
              pair = {sluice::as_array(filled(ctx, 1000), sluice::Shape<2>{16, 16}),
                      ctx.download(filled(ctx, 10000))};
              return result;
            },
            {.device = 0});
  graph.add(
      "read", {"nested"}, {"total"},
      [](Context& ctx, const Nested& nested) {
        const auto& [map, optionals, pair] = nested;
        Ints total = plus(ctx, ctx.upload(pair.second), map.at("x").offset + (optionals[0] ? 5 : 0));
        for (const auto& part : {map.at("x").parts.at(0).share(), optionals[1].value(), pair.first.flat()}) {
          ctx.use(part);
          add(ctx.stream(), total.data(), part.data(), total.data(), length);
        }
        return total;
      },
      {.device = 1});
  const auto total = show(graph, "total");
  IntPipeline pipeline{runtime, std::move(graph), {.fetch = true}};
  CHECK(shown(submit_all(pipeline, {1, 2}), total) == Numbers{11111, 11112});
}

TEST_CASE("An earlier frame's product is fetched from that frame's device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  IntGraph graph;
  graph.source("samples");
  graph.add("join", {"samples", "samples"}, {"joined"},
            [](Context& ctx, const Ints& now, sluice::Previous<Ints> before) {
              return sum(ctx, now, plus_one(ctx, before ? *before : now));
            });
  const auto joined = show(graph, "joined");
  IntPipeline pipeline{runtime, std::move(graph), {.fetch = true}};
  CHECK(shown(submit_all(pipeline, {1, 2, 3, 4, 5, 6}), joined) == Numbers{3, 4, 6, 8, 10, 12});
}

TEST_CASE("A product that cannot be fetched is refused by name") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  IntGraph graph;
  graph.add("make", {}, {"boxed"}, [](Context& ctx) { return std::make_unique<Ints>(filled(ctx, 1)); },
            {.device = 0});
  graph.add("read", {"boxed"}, {}, [](Context&, const std::unique_ptr<Ints>&) {}, {.device = 1});
  IntPipeline pipeline{runtime, std::move(graph), {.fetch = true}};
  CHECK(contains(message_of([&] { pipeline.submit(1).get(); }),
                 "'read' runs on device 1, but 'boxed' cannot be fetched"));
}

TEST_CASE("A product is fetched just the same between devices that have peer access") {
  NEEDS_SIMULATOR();
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  const sluice::DeviceGuard guard{1};
  REQUIRE(cudaDeviceEnablePeerAccess(0, 0) == cudaSuccess);
  IntGraph graph;
  graph.add("a", {"value"}, {"a"}, filled, {.device = 0});
  graph.add("b", {"a"}, {"b"}, plus_one, {.device = 1});
  const auto output = show(graph, "b");
  IntPipeline pipeline{runtime, std::move(graph), {.fetch = true}};
  const std::uint64_t before = sluice_sim::calls("cudaMemcpyPeerAsync");
  CHECK(shown(submit_all(pipeline, {1, 2, 3}), output) == Numbers{2, 3, 4});
  CHECK(sluice_sim::calls("cudaMemcpyPeerAsync") - before == 3);
  CHECK(cudaDeviceDisablePeerAccess(0) == cudaSuccess);
}

}  // namespace test
