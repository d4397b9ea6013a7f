// Products of earlier frames, and products that are read on the host.
#include <memory>
#include <stdexcept>

#include <catch2/generators/catch_generators.hpp>

#include "streaming/support.hpp"

namespace test {
namespace {

using sluice::OnHost;
using sluice::Previous;

// Makes "samples" from the frame's value. It filters 0 out, and fails on 13.
void add_samples(sluice::Graph& graph) {
  graph.add("samples", {"value"}, {"samples"}, [](Context& ctx, int value) -> std::optional<Ints> {
    if (value == 13) throw std::runtime_error{"unlucky"};
    if (value == 0) return std::nullopt;
    return filled(ctx, value);
  });
}

// Adds the samples of an earlier frame, from any device, or else 1000.
class Join final : public sluice::GlobalProducer {
 public:
  Join(sluice::Ports& ports, std::size_t back)
      : before_{ports.consumes_previous<Ints>("samples", back)},
        now_{ports.consumes<Ints>("samples")},
        out_{ports.produces<Ints>("joined")} {}

 private:
  void produce(ProduceContext& ctx) const override {
    const Ints& now = ctx.get(now_);
    const Ints* const before = ctx.get_remote(before_);
    ctx.put(out_, before != nullptr ? sum(ctx, now, ctx.copy(*before)) : plus(ctx, now, 1000));
  }

  sluice::OptionalIn<Ints> before_;
  sluice::In<Ints> now_;
  sluice::Out<Ints> out_;
};

template <class Base>
class HostReader final : public Base {
 public:
  HostReader(sluice::Ports& ports, const std::string& output)
      : in_{ports.consumes_on_host<HostInts>("rows")}, out_{ports.produces<int>(output)} {}

 private:
  void produce(ProduceContext& ctx) override { ctx.put(out_, value_of(ctx.get(in_))); }

  sluice::In<HostInts> in_;
  sluice::Out<int> out_;
};

class SynchronizingHostReader final : public sluice::SynchronizingProducer<HostInts> {
 public:
  explicit SynchronizingHostReader(sluice::Ports& ports)
      : in_{ports.consumes_on_host<HostInts>("rows")}, out_{ports.produces<int>("synchronizing")} {}

 private:
  HostInts acquire(sluice::AcquireContext& ctx) const override {
    return ctx.download(filled(ctx, value_of(ctx.get(in_))));
  }
  void produce(ProduceContext& ctx, HostInts& values) const override { ctx.put(out_, value_of(values)); }

  sluice::In<HostInts> in_;
  sluice::Out<int> out_;
};

}  // namespace

TEST_CASE("A previous product is null at the start and wherever its frame did not make it") {
  const auto lanes = GENERATE(std::size_t{1}, std::size_t{3});
  const bool two_devices = GENERATE(false, true);
  if (two_devices) NEEDS_DEVICES(2);
  Runtime runtime{{.devices = two_devices ? Numbers{0, 1} : Numbers{0}}};
  const auto joined_with = [&](std::size_t back) {
    IntGraph graph;
    graph.add<Join>("join", back);
    add_samples(graph);
    const auto joined = show(graph, "joined");
    IntPipeline pipeline{runtime, std::move(graph), {.lanes = lanes}};
    return shown(submit_all(pipeline, {1, 2, 13, 4, 5, 0, 7, 8, 9}), joined);
  };
  CHECK(joined_with(1) == Numbers{1001, 3, failed, 1004, 9, absent, 1007, 15, 17});
  CHECK(joined_with(5) == Numbers{1001, 1002, failed, 1004, 1005, absent, 9, 1008, 13});
}

TEST_CASE("A function may read its own earlier product, and the graph's earlier input") {
  Runtime runtime;
  IntGraph graph;
  graph.add("total", {"value", "total"}, {"total"}, [](Context& ctx, int value, Previous<Ints> total) {
    return total ? plus(ctx, *total, value) : filled(ctx, value);
  });
  graph.add("older", {"value"}, {"older"},
            [](Context&, const Previous<int, 2>& value) { return value ? *value : 0; });
  const auto total = show(graph, "total");
  const auto older = graph.output<int>("older");
  const auto value = graph.output<int>("value");
  CHECK(contains(graph.graphviz(), "value (2 back)"));
  std::vector<Future<sluice::Frame>> frames;
  {
    IntPipeline pipeline{runtime, std::move(graph)};
    frames = submit_all(pipeline, {1, 2, 3, 4, 5, 6});
  }
  CHECK(shown(frames, total) == Numbers{1, 3, 6, 10, 15, 21});
  CHECK(shown(frames, older) == Numbers{0, 0, 1, 2, 3, 4});
  CHECK(shown(frames, value) == Numbers{1, 2, 3, 4, 5, 6});
}

TEST_CASE("A frame is queued behind an earlier frame's work, which no thread waits for") {
  Runtime runtime{{.executor = sluice::inline_executor()}};
  Dam dam;
  int calls = 0;
  IntGraph graph;
  graph.add("samples", {"value"}, {"samples"}, [&](Context& ctx, int value) {
    if (value == 1) dam.hold(ctx.stream());
    return filled(ctx, value);
  });
  graph.add("join", {"samples", "samples"}, {"joined"},
            [&](Context& ctx, Previous<Ints> before, const Ints& now) {
              ++calls;
              return sum(ctx, now, before ? *before : now);
            });
  const auto joined = show(graph, "joined");
  IntPipeline pipeline{runtime, std::move(graph)};
  pipeline.submit(5).wait();
  const auto frames = submit_all(pipeline, {1, 2});
  CHECK(calls == 3);
  CHECK(frames[1].status().pending());
  dam.open();
  CHECK(shown(frames, joined) == Numbers{6, 3});
}

TEST_CASE("A previous product is kept no longer than later frames need it") {
  Runtime runtime;
  const auto token = std::make_shared<int>();
  IntGraph graph;
  add_samples(graph);
  graph.add<Join>("join", std::size_t{2});
  graph.add("token", {"token"}, {"token"}, [&](Context& ctx, Previous<std::shared_ptr<int>>) {
    filled(ctx, 0);
    return std::shared_ptr<int>{token};
  });
  {
    IntPipeline pipeline{runtime, std::move(graph)};
    submit_all(pipeline, Numbers(20, 1));
    pipeline.drain();
    CHECK(runtime.held_bytes() == 2 * bytes);
    CHECK(token.use_count() == 2);
  }
  CHECK(runtime.held_bytes() == 0);
  CHECK(token.use_count() == 1);
}

TEST_CASE("Neither a cancelled frame nor a flush is silently bridged") {
  Runtime runtime{{.executor = sluice::inline_executor()}};
  Dam dam;
  IntGraph graph;
  graph.add("samples", {"value"}, {"samples"}, [&](Context& ctx, int value) {
    if (value == 2) dam.hold(ctx.stream());
    return filled(ctx, value);
  });
  graph.add<Join>("join", std::size_t{2});
  const auto joined = show(graph, "joined");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1}};
  pipeline.submit(1).wait();
  submit_all(pipeline, {2, 3, 4});
  pipeline.cancel();
  dam.open();
  CHECK(shown(submit_all(pipeline, {5, 6, 7}), joined) == Numbers{1005, 1006, 12});
  CHECK(shown(pipeline.flush(), joined) == Numbers{absent});
  CHECK(shown(submit_all(pipeline, {8, 9, 10}), joined) == Numbers{1008, 1009, 18});
}

TEST_CASE("A previous product that cannot be had is refused by name") {
  IntGraph graph;
  CHECK(contains(message_of([&] { graph.add<Join>("join", std::size_t{0}); }),
                 "'join' can read 'samples' from 1 to"));
  graph.add("peek", {"samples"}, {}, [](Context&, Previous<Ints>) {});
  CHECK(contains(message_of([&] { graph.check(); }), "'peek' needs the product 'samples'"));
  add_samples(graph);
  graph.add("scale", {"samples"}, {}, [](Context&, Ints&&) {});
  CHECK(contains(message_of([&] { graph.check(); }),
                 "'scale' cannot take the product 'samples', because 'peek' reads it in a later frame"));
}

TEST_CASE("Every kind of producer can read a download on the host, and no thread waits for it") {
  Runtime runtime{{.executor = sluice::inline_executor()}};
  Dam dam;
  std::atomic<int> calls = 0;
  IntGraph graph;
  graph.add("download", {"value"}, {"rows"}, [&](Context& ctx, int value) {
    if (value == 13) throw std::runtime_error{"unlucky"};
    if (value == 1) dam.hold(ctx.stream());
    return ctx.download(filled(ctx, value));
  });
  graph.add("function", {"rows"}, {"function"}, [&](Context&, OnHost<HostInts> rows) {
    ++calls;
    return value_of(*rows);
  });
  graph.add<HostReader<sluice::LaneProducer>>("lane", "lane");
  graph.add<HostReader<sluice::SerialProducer>>("serial", "serial");
  graph.add<SynchronizingHostReader>("synchronizing");
  std::vector<sluice::Output<int>> outputs;
  for (const char* name : {"function", "lane", "serial", "synchronizing"})
    outputs.push_back(graph.output<int>(name));
  IntPipeline pipeline{runtime, std::move(graph)};
  auto frames = submit_all(pipeline, {1});
  CHECK(calls == 0);
  dam.open();
  for (const int value : {2, 13, 4, 5, 6}) frames.push_back(pipeline.submit(value));
  for (const auto output : outputs) CHECK(shown(frames, output) == Numbers{1, 2, failed, 4, 5, 6});
}

TEST_CASE("A download that is read on the host may come from any device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  IntGraph graph;
  const auto download = [](Context& ctx, int value) { return ctx.download(filled(ctx, value)); };
  graph.add("a", {"value"}, {"a"}, download, {.device = 0});
  graph.add("b", {"value"}, {"b"}, download, {.device = 1});
  graph.add("sum", {"a", "b"}, {"sum"},
            [](Context&, OnHost<HostInts> a, OnHost<HostInts> b) { return value_of(*a) + value_of(*b); });
  const auto output = graph.output<int>("sum");
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(shown(submit_all(pipeline, {1, 2, 3}), output) == Numbers{2, 4, 6});
}

TEST_CASE("Earlier frames' products are let go of at a flush, and when the runtime closes") {
  Runtime runtime{{.devices = {0}}};
  IntGraph graph;
  add_samples(graph);
  graph.add<Join>("join", std::size_t{4});
  IntPipeline pipeline{runtime, std::move(graph)};
  submit_all(pipeline, {1, 2, 3, 4, 5, 6});
  pipeline.flush();
  pipeline.drain();
  runtime.drain();
  CHECK(runtime.held_bytes() == 0);
  submit_all(pipeline, {1, 2, 3});
  CHECK(runtime.close().empty());
}

}  // namespace test
