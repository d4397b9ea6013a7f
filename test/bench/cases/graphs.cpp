#include "cases/graphs.hpp"

#include <vector>

#include <sluice/memory/parts.hpp>

namespace bench {
namespace {

using sluice::ProduceContext;

std::string product(std::size_t index) { return "p" + std::to_string(index); }

struct Allocated {
  [[maybe_unused]] static constexpr bool owns_its_buffers = true;
  void visit_parts(sluice::Parts& parts) { parts(memory); }

  sluice::Buffer<char> memory;
  Value value;
};

struct Opaque {
  sluice::Buffer<char> memory;
  Value value;
};

struct Downloaded {
  sluice::HostBuffer<char> memory;
  Value value;
};

Value value_of(Value value) { return value; }
Value value_of(const auto& product) { return product.value; }

void queue_work(sluice::Context& ctx, bool launches) {
  cudaStream_t stream = ctx.stream();
  if (launches) launch(stream);
}

/// The ports of a producer with one input and one output.
template <class From, class To>
struct Link {
  Link(sluice::Ports& ports, std::size_t from, std::size_t to, const Setup& setup)
      : in{ports.consumes<From>(product(from))},
        out{ports.produces<To>(product(to))},
        launches{setup.launches} {}

  Value next(sluice::AcquireContext& ctx) const {
    const Value value = value_of(ctx.get(in));
    queue_work(ctx, launches);
    return value + 1;
  }

  sluice::In<From> in;
  sluice::Out<To> out;
  bool launches;
};

class Increment final : public sluice::GlobalProducer, Link<Value, Value> {
 public:
  using Link::Link;

 private:
  void produce(ProduceContext& ctx) const override { ctx.put(out, next(ctx)); }
};

class WithErrand final : public sluice::GlobalProducer, Link<Value, Value> {
 public:
  WithErrand(sluice::Ports& ports, std::size_t from, std::size_t to, Errand errand)
      : Link{ports, from, to, {}}, errand_{std::move(errand)} {}

 private:
  void produce(ProduceContext& ctx) const override {
    ctx.put(out, next(ctx));
    errand_(ctx);
  }

  Errand errand_;
};

template <class From, class To>
class Allocate final : public sluice::GlobalProducer, Link<From, To> {
 public:
  using Link<From, To>::Link;

 private:
  void produce(ProduceContext& ctx) const override {
    const Value value = this->next(ctx);
    ctx.put(this->out, To{ctx.allocate<char>(allocation_bytes), value});
  }
};

class Upload final : public sluice::GlobalProducer, Link<Value, Allocated> {
 public:
  using Link::Link;

 private:
  void produce(ProduceContext& ctx) const override {
    ctx.put(out, Allocated{ctx.upload(samples_), ctx.get(in)});
  }

  std::vector<char> samples_ = std::vector<char>(allocation_bytes);
};

class Download final : public sluice::GlobalProducer, Link<Allocated, Downloaded> {
 public:
  using Link::Link;

 private:
  void produce(ProduceContext& ctx) const override {
    const Allocated& input = ctx.get(in);
    ctx.put(out, Downloaded{ctx.download(input.memory), input.value});
  }
};

class Synchronize final : public sluice::SynchronizingProducer<Value>, Link<Value, Value> {
 public:
  using Link::Link;

 private:
  Value acquire(sluice::AcquireContext& ctx) const override { return next(ctx); }
  void produce(ProduceContext& ctx, Value& acquired) const override {
    queue_work(ctx, launches);
    ctx.put(out, acquired);
  }
};

class Join final : public sluice::GlobalProducer {
 public:
  Join(sluice::Ports& ports, std::size_t first, std::size_t to, const Setup& setup)
      : out_{ports.produces<Value>(product(to))}, launches_{setup.launches} {
    for (std::size_t i = first; i < to; ++i) ins_.push_back(ports.consumes<Value>(product(i)));
  }

 private:
  void produce(ProduceContext& ctx) const override {
    Value sum = 0;
    for (const sluice::In<Value> in : ins_) sum += ctx.get(in);
    queue_work(ctx, launches_);
    ctx.put(out_, sum);
  }

  std::vector<sluice::In<Value>> ins_;
  sluice::Out<Value> out_;
  bool launches_;
};

template <class First, class Rest = First, class Result = Value, class... Args>
Wired chain(std::size_t length, const Args&... args) {
  sluice::Graph graph;
  graph.input<Value>(product(0));
  graph.add<First>(product(1), 0, 1, args...);
  for (std::size_t i = 2; i <= length; ++i) graph.add<Rest>(product(i), i - 1, i, args...);
  const auto output = graph.output<Result>(product(length));
  return {std::move(graph), length, [=](Value input, const sluice::Frame& frame) {
            expect(value_of(frame.get(output)), input + length);
          }};
}

template <class Product>
Wired allocating_chain(const Setup& setup) {
  return chain<Allocate<Value, Product>, Allocate<Product, Product>, Product>(setup.length, setup);
}

Wired transfers(const Setup& setup) {
  const std::size_t last = setup.length + 2;
  sluice::Graph graph;
  graph.input<Value>(product(0));
  graph.add<Upload>(product(1), 0, 1, setup);
  for (std::size_t i = 2; i < last; ++i)
    graph.add<Allocate<Allocated, Allocated>>(product(i), i - 1, i, setup);
  graph.add<Download>(product(last), last - 1, last, setup);
  const auto output = graph.output<Downloaded>(product(last));
  return {std::move(graph), last, [=](Value input, const sluice::Frame& frame) {
            expect(frame.get(output).value, input + setup.length);
          }};
}

Wired diamond(const Setup& setup) {
  constexpr std::size_t last = diamond_width + 2;
  sluice::Graph graph;
  graph.input<Value>(product(0));
  graph.add<Increment>(product(1), 0, 1, setup);
  for (std::size_t i = 2; i < last; ++i) graph.add<Increment>(product(i), 1, i, setup);
  graph.add<Join>(product(last), 2, last, setup);
  const auto output = graph.output<Value>(product(last));
  return {std::move(graph), last, [=](Value input, const sluice::Frame& frame) {
            expect(frame.get(output), diamond_width * (input + 2));
          }};
}

}  // namespace

Wired wire(const Setup& setup) {
  if (setup.shape >= Shape::buffers) return wire_replayable(setup);
  if (setup.shape == Shape::diamond) return diamond(setup);
  if (setup.shape == Shape::synchronizing) return chain<Synchronize>(setup.length, setup);
  if (setup.shape == Shape::chain_alloc) return allocating_chain<Allocated>(setup);
  if (setup.shape == Shape::chain_alloc_opaque) return allocating_chain<Opaque>(setup);
  if (setup.shape == Shape::transfers) return transfers(setup);
  return chain<Increment>(setup.length, setup);
}

Wired wire_chain(const Errand& errand) { return chain<WithErrand>(chain_length, errand); }

}  // namespace bench
