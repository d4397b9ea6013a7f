#include "plan_rack.hpp"

#include <algorithm>

#include <sluice/core/process.hpp>

namespace sluice::fft {

PlanRack::PlanRack(RuntimeLink runtime, const FftPlanPoolOptions& options)
    : runtime_{std::move(runtime)}, options_{options} {}

PlanRack::~PlanRack() { free_spare_uses(); }

// Only sizes are hashed, since most shapes differ in them. Any shapes and devices may share a shelf.
PlanRack::Shelf& PlanRack::shelf_for(const FftShape& shape) noexcept {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const auto mix = [](std::uint64_t hash, std::uint64_t size) { return (hash + size) * golden_ratio; };
  return shelves_[mix(mix(mix(0, shape.batch), shape.extents[1]), shape.extents[0]) >> (64 - shelf_bits)];
}

Slot* PlanRack::find(Context& ctx, const FftShape& shape, std::uint64_t stream) {
  Slot* idle = nullptr;
  for (Slot* slot : shelf_for(shape)) {
    // The stream itself orders this execution after the earlier ones.
    const bool in_order = slot->stream == stream && !slot->leased.load(std::memory_order_acquire);
    if (!in_order && (slot->uses > 0 || idle != nullptr)) continue;
    if (slot->plan.shape() != shape) continue;
    if (in_order) return slot;
    if (slot->plan.device() == ctx.device()) idle = slot;
  }
  return idle;
}

void PlanRack::stock_use() {
  if (spare_uses_ == nullptr) spare_uses_ = new PlanUse;
}

PlanUse& PlanRack::begin_use(Slot& slot, std::uint64_t stream) noexcept {
  ++slot.uses;
  slot.stream = stream;
  slot.leased.store(true, std::memory_order_relaxed);
  PlanUse& use = *std::exchange(spare_uses_, spare_uses_->next_spare);
  use.begin(slot);
  return use;
}

PlanUse& PlanRack::lend(Context& ctx, const FftShape& shape, std::uint64_t stream) {
  {
    const std::scoped_lock lock{mutex_};
    if (Slot* const slot = find(ctx, shape, stream)) {
      stock_use();
      if (slot->uses == 0) {
        --idle_plans_;
        idle_bytes_ -= slot->plan.bytes();
      }
      ++hits_;
      return begin_use(*slot, stream);
    }
  }
  return lend_new(ctx, shape, stream);
}

PlanUse& PlanRack::lend_new(Context& ctx, const FftShape& shape, std::uint64_t stream) {
  Slots made;
  Slot& slot = made.emplace_back(shared_from_this(), runtime_, ctx, shape);

  const std::scoped_lock lock{mutex_};
  stock_use();
  shelf_for(shape).push_back(&slot);
  slots_.splice(slots_.end(), made);
  ++misses_;
  return begin_use(slot, stream);
}

bool PlanRack::over_bounds() const noexcept {
  return idle_plans_ > options_.max_idle_plans || idle_bytes_ > options_.max_idle_bytes;
}

// An oversized plan must not push the others out on its way. After a fault, nothing is known to have ended.
bool PlanRack::worth_keeping(const Slot& slot) const noexcept {
  return !closed_ && slot.plan.bytes() <= options_.max_idle_bytes && !runtime_.faulted();
}

void PlanRack::finish(PlanUse& use) noexcept {
  Slot& slot = use.slot();
  std::unique_lock lock{mutex_};
  use.next_spare = std::exchange(spare_uses_, &use);
  if (--slot.uses > 0) return;
  slot.idle_since = ++clock_;
  ++idle_plans_;
  idle_bytes_ += slot.plan.bytes();
  if (over_bounds() || !worth_keeping(slot)) evict(slot, lock);
}

void PlanUse::unreferenced() noexcept {
  if (cuda_allowed()) slot_->rack->finish(*this);
}

// Searching is far cheaper than the planning that led here, and spares each lease the upkeep of an order.
void PlanRack::evict(const Slot& newest, std::unique_lock<std::mutex>& lock) noexcept {
  if (!worth_keeping(newest)) {
    condemn(std::ranges::find_if(slots_, [&](const Slot& slot) { return &slot == &newest; }));
  }
  const auto age = [](const Slot& slot) { return std::pair{slot.uses > 0, slot.idle_since}; };
  while (over_bounds()) condemn(std::ranges::min_element(slots_, {}, age));
  post_sweep(lock);
}

void PlanRack::condemn(Slots::iterator slot) noexcept {
  std::erase(shelf_for(slot->plan.shape()), &*slot);
  --idle_plans_;
  idle_bytes_ -= slot->plan.bytes();
  condemned_.splice(condemned_.end(), slots_, slot);
}

void PlanRack::condemn_idle() noexcept {
  for (auto next = slots_.begin(); next != slots_.end();) {
    if (const auto slot = next++; slot->uses == 0) condemn(slot);
  }
}

void PlanRack::post_sweep(std::unique_lock<std::mutex>& lock) noexcept {
  if (sweeper_) return;
  // The copy is for this call, which the sweep may outrun.
  const std::shared_ptr<PlanRack> self = sweeper_ = shared_from_this();
  lock.unlock();
  runtime_.defer(*this);
}

void PlanRack::run() noexcept {
  if (!cuda_allowed()) return;
  std::shared_ptr<PlanRack> self;
  Slots destroyed;
  const std::scoped_lock lock{mutex_};
  self.swap(sweeper_);
  destroyed.swap(condemned_);
}

void PlanRack::abandon() noexcept {
  std::unique_lock lock{mutex_};
  closed_ = true;
  condemn_idle();
  if (!condemned_.empty()) post_sweep(lock);
}

void PlanRack::trim() {
  Slots destroyed;
  const std::scoped_lock lock{mutex_};
  condemn_idle();
  destroyed.swap(condemned_);
  free_spare_uses();
}

void PlanRack::close() {
  {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
  }
  trim();
}

void PlanRack::free_spare_uses() noexcept {
  while (spare_uses_ != nullptr) delete std::exchange(spare_uses_, spare_uses_->next_spare);
}

PoolStats PlanRack::stats() const {
  PoolStats stats{.name = "FFT plans"};
  const std::scoped_lock lock{mutex_};
  stats.hits = hits_;
  stats.misses = misses_;
  stats.in_use = slots_.size() - idle_plans_;
  stats.idle = idle_plans_;
  stats.bytes_idle = idle_bytes_;
  for (const Slot& slot : slots_) stats.bytes_in_use += slot.uses > 0 ? slot.plan.bytes() : 0;
  return stats;
}

}  // namespace sluice::fft
