#include "cases/graphs.hpp"

#include <vector>

namespace bench {
namespace {

using sluice::ProduceContext;

std::string product(std::size_t index) { return "p" + std::to_string(index); }

struct Allocated {
  sluice::Buffer<char> memory;
  Value value;
};

Value value_of(Value value) { return value; }
Value value_of(const Allocated& allocated) { return allocated.value; }

/// The ports of a producer with one input and one output.
template <class From, class To>
struct Link {
  Link(sluice::Ports& ports, std::size_t from, std::size_t to)
      : in{ports.consumes<From>(product(from))}, out{ports.produces<To>(product(to))} {}

  Value next(sluice::AcquireContext& ctx) const {
    const Value value = value_of(ctx.get(in));
    static_cast<void>(ctx.stream());
    return value + 1;
  }

  sluice::In<From> in;
  sluice::Out<To> out;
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
      : Link{ports, from, to}, errand_{std::move(errand)} {}

 private:
  void produce(ProduceContext& ctx) const override {
    ctx.put(out, next(ctx));
    errand_(ctx);
  }

  Errand errand_;
};

template <class From>
class Allocate final : public sluice::GlobalProducer, Link<From, Allocated> {
 public:
  using Link<From, Allocated>::Link;

 private:
  void produce(ProduceContext& ctx) const override {
    const Value value = this->next(ctx);
    ctx.put(this->out, Allocated{ctx.allocate<char>(allocation_bytes), value});
  }
};

class Synchronize final : public sluice::SynchronizingProducer<Value>, Link<Value, Value> {
 public:
  using Link::Link;

 private:
  Value acquire(sluice::AcquireContext& ctx) const override { return next(ctx); }
  void produce(ProduceContext& ctx, Value& acquired) const override {
    static_cast<void>(ctx.stream());
    ctx.put(out, acquired);
  }
};

class Join final : public sluice::GlobalProducer {
 public:
  Join(sluice::Ports& ports, std::size_t first, std::size_t to) : out_{ports.produces<Value>(product(to))} {
    for (std::size_t i = first; i < to; ++i) ins_.push_back(ports.consumes<Value>(product(i)));
  }

 private:
  void produce(ProduceContext& ctx) const override {
    Value sum = 0;
    for (const sluice::In<Value> in : ins_) sum += ctx.get(in);
    static_cast<void>(ctx.stream());
    ctx.put(out_, sum);
  }

  std::vector<sluice::In<Value>> ins_;
  sluice::Out<Value> out_;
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

Wired diamond() {
  constexpr std::size_t last = diamond_width + 2;
  sluice::Graph graph;
  graph.input<Value>(product(0));
  graph.add<Increment>(product(1), 0, 1);
  for (std::size_t i = 2; i < last; ++i) graph.add<Increment>(product(i), 1, i);
  graph.add<Join>(product(last), 2, last);
  const auto output = graph.output<Value>(product(last));
  return {std::move(graph), last, [=](Value input, const sluice::Frame& frame) {
            expect(frame.get(output), diamond_width * (input + 2));
          }};
}

}  // namespace

Wired wire(Shape shape, std::size_t length) {
  if (shape == Shape::diamond) return diamond();
  if (shape == Shape::synchronizing) return chain<Synchronize>(length);
  if (shape == Shape::chain_alloc) return chain<Allocate<Value>, Allocate<Allocated>, Allocated>(length);
  return chain<Increment>(length);
}

Wired wire_chain(const Errand& errand) { return chain<WithErrand>(chain_length, errand); }

}  // namespace bench
