// The memory of a pipeline's frames.
#include <future>
#include <latch>
#include <map>

#include <catch2/generators/catch_generators.hpp>

#include "reuse/fixtures.hpp"
#include "support/producers.hpp"

namespace test {
namespace {

/// Returns the failures' messages.
std::string run_frames(IntPipeline& pipeline, int count) {
  std::string failures;
  int sent = 0;
  pipeline.run([&] { return sent < count ? std::optional{sent++} : std::nullopt; },
               [&](std::uint64_t /*index*/, const Future<sluice::Frame>& frame) {
                 if (frame.status().failed()) failures += frame.status().message() + '\n';
               });
  return failures;
}

/// Each frame holds two mebibytes at its peak, and waits for the device while it holds the first.
IntGraph two_steps() {
  IntGraph graph;
  const auto large = [](ProduceContext& ctx, const Wires& /*wires*/) {
    return ctx.allocate<int>(mebibyte / sizeof(int));
  };
  graph.node("first", {}, large);
  graph.source("small");
  static_cast<void>(graph.read_back("small"));
  graph.node("second", {"first", "small"}, large);
  return graph;
}

}  // namespace

TEST_CASE("a pipeline's chain takes two buffers and records one event") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  Dam dam;
  IntGraph graph;
  graph.node("0", {}, [&](ProduceContext& ctx, const Wires& /*wires*/) {
    dam.hold(ctx.stream());
    return filled(ctx, 0);
  });
  for (int i = 1; i < 24; ++i) graph.offset(std::to_string(i), std::to_string(i - 1), 1);
  const auto result = graph.read_back("23");
  IntPipeline pipeline{runtime, std::move(graph), {.executor = sluice::inline_executor()}};
  const auto frame = pipeline.submit(0);
  CHECK(taken(runtime) == 2 * bytes);
  CHECK(sluice_sim::calls("cudaEventRecord") == 1);
  dam.open();
  CHECK(frame.get().get(result) == 23);
}

TEST_CASE("a diamond reuses a block once it is ordered after all its readers, and not before") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  Dam dam;
  std::map<std::string, const int*> addresses;
  IntGraph graph;
  const auto add = [&](const std::string& name, const std::vector<std::string>& inputs) {
    graph.node(name, inputs, [&, name](ProduceContext& ctx, const Wires& wires) {
      const Ints* first = wires.in.empty() ? nullptr : &ctx.get(wires.in[0]);
      if (name == "top" || name == "right") dam.hold(ctx.stream());
      Ints out = first == nullptr       ? filled(ctx, 1)
                 : wires.in.size() == 1 ? plus(ctx, *first, 1)
                                        : sum(ctx, *first, ctx.get(wires.in[1]));
      addresses[name] = out.data();
      return out;
    });
  };
  add("top", {});
  add("left", {"top"});
  add("right", {"top"});
  add("further left", {"left"});
  add("bottom", {"further left", "right"});
  const auto result = graph.read_back("bottom");
  IntPipeline pipeline{runtime, std::move(graph), {.executor = sluice::inline_executor()}};
  const auto frame = pipeline.submit(0);
  CHECK(addresses["further left"] != addresses["top"]);
  CHECK(taken(runtime) == 4 * bytes);
  dam.open();
  CHECK(frame.get().get(result) == 5);
}

TEST_CASE("more lanes never make frames fail for each other's memory") {
  const bool declared = GENERATE(false, true);
  const bool runs_inline = GENERATE(false, true);
  CAPTURE(declared, runs_inline);
  Runtime runtime{{.threads = 4, .max_bytes = 7 * mebibyte / 2}};
  IntPipeline pipeline{runtime,
                       two_steps(),
                       {.lanes = 8,
                        .executor = runs_inline ? sluice::inline_executor() : nullptr,
                        .frame_bytes = declared ? std::optional{(2 * mebibyte) + bytes} : std::nullopt}};
  CHECK(run_frames(pipeline, 40).empty());
}

TEST_CASE("frames share a device that is short of memory, with no limit set") {
  NEEDS_SIMULATOR();
  sluice_sim::set_memory_size(0, sluice_sim::live().bytes + (7 * mebibyte / 2));
  Runtime runtime{{.threads = 4}};
  IntPipeline pipeline{runtime, two_steps(), {.lanes = 8}};
  CHECK(run_frames(pipeline, 40).empty());
}

TEST_CASE("frames wait for a sink that holds their outputs") {
  Runtime runtime{{.max_bytes = 2 * mebibyte}};
  IntGraph graph;
  graph.node("out", {}, [](ProduceContext& ctx, const Wires& /*wires*/) {
    return ctx.allocate<int>(mebibyte / sizeof(int));
  });
  static_cast<void>(graph.output<Ints>("out"));
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(run_frames(pipeline, 40).empty());
}

TEST_CASE("no frame is held back while memory is ample") {
  Runtime runtime{{.threads = 4, .max_bytes = 256 * mebibyte}};
  std::latch all_running{4};
  IntGraph graph;
  graph.node("work", {}, [&](ProduceContext& ctx, const Wires& /*wires*/) {
    Ints buffer = ctx.allocate<int>(mebibyte);
    all_running.arrive_and_wait();
    return buffer;
  });
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(run_frames(pipeline, 4).empty());
}

TEST_CASE("if every running frame waits for memory, the youngest fails") {
  Runtime runtime{{.threads = 2, .max_bytes = 3 * mebibyte, .reclaim_wait = 24h}};
  std::latch both_hold{2};
  IntGraph graph;
  graph.node("greedy", {}, [&](ProduceContext& ctx, const Wires& /*wires*/) {
    const Bytes first = touched(ctx, mebibyte);
    both_hold.arrive_and_wait();
    touched(ctx, 2 * mebibyte);
    return Ints{};
  });
  IntPipeline pipeline{runtime, std::move(graph), {.frame_bytes = mebibyte}};
  const auto older = pipeline.submit(0);
  const auto younger = pipeline.submit(1);
  CHECK(kind_of(younger.status()) == ErrorKind::out_of_memory);
  CHECK_NOTHROW(older.get());
}

TEST_CASE("an allocation waits for a frame that is parked while its work is still queued") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.max_bytes = 16 * mebibyte})};
  Dam dam;
  std::atomic<int> made{0};
  sluice::Graph graph;
  graph.input<std::size_t>("size");
  graph.add("make", {"size"}, {"buffer"}, [&](Context& ctx, std::size_t size) {
    Bytes buffer = ctx.allocate<char>(size);
    dam.hold(ctx.stream());
    ++made;
    return buffer;
  });
  // The first frame holds no memory, and waits for the device. The second waits for its turn behind it.
  graph.add("delay", {"size"}, {"flag"}, [&](Context& ctx, std::size_t size) {
    if (size == 0) dam.hold(ctx.stream());
    return 0;
  });
  graph.add_serial("write", {"buffer", "flag"}, {}, [](Context&, const Bytes&, sluice::OnHost<int>) {});
  sluice::Pipeline<std::size_t> pipeline{runtime, std::move(graph), {.lanes = 2, .frame_bytes = mebibyte}};
  const auto first = pipeline.submit(0);
  const auto second = pipeline.submit(10 * mebibyte);
  REQUIRE(eventually([&] { return made == 2; }));
  auto other = std::async(std::launch::async, [&] {
    runtime.enqueue([](Context& ctx) { static_cast<void>(touched(ctx, 10 * mebibyte)); }).get();
  });
  // An allocation with only a faint hope gives up after a second.
  CHECK(other.wait_for(1500ms) == std::future_status::timeout);
  dam.open();
  CHECK_NOTHROW(other.get());
  CHECK_NOTHROW(first.get());
  CHECK_NOTHROW(second.get());
}

TEST_CASE("a product that is another runtime's buffer is dropped once its readers' work has ended") {
  Runtime lender;
  Runtime runtime;
  sluice::Graph graph;
  graph.input<int>("n");
  graph.add("borrow", {"n"}, {"buffer"}, [&](Context& /*ctx*/, int n) {
    Ints buffer;
    lender.enqueue([&](Context& ctx) { buffer = filled(ctx, n); }).get();
    return buffer;
  });
  graph.add("read", {"buffer"}, {"copy"}, [](Context& ctx, const Ints& in) { return ctx.download(in); });
  graph.add("look", {"copy"}, {"dropped"}, [&](Context&, sluice::OnHost<sluice::HostBuffer<int>>) {
    return eventually([&] { return lender.held_bytes() == 0; });
  });
  const auto dropped = graph.output<bool>("dropped");
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(1);
  CHECK(frame.get().get(dropped));
}

}  // namespace test
