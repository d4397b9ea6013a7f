// Each block is a mistake, which mistakes.sh compiles alone. Its comment is part of the one error to expect.
#include <vector>

#include <sluice/pipeline/produce_context.hpp>
#include <sluice/runtime/runtime.hpp>

void mistakes([[maybe_unused]] sluice::Runtime& runtime, [[maybe_unused]] sluice::ProduceContext& ctx,
              [[maybe_unused]] sluice::Out<sluice::Buffer<float>> port,
              [[maybe_unused]] sluice::Buffer<float>& buffer, [[maybe_unused]] std::vector<float>& values) {
#ifdef BARE_POINTER  // write ctx.upload(pointer, count)
  buffer = ctx.upload(values.data());
#endif
#ifdef NO_CONTEXT  // write [&](sluice::Context& ctx) { ... }
  runtime.enqueue([] {}).wait();
#endif
#ifdef CONTEXT_BY_VALUE  // write [&](sluice::Context& ctx) { ... }
  runtime.enqueue({.name = "copy"}, [](sluice::Context) {}).wait();
#endif
#ifdef NO_MOVE  // write ctx.put(port, std::move(value))
  ctx.put(port, buffer);
#endif
#ifdef READ_ONLY_TARGET  // the target is read-only
  ctx.fill(std::as_const(buffer).slice(0, 1), 1);
#endif
#ifdef PAGEABLE_TARGET  // pass a HostBuffer or a HostArray
  ctx.download(buffer, values);
#endif
}
