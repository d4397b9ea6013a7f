#include <vector>

#include <sluice/core/process.hpp>
#include <sluice/fft/fft_plan_pool.hpp>

#include "geometry.hpp"
#include "plan_rack.hpp"

namespace sluice {
namespace {

// In a forked child the rack's lock may be held for good, by a thread that is not there.
fft::PlanRack& unless_off_limits(fft::PlanRack& rack) {
  if (!cuda_allowed()) rack.runtime().require_usable();
  return rack;
}

}  // namespace

FftLease::~FftLease() {
  if (use_ != nullptr) use_->end_lease();
}

FftPlanPool::FftPlanPool(Runtime& runtime, const FftPlanPoolOptions& options)
    : rack_{std::make_shared<fft::PlanRack>(RuntimeLink{runtime}, options)} {
  rack_->runtime().attach(rack_);
}

FftPlanPool::~FftPlanPool() {
  if (cuda_allowed()) rack_->abandon();
}

FftLease FftPlanPool::lease(Context& ctx, const FftShape& shape) {
  const std::uint64_t stream = ctx.stream_id();
  fft::PlanUse& use = rack_->lend(ctx, shape, stream);
  fft::Plan& plan = use.slot().plan;
  try {
    ctx.hold(use);
    plan.bind(ctx, stream);
  } catch (...) {
    use.end_lease();
    throw;
  }
  return {use, plan.handle()};
}

void FftPlanPool::warm_up(const FftShape& shape, std::size_t count) {
  const fft::Geometry checked{shape};
  if (shape.batch == 0) return;
  const auto lease_together = [&](Context& ctx) {
    std::vector<FftLease> leases;
    while (leases.size() < count) leases.push_back(lease(ctx, shape));
  };
  for (const int device : rack_->runtime().devices()) {
    rack_->runtime().enqueue({.name = "FFT warm-up", .device = device}, lease_together).get();
  }
}

void FftPlanPool::trim() { unless_off_limits(*rack_).trim(); }

PoolStats FftPlanPool::stats() const { return unless_off_limits(*rack_).stats(); }

}  // namespace sluice
