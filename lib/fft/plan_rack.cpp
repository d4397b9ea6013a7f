#include "plan_rack.hpp"

#include <algorithm>

#include <sluice/core/error.hpp>
#include <sluice/core/process.hpp>

namespace sluice::fft {

void PlanUse::unreferenced() noexcept {
  if (cuda_allowed()) slot_->rack->finish(*this);
}

PlanRack::PlanRack(RuntimeLink runtime, const FftPoolOptions& options)
    : runtime_{std::move(runtime)}, options_{options} {
  const std::vector<int>& devices = runtime_.devices();
  if (!devices.empty()) shelves_.resize(static_cast<std::size_t>(std::ranges::max(devices)) + 1);
}

PlanRack::~PlanRack() { free_spare_uses(); }

inline Slot* PlanRack::find(int device, const FftShape& shape, std::uint64_t stream) const noexcept {
  if (static_cast<std::size_t>(device) >= shelves_.size()) return nullptr;
  const Shelves& shelves = shelves_[static_cast<std::size_t>(device)];
  const auto shelf = shelves.find(shape);
  if (shelf == shelves.end()) return nullptr;
  Slot* idle = nullptr;
  for (Slot* slot : shelf->second) {
    // The stream itself orders this execution after the earlier ones.
    if (slot->stream == stream && !slot->leased.load(std::memory_order_acquire)) return slot;
    if (slot->uses == 0) idle = slot;
  }
  return idle;
}

inline void PlanRack::stock_use() {
  if (spare_uses_ == nullptr) spare_uses_ = new PlanUse;
}

inline PlanUse& PlanRack::begin_use(Slot& slot, std::uint64_t stream) noexcept {
  ++slot.uses;
  slot.stream = stream;
  slot.leased.store(true, std::memory_order_relaxed);
  PlanUse& use = *std::exchange(spare_uses_, spare_uses_->next_spare);
  use.begin(slot);
  return use;
}

PlanUse& PlanRack::lend(Context& ctx, const FftShape& shape, std::uint64_t stream) {
  const int device = ctx.device();
  {
    const std::scoped_lock lock{mutex_};
    if (Slot* const slot = find(device, shape, stream)) {
      stock_use();
      if (slot->uses == 0) {
        busy_.splice(busy_.end(), idle_, slot->position);
        idle_bytes_ -= slot->plan.bytes();
      }
      ++hits_;
      return begin_use(*slot, stream);
    }
  }
  return lend_new(ctx, shape, stream);
}

PlanUse& PlanRack::lend_new(Context& ctx, const FftShape& shape, std::uint64_t stream) {
  const int device = ctx.device();
  if (std::ranges::count(runtime_.devices(), device) == 0) {
    throw Error{ErrorKind::wrong_device, "the FFT plan pool's runtime does not use this scope's device"};
  }
  std::list<Slot> made;
  Slot& slot = made.emplace_back(shared_from_this(), runtime_, ctx, shape);
  slot.position = made.begin();

  const std::scoped_lock lock{mutex_};
  stock_use();
  shelves_[static_cast<std::size_t>(device)][shape].push_back(&slot);
  busy_.splice(busy_.end(), made);
  ++misses_;
  return begin_use(slot, stream);
}

void PlanRack::finish(PlanUse& use) noexcept {
  Slot& slot = use.slot();
  std::unique_lock lock{mutex_};
  use.next_spare = std::exchange(spare_uses_, &use);
  if (--slot.uses > 0) return;
  idle_.splice(idle_.end(), busy_, slot.position);
  idle_bytes_ += slot.plan.bytes();
  // An oversized plan must not push the others out on its way. After a fault, nothing is known to have ended.
  if (closed_ || slot.plan.bytes() > options_.max_idle_bytes || runtime_.faulted()) condemn(slot);
  while (idle_.size() > options_.max_idle_plans || idle_bytes_ > options_.max_idle_bytes) {
    condemn(idle_.front());
  }
  if (!condemned_.empty()) post_sweep(lock);
}

void PlanRack::condemn(Slot& slot) noexcept {
  Shelves& shelves = shelves_[static_cast<std::size_t>(slot.plan.device())];
  const auto shelf = shelves.find(slot.plan.shape());
  std::erase(shelf->second, &slot);
  if (shelf->second.empty()) shelves.erase(shelf);
  idle_bytes_ -= slot.plan.bytes();
  condemned_.splice(condemned_.end(), idle_, slot.position);
}

void PlanRack::condemn_idle() noexcept {
  while (!idle_.empty()) condemn(idle_.front());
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
  std::list<Slot> destroyed;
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
  std::list<Slot> destroyed;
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
  stats.in_use = busy_.size();
  stats.idle = idle_.size();
  stats.bytes_idle = idle_bytes_;
  for (const Slot& slot : busy_) stats.bytes_in_use += slot.plan.bytes();
  return stats;
}

}  // namespace sluice::fft
