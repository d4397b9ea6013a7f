#include <sluice/fft/fft_plan_pool.hpp>

#include "geometry.hpp"
#include "plan.hpp"

namespace sluice {
namespace {

class PlanRequest final : public detail::HandleRequest {
 public:
  PlanRequest(const RuntimeLink& runtime, const FftShape& shape) noexcept
      : runtime_{runtime}, shape_{shape} {}

  // Only sizes are hashed, since most shapes differ in them.
  [[nodiscard]] std::size_t hash() const noexcept override {
    constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
    const auto mix = [](std::uint64_t hash, std::uint64_t size) { return (hash + size) * golden_ratio; };
    return mix(mix(mix(0, shape_.batch), shape_.extents[1]), shape_.extents[0]);
  }
  [[nodiscard]] bool accepts(const detail::PooledHandle& plan) const noexcept override {
    return static_cast<const fft::Plan&>(plan).shape() == shape_;
  }
  [[nodiscard]] std::unique_ptr<detail::PooledHandle> make(Context& ctx) const override {
    return std::make_unique<fft::Plan>(runtime_, ctx, shape_);
  }

 private:
  const RuntimeLink& runtime_;
  const FftShape& shape_;
};

}  // namespace

FftPlanPool::FftPlanPool(Runtime& runtime, const FftPlanPoolOptions& options)
    : rack_{runtime, "FFT plans", options.max_idle_plans, options.max_idle_bytes} {}

FftLease FftPlanPool::lease(Context& ctx, const FftShape& shape) {
  detail::RackLease lease = rack_.lend(ctx, PlanRequest{rack_.runtime(), shape});
  const cufftHandle handle = static_cast<fft::Plan&>(lease.handle()).handle();
  return {std::move(lease), handle};
}

void FftPlanPool::warm_up(const FftShape& shape, std::size_t count) {
  const fft::Geometry checked{shape};
  if (shape.batch > 0) rack_.warm_up(PlanRequest{rack_.runtime(), shape}, count);
}

void FftPlanPool::trim() { rack_.trim(); }

PoolStats FftPlanPool::stats() const { return rack_.stats(); }

}  // namespace sluice
