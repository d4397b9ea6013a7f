#include <vector>

#include <sluice/core/process.hpp>
#include <sluice/runtime/detail/handle_rack.hpp>

#include "runtime/handle_stock.hpp"

namespace sluice::detail {
namespace {

// In a forked child the stock's lock may be held for good, by a thread that is not there.
HandleStock& unless_off_limits(HandleStock& stock) {
  if (!cuda_allowed()) stock.runtime().require_usable();
  return stock;
}

}  // namespace

RackLease::RackLease(HandleUse& use) noexcept : use_{&use}, handle_{use.stocked().handle.get()} {}

RackLease::~RackLease() {
  if (use_ == nullptr) return;
  // The next scope on the same stream may have the handle from here on.
  use_->stocked().leased.store(false, std::memory_order_release);
  use_->release();
}

HandleRack::HandleRack(const Runtime& runtime, std::string name, std::size_t max_idle,
                       std::size_t max_idle_bytes)
    : stock_{std::make_shared<HandleStock>(runtime, std::move(name), max_idle, max_idle_bytes)} {
  stock_->runtime().attach(stock_);
}

HandleRack::~HandleRack() {
  if (cuda_allowed()) stock_->abandon();
}

const RuntimeLink& HandleRack::runtime() const noexcept { return stock_->runtime(); }

RackLease HandleRack::lend(Context& ctx, const HandleRequest& request) {
  const std::uint64_t stream = ctx.stream_id();
  HandleUse& use = stock_->lend(ctx, request, stream);
  RackLease lease{use};
  ctx.hold(use);
  StockedHandle& stocked = use.stocked();
  if (stocked.bound_stream != stream) {
    stocked.bound_stream.reset();  // In case binding fails half way.
    stocked.handle->bind(ctx);
    stocked.bound_stream = stream;
  }
  return lease;
}

void HandleRack::warm_up(const HandleRequest& request, std::size_t count) {
  const auto lease_together = [&](Context& ctx) {
    std::vector<RackLease> leases;
    while (leases.size() < count) leases.push_back(lend(ctx, request));
  };
  const std::string name = "warm-up of " + stock_->name();
  for (const int device : runtime().devices())
    runtime().enqueue({.name = name, .device = device}, lease_together).get();
}

void HandleRack::trim() { unless_off_limits(*stock_).trim(); }

PoolStats HandleRack::stats() const { return unless_off_limits(*stock_).stats(); }

}  // namespace sluice::detail
