// The code in contexts.md, futures.md, memory.md, nested-values.md and embedding.md.

#include <algorithm>
#include <coroutine>
#include <iostream>
#include <map>
#include <memory>

#include "docs/given.hpp"

namespace docs {

void chain(const std::vector<float>& values) {
  sluice::Runtime runtime;

  const auto samples = runtime.enqueue([&](sluice::Context& ctx) { return ctx.upload(values); });
  const auto scaled = runtime.enqueue([&](sluice::Context& ctx) {
    const sluice::Buffer<float>& in = ctx.get(samples);  // Takes over the upload's stream.
    sluice::Buffer<float> out = ctx.allocate<float>(in.size());
    scale(ctx.stream(), in.data(), out.data(), in.size());
    return out;
  });
}

void commit(sluice::Runtime& runtime, const std::vector<float>& values) {
  sluice::ScopedContext ctx{runtime};
  sluice::Buffer<float> data = ctx.upload(values);
  const sluice::Future<sluice::Buffer<float>> uploaded = ctx.commit(std::move(data));
}

void in_place(sluice::Runtime& runtime, Product& product) {
  const auto rescaled = runtime.enqueue([&](sluice::Context& ctx) {
    sluice::Buffer<float> owned = std::move(ctx.take(product));
    scale(ctx.stream(), owned.data(), owned.data(), owned.size());
    return owned;
  });
}

void constants(sluice::Runtime& runtime, const Product& samples, const std::vector<float>& values,
               const std::vector<float>& new_values) {
  sluice::Constant<sluice::Buffer<float>> gains{
      runtime, "gains", [values](sluice::Context& ctx) { return ctx.upload(values); }};

  runtime.enqueue([&](sluice::Context& ctx) {
    const auto& in = ctx.get(samples);
    apply(ctx.stream(), in.data(), ctx.get(gains).data(), in.size());
  });

  gains.replace([new_values](sluice::Context& ctx) { return ctx.upload(new_values); });
}

void futures(sluice::Runtime& runtime, const Product& samples) {
  const auto result = runtime.enqueue([&](sluice::Context& ctx) { return ctx.download(ctx.get(samples)); });

  if (const sluice::HostBuffer<float>* ready = result.poll()) show(*ready);  // Never blocks.
  show(result.get());                                                        // Waits.

  const sluice::Future<float> first =
      result.then(runtime.executor(), [](const auto& done) { return done.get()[0]; });
  const sluice::Future<void> both = sluice::when_all(samples, first);

  sluice::Promise<std::vector<float>> promise;
  const sluice::Future<std::vector<float>> loaded = promise.future();
  promise.set_value(1024, 0.5F);

  sluice::CompletionQueue queue;
  queue.add(result.status(), /*tag=*/42);

  while (const auto done = queue.try_pop()) std::cout << done->tag << ": " << done->status.message() << '\n';
}

struct Coroutine {
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    Coroutine get_return_object();
    std::suspend_never initial_suspend();
    std::suspend_never final_suspend() noexcept;
    void return_void();
    void unhandled_exception();
  };
};

Coroutine await(sluice::Future<sluice::HostBuffer<float>> result,
                std::shared_ptr<sluice::Executor> executor) {
  const sluice::HostBuffer<float>& values = co_await result.on(executor);
  show(values);
}

struct Spectrum {
  static constexpr bool owns_its_buffers = true;
  void visit_parts(sluice::Parts& parts) { parts(power); }

  sluice::Buffer<float> power;
  double resolution = 0;
};

void recycling(sluice::Runtime& runtime, const std::vector<float>& values) {
  runtime.enqueue([&](sluice::Context& ctx) {
    sluice::Buffer<float> x = ctx.upload(values);
    for (int i = 0; i < 1000; ++i) {
      x = ctx.copy(x);
      ctx.recycle();  // No pointer into a buffer dropped so far will be used again.
    }
    return x;
  });
}

void memory(sluice::Runtime& runtime, const Product& samples, const sluice::Buffer<float>& table) {
  runtime.enqueue([&](sluice::Context& ctx) {
    const auto& in = ctx.get(samples);
    ctx.use(table);
    apply(ctx.stream(), in.data(), table.data(), in.size());
  });

  sluice::HostBuffer<float> block = runtime.allocate_host<float>(1024);
  std::ranges::fill(block, 1.0F);
  const auto uploaded = runtime.enqueue([&](sluice::Context& ctx) { return ctx.upload(block); });

  runtime.warm_up(/*scopes=*/8);
  runtime.warm_up_buffers(sluice::Space::device, /*bytes=*/1 << 20, /*count=*/8);

  for (const sluice::HeldMemory& held : runtime.held_memory()) {
    std::cout << held.producer << " has " << held.bytes << " bytes\n";
  }
}

struct Cell {
  std::string name;
  sluice::Buffer<float> data;
  std::vector<std::shared_ptr<Cell>> links;

  void visit_parts(sluice::Parts& parts) { parts(data, links); }
};

void nested() {
  std::map<std::string, std::shared_ptr<Cell>> workspace;

  const std::size_t bytes = sluice::device_bytes(workspace);
  sluice::overwrite(workspace["x"], workspace["x"]->links.at(0));
  sluice::release_buffers(workspace);
}

void own_streams(sluice::Runtime& runtime, cudaStream_t stream, float* data, std::size_t count) {
  const auto input = runtime.enqueue({.stream = stream}, [&](sluice::Context& ctx) {
    return ctx.adopt(data, count, [](float* finished) { cudaFree(finished); });
  });
}

void hand_off(sluice::Runtime& runtime, cudaStream_t stream, const Product& product, float* destination) {
  const sluice::Handoff result{runtime, product, stream};
  scale(stream, result->data(), destination, result->size());
}

void old_reuse_rule() { sluice::Runtime runtime{{.reuse = sluice::Reuse::after_work_ends}}; }

void error_handler() {
  sluice::set_error_handler([](const std::exception_ptr& error) { log_warning(sluice::describe(error)); });
}

}  // namespace docs
