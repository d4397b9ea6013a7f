#include "device/event_pool.hpp"

#include <algorithm>

#include <sluice/device/device_guard.hpp>

namespace sluice::detail {

EventPool::EventPool(int device, unsigned flags, Health& health)
    : device_{device}, flags_{flags}, health_{health} {
  idle_.reserve(max_idle);
}

cudaEvent_t EventPool::take() {
  if (const std::scoped_lock lock{mutex_}; !idle_.empty()) {
    cudaEvent_t event = idle_.back();
    idle_.pop_back();
    ++hits_;
    return event;
  }
  return create();
}

void EventPool::put(cudaEvent_t event) noexcept {
  if (!process_running()) return;
  if (const std::scoped_lock lock{mutex_}; idle_.size() < idle_.capacity()) return idle_.push_back(event);
  destroy(event);  // CUDA documents that this does not block.
}

cudaEvent_t EventPool::create() {
  const DeviceGuard guard{device_};
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags_), "cudaEventCreateWithFlags");
  const std::scoped_lock lock{mutex_};
  ++alive_;
  ++misses_;
  return event;
}

void EventPool::warm_up(std::size_t count) {
  std::unique_lock lock{mutex_};
  const std::size_t present = alive_;
  lock.unlock();
  for (std::size_t i = present; i < std::min(count, max_idle); ++i) put(create());
}

void EventPool::destroy(cudaEvent_t event) noexcept {
  health_.clean_up_on(device_, [event] { check(cudaEventDestroy(event), "cudaEventDestroy"); });
  const std::scoped_lock lock{mutex_};
  --alive_;
}

void EventPool::collect(std::vector<PoolStats>& stats) const {
  const std::scoped_lock lock{mutex_};
  stats.push_back({.name = "events",
                   .device = device_,
                   .hits = hits_,
                   .misses = misses_,
                   .in_use = alive_ - idle_.size(),
                   .idle = idle_.size()});
}

void EventPool::trim() {
  std::unique_lock lock{mutex_};
  while (!idle_.empty()) {
    cudaEvent_t event = idle_.back();
    idle_.pop_back();
    lock.unlock();
    destroy(event);
    lock.lock();
  }
}

void EventPool::close() {
  std::vector<cudaEvent_t> idle;
  {
    const std::scoped_lock lock{mutex_};
    idle.swap(idle_);
  }
  for (cudaEvent_t event : idle) destroy(event);
}

}  // namespace sluice::detail
