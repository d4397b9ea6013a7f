#include "runtime/handle_stock.hpp"

#include <algorithm>
#include <utility>

#include <sluice/core/process.hpp>
#include <sluice/device/device_guard.hpp>

#include "core/may_block.hpp"
#include "core/raise.hpp"
#include "device/capture_gate.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

StockedHandle::StockedHandle(std::shared_ptr<HandleStock> owner, Context& ctx, const HandleRequest& request)
    : stock{std::move(owner)}, device{ctx.device()}, hash{request.hash()} {
  stock->runtime().require_usable();
  const DeviceGuard guard{device};
  const MayBlock blocking;
  if (Scope::capturing_here()) {
    // The handle outlasts the recording, so any work that sets it up must really run, and only once.
    const auto make = [&](Context& own) { handle = request.make(own); };
    ctx.get_remote(stock->runtime().enqueue({.name = ctx.name(), .device = device}, make));
  } else {
    handle = request.make(ctx);
  }
  bytes = handle->bytes();
}

StockedHandle::~StockedHandle() {
  if (!cuda_allowed()) {
    [[maybe_unused]] const PooledHandle* const leaked = handle.release();
    return;
  }
  std::optional<DeviceGuard> guard;
  const std::exception_ptr error = caught([&] { guard.emplace(device); });
  if (error && !stock->runtime().faulted()) report(error);
  const MayBlock blocking;
  const FreeingTurn turn;
  handle.reset();
}

void HandleUse::unreferenced() noexcept {
  if (cuda_allowed()) handle_->stock->finish(*this);
}

HandleStock::HandleStock(const Runtime& runtime, std::string name, std::size_t max_idle,
                         std::size_t max_idle_bytes)
    : runtime_{runtime}, name_{std::move(name)}, max_idle_{max_idle}, max_idle_bytes_{max_idle_bytes} {}

HandleStock::~HandleStock() { free_spare_uses(); }

HandleUse& HandleStock::lend(Context& ctx, const HandleRequest& request, std::uint64_t stream) {
  const int device = ctx.device();
  {
    const std::scoped_lock lock{mutex_};
    if (StockedHandle* const found = find(request, device, stream)) {
      reserve_use();
      if (found->uses == 0) {
        --idle_;
        idle_bytes_ -= found->bytes;
      }
      ++hits_;
      return begin_use(*found, stream);
    }
  }
  Handles made;
  StockedHandle& handle = made.emplace_back(shared_from_this(), ctx, request);

  const std::scoped_lock lock{mutex_};
  reserve_use();
  by_hash_.emplace(handle.hash, &handle);
  handles_.splice(handles_.end(), made);
  ++misses_;
  return begin_use(handle, stream);
}

StockedHandle* HandleStock::find(const HandleRequest& request, int device, std::uint64_t stream) noexcept {
  StockedHandle* idle = nullptr;
  for (auto [entry, end] = by_hash_.equal_range(request.hash()); entry != end; ++entry) {
    StockedHandle& candidate = *entry->second;
    if (candidate.device != device || !request.accepts(*candidate.handle)) continue;
    // The stream itself orders this use after the earlier ones.
    if (candidate.stream == stream && !candidate.leased.load(std::memory_order_acquire)) return &candidate;
    if (candidate.uses == 0) idle = &candidate;
  }
  return idle;
}

void HandleStock::reserve_use() {
  if (spare_uses_ == nullptr) spare_uses_ = new HandleUse;
}

HandleUse& HandleStock::begin_use(StockedHandle& handle, std::uint64_t stream) noexcept {
  ++handle.uses;
  handle.stream = stream;
  handle.leased.store(true, std::memory_order_relaxed);
  HandleUse& use = *std::exchange(spare_uses_, spare_uses_->next_spare);
  use.begin(handle);
  return use;
}

void HandleStock::free_spare_uses() noexcept {
  while (spare_uses_ != nullptr) delete std::exchange(spare_uses_, spare_uses_->next_spare);
}

void HandleStock::finish(HandleUse& use) noexcept {
  StockedHandle& handle = use.stocked();
  std::unique_lock lock{mutex_};
  use.next_spare = std::exchange(spare_uses_, &use);
  if (--handle.uses > 0) return;
  handle.idle_since = ++clock_;
  ++idle_;
  idle_bytes_ += handle.bytes;
  // An oversized handle must not push the others out on its way. After a fault, nothing is known to have
  // ended.
  if (closed_ || handle.bytes > max_idle_bytes_ || runtime_.faulted()) {
    condemn(std::ranges::find_if(handles_, [&](const StockedHandle& other) { return &other == &handle; }));
  }
  // Searching is far cheaper than making the handle that led here, and spares each lease the upkeep of an
  // order.
  const auto age = [](const StockedHandle& other) { return std::pair{other.uses > 0, other.idle_since}; };
  while (over_bounds()) condemn(std::ranges::min_element(handles_, {}, age));
  post_sweep(lock);
}

bool HandleStock::over_bounds() const noexcept { return idle_ > max_idle_ || idle_bytes_ > max_idle_bytes_; }

void HandleStock::condemn(Handles::iterator handle) noexcept {
  const auto [first, last] = by_hash_.equal_range(handle->hash);
  by_hash_.erase(std::find_if(first, last, [&](const auto& entry) { return entry.second == &*handle; }));
  --idle_;
  idle_bytes_ -= handle->bytes;
  condemned_.splice(condemned_.end(), handles_, handle);
}

void HandleStock::condemn_idle() noexcept {
  for (auto next = handles_.begin(); next != handles_.end();) {
    if (const auto handle = next++; handle->uses == 0) condemn(handle);
  }
}

void HandleStock::post_sweep(std::unique_lock<std::mutex>& lock) noexcept {
  if (condemned_.empty() || sweeper_) return;
  // The copy is for this call, which the sweep may outrun.
  const std::shared_ptr<HandleStock> self = sweeper_ = shared_from_this();
  lock.unlock();
  runtime_.defer(*this);
}

void HandleStock::run() noexcept {
  if (!cuda_allowed()) return;
  std::shared_ptr<HandleStock> self;
  Handles destroyed;
  const std::scoped_lock lock{mutex_};
  self.swap(sweeper_);
  destroyed.swap(condemned_);
}

void HandleStock::abandon() noexcept {
  std::unique_lock lock{mutex_};
  closed_ = true;
  condemn_idle();
  post_sweep(lock);
}

void HandleStock::trim() {
  Handles destroyed;
  const std::scoped_lock lock{mutex_};
  condemn_idle();
  destroyed.swap(condemned_);
  free_spare_uses();
}

void HandleStock::close() {
  {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
  }
  trim();
}

PoolStats HandleStock::stats() const {
  PoolStats stats{.name = name_};
  const std::scoped_lock lock{mutex_};
  stats.hits = hits_;
  stats.misses = misses_;
  stats.in_use = handles_.size() - idle_;
  stats.idle = idle_;
  stats.bytes_idle = idle_bytes_;
  for (const StockedHandle& handle : handles_) stats.bytes_in_use += handle.uses > 0 ? handle.bytes : 0;
  return stats;
}

}  // namespace sluice::detail
