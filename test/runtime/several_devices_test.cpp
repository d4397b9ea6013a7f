#include <set>
#include <thread>

#include "support/producers.hpp"

namespace test {
namespace {

int current_device() {
  int device = -1;
  sluice::check(cudaGetDevice(&device), "cudaGetDevice");
  return device;
}

}  // namespace

TEST_CASE("a scope follows its first input's device, and refuses another's by name") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  const auto near = make(runtime, 1, {.name = "near"});
  const auto far = make(runtime, 2, {.name = "far", .device = 1});
  const auto follower = runtime.enqueue([&](Context& ctx) { return plus(ctx, ctx.get(far), 0); });
  CHECK(follower.get().device() == 1);
  const auto mixed = runtime.enqueue({.name = "mixed"}, [&](Context& ctx) {
    ctx.get(near);
    ctx.get(far);
  });
  CHECK(kind_of(mixed.status()) == ErrorKind::wrong_device);
  CHECK(contains(mixed.status().message(), "'mixed' runs on device 0, but 'far' is on device 1"));
  const auto pinned = runtime.enqueue({.device = 0}, [&](Context& ctx) { ctx.use(follower.get()); });
  CHECK(kind_of(pinned.status()) == ErrorKind::wrong_device);
  CHECK(kind_of(make(runtime, 0, {.device = 7}).status()) == ErrorKind::wrong_device);
}

TEST_CASE("fetch copies a product over once it is made") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  Dam dam;
  const auto near = make(runtime, 1);
  const auto joined = runtime.enqueue([&](Context& ctx) {
    const Ints copy = ctx.fetch(runtime.enqueue({.device = 1}, [&](Context& far) {
      dam.hold(far.stream());
      return filled(far, 2);
    }));
    return sum(ctx, ctx.get(near), copy);
  });
  dam.open();
  CHECK(joined.get().device() == 0);
  CHECK(value_of(runtime, joined) == 3);
}

TEST_CASE("a remote read of pending work orders the scope, but has no say in its device or stream") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  Dam dam;
  const auto gate = runtime.enqueue([&](Context& ctx) { dam.hold(ctx.stream()); });
  const auto far = runtime.enqueue({.device = 1}, [](Context& ctx) { return ctx.stream_id(); });
  const auto heir = runtime.enqueue([&](Context& ctx) {
    ctx.get_remote(gate);
    return ctx.get(far) == ctx.stream_id();
  });
  const auto only_reads = runtime.enqueue([&](Context& ctx) { ctx.get_remote(gate); });
  CHECK_FALSE(heir.wait_for(std::chrono::milliseconds{20}));
  CHECK_FALSE(only_reads.poll());
  dam.open();
  CHECK(heir.get());
}

TEST_CASE("pinned uploads alternate between devices, and one whose record fails keeps its block") {
  NEEDS_DEVICES(2);
  NEEDS_SIMULATOR();
  Runtime runtime{{.devices = {0, 1}}};
  Dam dam;
  sluice_sim::fail({.call = "cudaEventRecord", .nth = 3});
  std::vector<Future<Ints>> uploads;
  uploads.reserve(6);
  for (int i = 0; i < 6; ++i) {
    uploads.push_back(runtime.enqueue({.device = i % 2}, [&](Context& ctx) {
      dam.hold(ctx.stream());
      return ctx.upload(std::vector<int>(length, i));
    }));
  }
  CHECK(runtime.held_bytes(sluice::Space::host) == 6 * bytes);
  dam.open();
  CHECK(uploads[2].status().failed());
  for (const int i : {0, 1, 3, 4, 5}) CHECK(value_of(runtime, uploads[i]) == i);
}

TEST_CASE("any thread may use and drop another device's objects, and keeps its own device") {
  NEEDS_DEVICES(2);
  const Reports reports;
  Runtime runtime{{.devices = {1}}};
  for (const bool fresh : {true, false}) {
    Future<Ints> product = make(runtime, 5);
    int value = 0;
    int device_afterwards = -1;
    std::jthread{[&] {
      if (!fresh) cudaSetDevice(0);
      value = value_of(runtime, product);
      product = {};
      runtime.trim();
      device_afterwards = current_device();
    }}.join();
    CHECK(value == 5);
    CHECK(device_afterwards == 0);
  }
  CHECK(reports.text().empty());
}

TEST_CASE("a scope that changes the device and throws leaves the caller's as it was") {
  NEEDS_DEVICES(2);
  Runtime runtime;
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  const auto wanderer = runtime.enqueue([](Context& ctx) {
    filled(ctx, 1);
    cudaSetDevice(1);
    throw std::runtime_error{"boom"};
  });
  CHECK(wanderer.status().failed());
  CHECK(current_device() == 0);
}

TEST_CASE("lanes spread over the devices, each with its own copy of a constant") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  std::atomic<int> uploads{0};
  const sluice::Constant<Ints> table{runtime, "table", [&](Context& ctx) {
                                       ++uploads;
                                       return filled(ctx, 100);
                                     }};
  IntGraph graph;
  graph.source("a");
  graph.node("b", {"a"}, [&](ProduceContext& ctx, const Wires& w) {
    const Ints& a = ctx.get(w.in[0]);
    Ints out = sum(ctx, a, ctx.get(table));
    cudaSetDevice(1 - ctx.device());  // The next producer must not notice.
    return out;
  });
  graph.offset("c", "b", 1);
  graph.node("gathered", {"c"}, [](ProduceContext& ctx, const Wires& w) { return ctx.fetch(w.in[0]); },
             {.device = 0});
  const auto where = graph.output<Ints>("c");
  const auto result = graph.read_back("gathered");
  IntPipeline pipeline{runtime, std::move(graph)};
  std::set<int> devices;
  for (int i = 0; i < 6; ++i) {
    const auto frame = pipeline.submit(i);
    CHECK(frame.get().get(result) == i + 101);
    devices.insert(frame.get().get(where).device());
  }
  CHECK(devices == std::set{0, 1});
  CHECK(uploads == 2);
}

TEST_CASE("a scope on the default stream keeps to its own device while another is current") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  const auto result = runtime.enqueue({.device = 0, .stream = cudaStreamLegacy}, [](Context& ctx) {
    Ints values = filled(ctx, 7);
    const sluice::DeviceGuard elsewhere{1};
    ctx.fill(values, 0);
    return ctx.download(values);
  });
  CHECK(value_of(result.get()) == 0);
}

}  // namespace test
