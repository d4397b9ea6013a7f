#include <sluice/jit/kernel_cache.hpp>

#include "cases/workload.hpp"

namespace bench {

std::unique_ptr<Workload> kernel_hit() {
  return chain_with_errand([](sluice::Runtime& runtime) -> Errand {
    const sluice::KernelSource source{"__global__ void scale(float* x) { x[threadIdx.x] *= 2; }"};
    auto cache = std::make_shared<sluice::KernelCache>(runtime);
    cache->get(0, source, "scale");
    return [cache, source](sluice::Context& ctx) {
      if (cache->get(ctx, source, "scale").origin() != sluice::KernelOrigin::memory) {
        throw std::runtime_error{"a kernel did not come from memory"};
      }
    };
  });
}

}  // namespace bench
