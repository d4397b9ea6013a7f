#include <sluice/fft/fft_plan_pool.hpp>

#include "cases/workload.hpp"

namespace bench {

std::unique_ptr<Workload> fft_lease() {
  return chain_with_errand([](sluice::Runtime& runtime) -> Errand {
    return [plans = std::make_shared<sluice::FftPlanPool>(runtime),
            shape = sluice::FftShape{.extents = 4096}](sluice::Context& ctx) {
      const sluice::FftLease lease = plans->lease(ctx, shape);
      if (lease.handle() == 0) throw std::runtime_error{"a lease has no plan"};
    };
  });
}

}  // namespace bench
