// A chain of steps, each of which allocates a buffer, counts on from the last step's, and lets that one go.

#include <cstdint>
#include <utility>

#include <sluice/runtime/runtime.hpp>

#include "benchmarks.hpp"
#include "support.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr unsigned chain_length = 32;

__global__ void count_on(const unsigned* from, unsigned* to) { *to = from != nullptr ? *from + 1 : 1; }

/// From 1 KiB to 2 MiB.
std::size_t elements_of(unsigned step) { return std::size_t{256} << (step * 5 % 12); }

unsigned chain_with_sluice(sluice::Runtime& runtime, unsigned* result) {
  sluice::Future<sluice::Buffer<unsigned>> last;
  for (unsigned step = 0; step < chain_length; ++step) {
    last = runtime.enqueue([&](sluice::Context& ctx) {
      const unsigned* from = last.valid() ? ctx.get(last).data() : nullptr;
      auto to = ctx.allocate<unsigned>(elements_of(step));
      count_on<<<1, 1, 0, ctx.stream()>>>(from, to.data());
      if (step + 1 == chain_length) {
        check(cudaMemcpyAsync(result, to.data(), sizeof(unsigned), cudaMemcpyDefault, ctx.stream()),
              "a copy");
      }
      return to;
    });
  }
  static_cast<void>(last.get());
  return std::exchange(*result, 0);
}

unsigned chain_by_hand(cudaStream_t stream, unsigned* result) {
  unsigned* last = nullptr;
  for (unsigned step = 0; step < chain_length; ++step) {
    unsigned* from = last;
    check(cudaMallocAsync(&last, elements_of(step) * sizeof(unsigned), stream), "cudaMallocAsync");
    count_on<<<1, 1, 0, stream>>>(from, last);
    check(cudaGetLastError(), "a launch");
    if (from != nullptr) check(cudaFreeAsync(from, stream), "cudaFreeAsync");
  }
  check(cudaMemcpyAsync(result, last, sizeof(unsigned), cudaMemcpyDefault, stream), "a copy");
  check(cudaFreeAsync(last, stream), "cudaFreeAsync");
  check(cudaStreamSynchronize(stream), "waiting");
  return std::exchange(*result, 0);
}

}  // namespace

void run_allocators(bool small) {
  // By default CUDA's pool gives its memory back at every synchronisation, which nobody who cares would
  // leave.
  cudaMemPool_t pool = nullptr;
  std::uint64_t keep_everything = UINT64_MAX;
  check(cudaDeviceGetMemPool(&pool, 0), "cudaDeviceGetMemPool");
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything),
        "the pool's threshold");

  Owner owner;
  cudaStream_t stream = owner.stream();
  auto* const result = owner.pinned<unsigned>(1);
  sluice::Runtime caching{{.allocator = sluice::caching_allocator()}};
  sluice::Runtime ordered{{.allocator = sluice::async_allocator()}};

  const unsigned chains = small ? 1 : 500;
  const auto version = [chains](std::string_view name, const std::function<unsigned()>& chain) {
    return Version{name, 1.0 * chains * chain_length, [=] {
                     return seconds_of([&] {
                       for (unsigned i = 0; i < chains; ++i)
                         require(chain() == chain_length, "a chain's count");
                     });
                   }};
  };
  compare("Allocators: each step allocates 1 KiB to 2 MiB and launches a kernel", "steps/s",
          {version("Sluice, caching allocator", [&] { return chain_with_sluice(caching, result); }),
           version("Sluice, cudaMallocAsync", [&] { return chain_with_sluice(ordered, result); }),
           version("by hand, cudaMallocAsync", [&] { return chain_by_hand(stream, result); })},
          small);
}

}  // namespace bench
