#include <deque>
#include <optional>
#include <string>

#include <sluice/sluice.hpp>

#include "cases/workload.hpp"
#include "memory/work.hpp"

namespace bench::memory {
namespace {

using sluice::Context;
using sluice::Future;
using Bytes = sluice::Buffer<char>;

struct Wrapped {
  [[maybe_unused]] static constexpr bool owns_its_buffers = true;
  void visit_parts(sluice::Parts& parts) { parts(bytes); }

  Bytes bytes;
};

/// Allocates a buffer, and launches the kernel that fills it.
template <class Product>
Product make(Context& ctx, std::size_t bytes = buffer_bytes) {
  Product product{ctx.allocate<char>(bytes)};
  launch(ctx.stream());
  return product;
}

template <class T>
Future<T> unless_failed(Future<T> future) {
  if (future.status().failed()) std::rethrow_exception(future.status().error());
  return future;
}

template <class From, class Product>
class Producer final : public sluice::GlobalProducer {
 public:
  Producer(sluice::Ports& ports, std::size_t index)
      : in_{ports.consumes<From>(std::to_string(index - 1))},
        out_{ports.produces<Product>(std::to_string(index))} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    ctx.get(in_);
    ctx.put(out_, make<Product>(ctx));
  }

  sluice::In<From> in_;
  sluice::Out<Product> out_;
};

template <class Product>
class Queued {
 public:
  Queued(Work work, sluice::RuntimeOptions options) : runtime_{std::move(options)} {
    if (work == Work::chain) chain();
    if (work == Work::enqueue_loop) enqueue_loop();
    if (work == Work::scope_loop) scope_loop();
    if (work == Work::varying_sizes) vary_sizes();
  }

 private:
  void chain() {
    sluice::Graph graph;
    graph.input<int>("0");
    graph.add<Producer<int, Product>>("1", 1);
    for (std::size_t i = 2; i <= chain_producers; ++i)
      graph.add<Producer<Product, Product>>(std::to_string(i), i);
    static_cast<void>(graph.output<Product>(std::to_string(chain_producers)));
    // The inline executor has run every producer by the time that `submit` returns.
    pipeline_.emplace(runtime_, std::move(graph),
                      sluice::PipelineOptions{.executor = sluice::inline_executor()});
    unless_failed(pipeline_->submit(0));
  }

  void enqueue_loop() {
    Future<Product> current = runtime_.enqueue([](Context& ctx) { return make<Product>(ctx); });
    for (std::size_t i = 0; i < enqueue_steps; ++i) {
      current = unless_failed(runtime_.enqueue([&](Context& ctx) {
        ctx.get(current);
        const auto temporary = make<Product>(ctx);
        return make<Product>(ctx);
      }));
    }
  }

  void scope_loop() {
    unless_failed(runtime_.enqueue([](sluice::Context& ctx) {
      auto current = make<Product>(ctx);
      for (std::size_t i = 0; i < scope_steps; ++i) {
        current = make<Product>(ctx);
        ctx.recycle();
      }
      return current;
    }));
  }

  void vary_sizes() {
    std::deque<Future<Product>> alive;
    for (const std::size_t bytes : varying_sizes()) {
      if (alive.size() == buffers_alive) alive.pop_front();
      alive.push_back(unless_failed(runtime_.enqueue([&](Context& ctx) {
        if (!alive.empty()) ctx.get(alive.back());
        return make<Product>(ctx, bytes);
      })));
    }
  }

  sluice::Runtime runtime_;
  std::optional<sluice::Pipeline<int>> pipeline_;
};

}  // namespace

std::shared_ptr<void> queue_on_sluice(Work work, sluice::RuntimeOptions options, bool in_struct) {
  if (in_struct) return std::make_shared<Queued<Wrapped>>(work, std::move(options));
  return std::make_shared<Queued<Bytes>>(work, std::move(options));
}

}  // namespace bench::memory
