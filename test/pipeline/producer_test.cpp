#include <latch>
#include <map>
#include <set>

#include "support/producers.hpp"

namespace test {
namespace {

using sluice::In;
using sluice::Out;
using sluice::Ports;
using Hook = std::function<void(ProduceContext&)>;

/// Keeps a running sum of its input on the device, and calls a hook before and after it queues its work.
template <class Base>
class Accumulate final : public Base {
 public:
  Accumulate(Ports& ports, Hook before, Hook after)
      : in_{ports.consumes<Ints>("a")},
        out_{ports.produces<Ints>("total")},
        before_{std::move(before)},
        after_{std::move(after)} {}

 private:
  void produce(ProduceContext& ctx) override {
    const Ints& in = ctx.get(in_);
    before_(ctx);
    if (total_.empty()) total_ = filled(ctx, 0);
    ctx.use(total_);
    add(ctx.stream(), total_.data(), in.data(), total_.data(), length);
    after_(ctx);
    ctx.put(out_, ctx.copy(total_));
  }

  In<Ints> in_;
  Out<Ints> out_;
  Hook before_;
  Hook after_;
  Ints total_;
};

const Hook nothing = [](ProduceContext&) {};

/// Makes both of its outputs in even frames, and only the first in odd ones.
class Split final : public sluice::GlobalProducer {
 public:
  Split(Ports& ports, Hook hook)
      : in_{ports.consumes<int>("value")},
        all_{ports.produces<Ints>("all")},
        even_{ports.may_produce<Ints>("even")},
        hook_{std::move(hook)} {}

 private:
  void produce(ProduceContext& ctx) const override {
    hook_(ctx);
    const int value = ctx.get(in_);
    if (value % 2 == 0) ctx.put(even_, filled(ctx, value));
    if (value >= 0) ctx.put(all_, filled(ctx, value));
  }

  In<int> in_;
  Out<Ints> all_;
  Out<Ints> even_;
  Hook hook_;
};

class CountPresent final : public sluice::GlobalProducer {
 public:
  explicit CountPresent(Ports& ports)
      : even_{ports.may_consume<Ints>("even")},
        unmade_{ports.may_consume<int>("unmade")},
        out_{ports.produces<int>("present")} {}

 private:
  void produce(ProduceContext& ctx) const override {
    ctx.put(out_, (ctx.get(even_) != nullptr ? 1 : 0) + (ctx.get(unmade_) != nullptr ? 1 : 0));
  }

  sluice::OptionalIn<Ints> even_;
  sluice::OptionalIn<int> unmade_;
  Out<int> out_;
};

class DoubleInPlace final : public sluice::GlobalProducer {
 public:
  explicit DoubleInPlace(Ports& ports) : in_{ports.takes<Ints>("a")}, out_{ports.produces<Ints>("doubled")} {}

 private:
  void produce(ProduceContext& ctx) const override {
    Ints& values = ctx.take(in_);
    affine(ctx.stream(), values.data(), values.data(), length, 2, 0);
    ctx.put(out_, std::move(values));
  }

  sluice::InPlace<Ints> in_;
  Out<Ints> out_;
};

struct Acquired {
  int device;
  cudaStream_t stream;
  sluice::HostBuffer<int> values;
};

class TwoHalves final : public sluice::SynchronizingProducer<Acquired> {
 public:
  TwoHalves(Ports& ports, Dam& dam)
      : in_{ports.consumes<Ints>("a")}, out_{ports.produces<Ints>("again")}, dam_{dam} {}

 private:
  Acquired acquire(sluice::AcquireContext& ctx) const override {
    const Ints& in = ctx.get(in_);
    if (ctx.frame() == 0) dam_.hold(ctx.stream());
    return {ctx.device(), ctx.stream(), ctx.download(in)};
  }
  void produce(ProduceContext& ctx, Acquired& acquired) const override {
    if (ctx.device() != acquired.device || ctx.stream() != acquired.stream) throw std::runtime_error{"moved"};
    ctx.put(out_, filled(ctx, value_of(acquired.values) + 1));
  }

  In<Ints> in_;
  Out<Ints> out_;
  Dam& dam_;
};

/// Adds 1 to its first input and notes its stream.
Body noting(cudaStream_t& stream) {
  return [&stream](ProduceContext& ctx, const Wires& w) {
    Ints out = plus(ctx, ctx.get(w.in[0]), 1);
    stream = ctx.stream();
    return out;
  };
}

}  // namespace

TEST_CASE("a scope with two outputs has one heir, and the branches run on different streams") {
  Runtime runtime;
  Dam dam;
  cudaStream_t source = nullptr;
  cudaStream_t left = nullptr;
  cudaStream_t right = nullptr;
  std::latch joined{1};
  IntGraph graph;
  graph.add<Split>("split", [&](ProduceContext& ctx) { source = dam.hold(ctx.stream()); });
  graph.node("left", {"all"}, noting(left));
  graph.node("right", {"even"}, noting(right));
  graph.node("join", {"left", "right"}, [&](ProduceContext& ctx, const Wires& w) {
    const Ints& first = ctx.get(w.in[0]);
    Ints out = sum(ctx, first, ctx.get(w.in[1]));
    joined.count_down();
    return out;
  });
  const auto result = graph.read_back("join");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(4);
  joined.wait();
  CHECK(left == source);
  CHECK(right != source);
  dam.open();
  CHECK(frame.get().get(result) == 10);
}

TEST_CASE("acquire and produce share device and stream, and no thread waits in between") {
  const bool several = sluice::inspect_machine().devices.size() > 1;
  Runtime runtime{{.devices = several ? std::vector{1, 0} : std::vector{0}, .threads = 1}};
  Dam dam;
  IntGraph graph;
  graph.source("a");
  graph.add<TwoHalves>("halves", dam);
  const auto result = graph.read_back("again");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto held = pipeline.submit(10);
  for (int i = 1; i < 5; ++i) CHECK(pipeline.submit(i).get().get(result) == i + 1);
  CHECK(held.poll() == nullptr);
  dam.open();
  CHECK(held.get().get(result) == 11);
}

TEST_CASE("a serial producer sees frames in order, though they reach it out of order") {
  Runtime runtime{{.threads = 3}};
  std::latch later_frames{2};
  std::vector<std::uint64_t> seen;
  IntGraph graph;
  graph.node("a", {}, [&](ProduceContext& ctx, const Wires& w) {
    if (ctx.frame() == 0) later_frames.wait();
    if (ctx.frame() == 1 || ctx.frame() == 2) later_frames.count_down();
    if (ctx.frame() == 5) throw std::runtime_error{"boom"};
    return filled(ctx, ctx.get(w.frame_value));
  });
  graph.add<Accumulate<sluice::SerialProducer>>(
      "sum", [&](ProduceContext& ctx) { seen.push_back(ctx.frame()); }, nothing);
  const auto total = graph.read_back("total");
  IntPipeline pipeline{runtime, std::move(graph)};
  std::vector<Future<sluice::Frame>> frames;
  frames.reserve(10);
  for (int i = 0; i < 10; ++i) frames.push_back(pipeline.submit(i));
  pipeline.drain();
  CHECK(seen == std::vector<std::uint64_t>{0, 1, 2, 3, 4, 6, 7, 8, 9});
  CHECK(frames[5].status().message() == "a: boom");
  CHECK(frames[9].get().get(total) == 40);
}

TEST_CASE("a stateful producer's work is ordered after its previous scope, even a failed one") {
  Runtime runtime;
  Dam dam;
  const Hook hold_first = [&](ProduceContext& ctx) {
    if (ctx.frame() == 0) dam.hold(ctx.stream());
  };
  const Hook fail_first = [](ProduceContext& ctx) {
    if (ctx.frame() == 0) throw std::runtime_error{"boom"};
  };
  IntGraph graph;
  graph.source("a");
  graph.add<Accumulate<sluice::SerialProducer>>("sum", hold_first, fail_first);
  const auto total = graph.read_back("total");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto failed = pipeline.submit(1);
  const auto next = pipeline.submit(2);
  failed.wait();
  CHECK(failed.status().message() == "sum: boom");
  CHECK_FALSE(next.wait_for(std::chrono::milliseconds{20}));
  dam.open();
  CHECK(next.get().get(total) == 3);
}

TEST_CASE("a lane producer has one instance, and so one state, for each lane") {
  Runtime runtime;
  std::size_t lane = 0;
  IntGraph graph;
  graph.source("a");
  graph.add<Accumulate<sluice::LaneProducer>>("sum", Hook{[&](ProduceContext& ctx) { lane = ctx.lane(); }},
                                              nothing);
  const auto total = graph.read_back("total");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 3}};
  std::map<std::size_t, int> expected;
  for (int i = 1; i < 10; ++i) {
    const int got = pipeline.submit(i).get().get(total);
    CHECK(got == (expected[lane] += i));
  }
  CHECK(expected.size() == 3);
}

TEST_CASE("a filter skips what needs its product, but not what merely may use it") {
  Runtime runtime;
  IntGraph graph;
  graph.add<Split>("split", nothing);
  graph.offset("after", "even", 1);
  graph.add<CountPresent>("count");
  const auto after = graph.read_back("after");
  const auto present = graph.output<int>("present");
  IntPipeline pipeline{runtime, std::move(graph), {.lanes = 1}};
  const auto even = pipeline.submit(2);
  const auto odd = pipeline.submit(3);
  CHECK((even.get().get(after) == 3 && even.get().get(present) == 1));
  CHECK((odd.get().find(after) == nullptr && odd.get().get(present) == 0));
  CHECK(contains(message_of([&] { static_cast<void>(odd.get().get(after)); }), "filtered out of frame 1"));
  CHECK(contains(message_of([&] { pipeline.submit(-2).get(); }), "'split' returned without putting 'all'"));
}

TEST_CASE("a producer that takes a product runs after its readers, on the host and on the device") {
  Runtime runtime;
  Dam dam;
  std::latch reading{1};
  IntGraph graph;
  graph.source("a");
  graph.add<DoubleInPlace>("double");
  const Body held_reader = [&](ProduceContext& ctx, const Wires& w) {
    dam.hold(ctx.stream());
    reading.count_down();
    return plus(ctx, ctx.get(w.in[0]), 0);
  };
  graph.node("reader", {"a"}, held_reader);
  const auto doubled = graph.read_back("doubled");
  const auto seen = graph.read_back("reader");
  IntPipeline pipeline{runtime, std::move(graph)};
  const auto frame = pipeline.submit(3);
  reading.wait();
  CHECK_FALSE(frame.wait_for(std::chrono::milliseconds{20}));
  dam.open();
  CHECK(frame.get().get(seen) == 3);
  CHECK(frame.get().get(doubled) == 6);
}

TEST_CASE("a producer with a fixed stream has it in every frame, and alone") {
  Runtime runtime;
  cudaStream_t fixed = nullptr;
  cudaStream_t after = nullptr;
  IntGraph graph;
  graph.source("a");
  graph.node("fixed", {"a"}, noting(fixed), {.fixed_stream = true});
  graph.node("after", {"fixed"}, noting(after));
  const auto result = graph.read_back("after");
  IntPipeline pipeline{runtime, std::move(graph)};
  std::set<cudaStream_t> streams;
  for (int i = 0; i < 6; ++i) {
    CHECK(pipeline.submit(i).get().get(result) == i + 2);
    CHECK(after != fixed);
    streams.insert(fixed);
  }
  CHECK(streams.size() == 1);
}

TEST_CASE("an output whose move throws is not set, and may be put again") {
  struct Brittle {
    explicit Brittle(int number) : value{number} {}
    // NOLINTNEXTLINE(performance-noexcept-move-constructor): that it throws is the point
    Brittle(Brittle&& other) : value{other.value} {
      if (value < 0) throw std::runtime_error{"it broke"};
    }
    int value;
  };
  class Retry final : public sluice::GlobalProducer {
   public:
    explicit Retry(sluice::Ports& ports)
        : in_{ports.consumes<int>("value")}, out_{ports.produces<Brittle>("brittle")} {}

   private:
    void produce(ProduceContext& ctx) const override {
      const int value = ctx.get(in_);
      if (message_of([&] { ctx.put(out_, Brittle{value}); }) == "it broke") ctx.put(out_, Brittle{0});
    }

    In<int> in_;
    sluice::Out<Brittle> out_;
  };
  Runtime runtime;
  IntGraph graph;
  graph.add<Retry>("retry");
  const auto result = graph.output<Brittle>("brittle");
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(pipeline.submit(5).get().get(result).value == 5);
  CHECK(pipeline.submit(-5).get().get(result).value == 0);
}

TEST_CASE("a port of another producer is refused") {
  Runtime runtime;
  std::optional<In<int>> stolen;
  IntGraph graph;
  graph.node("a", {}, [&](ProduceContext&, const Wires& w) {
    stolen = w.frame_value;
    return Ints{};
  });
  graph.node("thief", {"a"},
             [&](ProduceContext& ctx, const Wires&) { return filled(ctx, ctx.get(stolen.value())); });
  IntPipeline pipeline{runtime, std::move(graph)};
  CHECK(message_of([&] { pipeline.submit(1).get(); }) == "'thief' used a port of another producer");
}

}  // namespace test
