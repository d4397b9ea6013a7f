// Graphs, producers and pipelines.
#include <numeric>
#include <set>
#include <thread>
#include <vector>

#include "harness.hpp"

namespace released {
namespace {

using sluice::Frame;
using sluice::Graph;
using sluice::In;
using sluice::Out;
using sluice::Ports;
using sluice::ProduceContext;
using sluice::Runtime;

/// Makes `out` from `in` with a function.
template <class From, class To>
class Step final : public sluice::GlobalProducer {
 public:
  using Function = std::function<To(ProduceContext&, const From&)>;

  Step(Ports& ports, const char* in, const char* out, Function function)
      : in_{ports.consumes<From>(in)}, out_{ports.produces<To>(out)}, function_{std::move(function)} {}

 private:
  void produce(ProduceContext& ctx) const override { ctx.put(out_, function_(ctx, ctx.get(in_))); }

  In<From> in_;
  Out<To> out_;
  Function function_;
};

/// Fills a buffer, in the frames whose number is even.
class KeepEven final : public sluice::LaneProducer {
 public:
  KeepEven(Ports& ports, int offset)
      : in_{ports.consumes<int>("number")}, out_{ports.may_produce<Bytes>("even")}, offset_{offset} {
    ports.set_options(sluice::ProducerOptions{
        .device = 0, .priority = sluice::Priority::high, .inherit = false, .fixed_stream = true});
  }

 private:
  void produce(ProduceContext& ctx) override {
    if (!lane_) lane_ = ctx.lane();
    EXPECT(lane_ == ctx.lane());
    if (const int number = ctx.get(in_); number % 2 == 0) ctx.put(out_, filled(ctx, number + offset_));
  }

  In<int> in_;
  Out<Bytes> out_;
  int offset_;
  std::optional<std::size_t> lane_;
};

class ReadOnHost final : public sluice::SynchronizingProducer<HostBytes> {
 public:
  explicit ReadOnHost(Ports& ports)
      : in_{ports.consumes<Bytes>("even")}, out_{ports.produces<int>("value")} {}

 private:
  HostBytes acquire(sluice::AcquireContext& ctx) const override {
    EXPECT(ctx.get_remote(in_).size() == length);
    return ctx.download(ctx.fetch(in_));
  }
  void produce(ProduceContext& ctx, HostBytes& acquired) const override {
    const int value = value_of(acquired);
    ctx.put(out_, value);
  }

  In<Bytes> in_;
  Out<int> out_;
};

class Overwrite final : public sluice::GlobalProducer {
 public:
  explicit Overwrite(Ports& ports)
      : in_{ports.takes<Bytes>("even")}, out_{ports.produces<Bytes>("changed")} {}

 private:
  void produce(ProduceContext& ctx) const override {
    Bytes owned = std::move(ctx.take(in_));
    set_bytes(ctx, owned.data(), 200);
    ctx.put(out_, std::move(owned));
  }

  sluice::InPlace<Bytes> in_;
  Out<Bytes> out_;
};

class Collect final : public sluice::SerialProducer {
 public:
  explicit Collect(Ports& ports)
      : in_{ports.may_consume<int>("value")}, absent_{ports.may_consume<int>("made by nothing")} {}

  std::vector<int> values;

 private:
  void produce(ProduceContext& ctx) override {
    EXPECT(ctx.frame() == values.size() && ctx.get_remote(absent_) == nullptr);
    const int* value = ctx.get(in_);
    values.push_back(value != nullptr ? *value : -1);
  }

  sluice::OptionalIn<int> in_;
  sluice::OptionalIn<int> absent_;
};

CASE(every_kind_of_producer_and_port_works_in_one_graph) {
  // A later release has a mode that objects to an input that nothing makes.
  const Variable unchecked{"SLUICE_CHECK", nullptr};
  Runtime runtime;
  Graph graph;
  graph.input<int>("number");
  const Collect& collect = graph.add<Collect>("collect");
  graph.add<Overwrite>("overwrite");
  graph.add<ReadOnHost>("read on host");
  graph.add<KeepEven>("keep even", 10);
  const sluice::Output<int> value = graph.output<int>("value");
  const sluice::Output<Bytes> changed = graph.output<Bytes>("changed");
  graph.check();
  EXPECT(contains(graph.graphviz(), "digraph") && contains(graph.graphviz(), "read on host"));

  const sluice::PipelineOptions options{
      .lanes = 3, .backlog = 2, .on_error = sluice::OnError::keep_going, .executor = runtime.executor()};
  sluice::Pipeline<int> pipeline{runtime, std::move(graph), options};
  const std::vector frames{pipeline.submit(0), pipeline.submit(1), pipeline.submit(2), pipeline.submit(4)};
  pipeline.drain();
  EXPECT(collect.values == std::vector{10, -1, 12, 14});
  EXPECT(frames[1].get().find(value) == nullptr);
  EXPECT(kind_of([&] { static_cast<void>(frames[1].get().get(value)); }).has_value());
  const Frame& third = frames[2].get();
  EXPECT(third.index() == 2 && third.get(value) == 12 && *third.find(value) == 12);
  const auto copy = runtime.enqueue([&](Context& ctx) { return ctx.copy(third.get(changed)); });
  EXPECT(value_of(runtime, copy) == 200);
}

CASE(a_graph_with_a_missing_product_is_refused) {
  Graph graph;
  graph.add<Overwrite>("overwrite");
  EXPECT(kind_of([&] { graph.check(); }) == ErrorKind::invalid_graph);
}

Graph graph_of(const Step<int, int>::Function& function) {
  Graph graph;
  graph.input<int>("number");
  graph.add<Step<int, int>>("only", "number", "result", function);
  return graph;
}

int refuse_two(ProduceContext& /*ctx*/, int number) {
  if (number == 2) throw sluice::Error{ErrorKind::io, "two"};
  return number;
}

CASE(run_hands_every_frame_to_its_sink) {
  Runtime runtime;
  for (const auto order : {sluice::Order::as_submitted, sluice::Order::as_completed}) {
    sluice::Pipeline<int> pipeline{runtime, graph_of(refuse_two)};
    int next = 0;
    std::vector<std::uint64_t> seen;
    const sluice::Sink sink = [&](std::uint64_t index, const Future<Frame>& frame) {
      const sluice::Status status = frame.status();
      EXPECT(index == 2 ? status.error() && status.producer() == "only" : status.ready());
      seen.push_back(index);
    };
    pipeline.run([&] { return next < 20 ? std::optional{next++} : std::nullopt; }, sink, order);
    std::vector<std::uint64_t> all(20);
    std::iota(all.begin(), all.end(), 0);
    EXPECT(seen.size() == 20 && std::set(seen.begin(), seen.end()).size() == 20);
    EXPECT(order == sluice::Order::as_completed || seen == all);
  }
}

CASE(a_pipeline_can_stop_at_its_first_error) {
  Runtime runtime;
  sluice::Pipeline<int> pipeline{
      runtime, graph_of(refuse_two), {.lanes = 1, .on_error = sluice::OnError::stop}};
  EXPECT(kind_of([&] { pipeline.submit(2).get(); }) == ErrorKind::io);
  EXPECT(kind_of([&] { pipeline.submit(3).get(); }) == ErrorKind::cancelled);
}

CASE(a_full_pipeline_pushes_back_and_can_be_cancelled) {
  Runtime runtime;
  warm_up(runtime);
  Gate gate;
  const auto shut_once = [&](ProduceContext& ctx, int number) {
    if (number == 0) gate.shut(ctx.stream());
    return number;
  };
  sluice::Pipeline<int> pipeline{runtime, graph_of(shut_once), {.lanes = 1, .backlog = 1}};
  const Future<Frame> running = pipeline.submit(0);
  EXPECT(eventually([&] { return gate.is_shut(); }));
  const Future<Frame> waiting = pipeline.try_submit(1).value();
  EXPECT(!pipeline.try_submit(2));
  pipeline.cancel();
  gate.open();
  EXPECT(kind_of([&] { waiting.get(); }) == ErrorKind::cancelled);
  running.wait();
  EXPECT(pipeline.submit(3).get().index() == 2);
}

struct Watched {
  Bytes bytes;
  std::shared_ptr<int> token;
};

CASE(a_products_destructor_waits_for_its_readers_but_not_for_the_frame) {
  Runtime runtime;
  warm_up(runtime);
  Gate reader;
  Gate rest;
  std::weak_ptr<int> token;
  Graph graph;
  graph.input<int>("number");
  graph.add<Step<int, Watched>>("make", "number", "watched", [&](ProduceContext& ctx, int number) {
    Watched watched{.bytes = filled(ctx, number), .token = std::make_shared<int>()};
    token = watched.token;
    return watched;
  });
  graph.add<Step<Watched, Bytes>>("read", "watched", "copy", [&](ProduceContext& ctx, const Watched& in) {
    reader.shut(ctx.stream());
    return ctx.copy(in.bytes);
  });
  graph.add<Step<Bytes, HostBytes>>("rest", "copy", "result", [&](ProduceContext& ctx, const Bytes& in) {
    rest.shut(ctx.stream());
    return ctx.download(in);
  });
  const auto result = graph.output<HostBytes>("result");
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  const Future<Frame> frame = pipeline.submit(7);

  EXPECT(eventually([&] { return rest.is_shut(); }));
  std::this_thread::sleep_for(moment);
  EXPECT(!token.expired());
  reader.open();
  EXPECT(eventually([&] { return token.expired(); }));
  EXPECT(frame.status().pending());
  rest.open();
  EXPECT(value_of(frame.get().get(result)) == 7);
}

struct Borrower {
  void visit_parts(sluice::Parts& parts) {
    ++*walks;
    parts(owned, raw);
  }

  std::shared_ptr<Bytes> owned;
  Bytes* raw;
  std::atomic<int>* walks;
};

CASE(products_are_never_walked_unasked_and_may_point_to_shared_memory) {
  using Pointers = std::vector<std::shared_ptr<Bytes>>;
  using Shared = sluice::SharedBuffer<unsigned char>;
  Runtime runtime;
  const auto table = std::make_shared<Bytes>();
  runtime.enqueue([&](Context& ctx) { *table = filled(ctx, 9); }).get();
  std::atomic<int> walks{0};

  Graph graph;
  graph.input<int>("number");
  graph.add<Step<int, Borrower>>("a", "number", "borrower", [&](ProduceContext&, int) {
    return Borrower{.owned = table, .raw = table.get(), .walks = &walks};
  });
  graph.add<Step<Borrower, Pointers>>("b", "borrower", "pointers",
                                      [](ProduceContext& ctx, const Borrower& in) {
                                        filled(ctx, 0);
                                        return Pointers{in.owned};
                                      });
  graph.add<Step<Pointers, Shared>>("c", "pointers", "shared", [](ProduceContext& ctx, const Pointers& in) {
    filled(ctx, 0);
    return in[0]->share();
  });
  graph.add<Step<Shared, Bytes>>("d", "shared", "copy",
                                 [](ProduceContext& ctx, const Shared& in) { return ctx.copy(in); });
  graph.add<Step<Bytes, HostBytes>>("e", "copy", "result", [](ProduceContext& ctx, const Bytes& in) {
    filled(ctx, 0);
    return ctx.download(in);
  });
  const auto result = graph.output<HostBytes>("result");
  sluice::Pipeline<int> pipeline{runtime, std::move(graph)};
  for (int i = 0; i < 6; ++i) EXPECT(value_of(pipeline.submit(i).get().get(result)) == 9);
  EXPECT(walks == 0 && !table->released() && table->size() == length);
}

}  // namespace
}  // namespace released
