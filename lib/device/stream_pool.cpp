#include "device/stream_pool.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include <sluice/device/device_guard.hpp>

#include "core/this_thread.hpp"

namespace sluice::detail {
namespace {

bool open_if_unused(Stream& stream, Priority priority) noexcept {
  const auto fits = [&] { return stream.timeline.idle() && stream.priority() == priority; };
  return fits() && stream.claim.open_if_free(fits);
}

bool vacate_if_unused(Stream& stream) noexcept {
  if (!stream.claim.open_if_free([&] { return stream.timeline.idle(); })) return false;
  stream.claim.vacate();
  return true;
}

}  // namespace

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

StreamPool::StreamPool(int device, std::size_t cap, EventPool& events, Watcher& watcher, Health& health)
    : device_{device}, events_{events}, watcher_{watcher}, health_{health}, own_(cap) {}

Stream& StreamPool::acquire(Priority priority, Stream* favourite) {
  clock_.fetch_add(1, std::memory_order_relaxed);
  if (favourite != nullptr && &favourite->pool() == this && !favourite->foreign() &&
      open_if_unused(*favourite, priority)) {
    return *favourite;
  }
  for (const auto& stream : std::span{own_.data(), count_.load(std::memory_order_acquire)}) {
    if (open_if_unused(*stream, priority)) return *stream;
  }
  return make_or_share(priority);
}

Stream& StreamPool::make_or_share(Priority priority) {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  Stream* stream = find_vacancy();
  if (stream == nullptr) {
    stream = &least_recently_used(priority);
    const bool unfit = stream->priority() != priority && stream->timeline.idle();
    if (unfit) stream->claim.give_up(stream->timeline.end());
    if (!unfit || !destroy_if_unused(*stream)) {
      stream->claim.share();
      touch(*stream);
      return *stream;
    }
  }
  create_handle(*stream, priority);
  ++created_on_demand_;
  return *stream;
}

Stream* StreamPool::find_vacancy() {
  const std::size_t count = count_.load(std::memory_order_relaxed);
  for (const auto& stream : std::span{own_.data(), count}) {
    if (stream->claim.vacant()) return stream.get();
  }
  if (count == own_.size()) return nullptr;
  own_[count] = Ref{new Stream{*this, static_cast<unsigned>(count), false}};
  count_.store(count + 1, std::memory_order_release);
  return own_[count].get();
}

Stream& StreamPool::least_recently_used(Priority priority) const noexcept {
  const auto rank = [priority](const Stream& stream) {
    return std::tuple{stream.claim.open(), !stream.timeline.idle(), stream.priority() != priority,
                      stream.last_used.load(std::memory_order_relaxed)};
  };
  Stream* best = own_.front().get();
  auto best_rank = rank(*best);
  for (const auto& stream : own_) {
    if (const auto its_rank = rank(*stream); its_rank < best_rank) {
      best = stream.get();
      best_rank = its_rank;
    }
  }
  return *best;
}

void StreamPool::create_handle(Stream& stream, Priority priority) {
  const DeviceGuard guard{device_};
  int lowest = 0;
  int highest = 0;
  if (priority == Priority::high) {
    check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "cudaDeviceGetStreamPriorityRange");
  }
  cudaStream_t handle = nullptr;
  check(cudaStreamCreateWithPriority(&handle, cudaStreamNonBlocking, highest),
        "cudaStreamCreateWithPriority");
  stream.bind(handle, priority);
  stream.claim.occupy();
  ++created_;
}

Stream& StreamPool::acquire(cudaStream_t handle) {
  // A destroyed stream's handle value comes back for new streams; its id never does.
  unsigned long long id = 0;
  check(cudaStreamGetId(handle, &id), "cudaStreamGetId");
  const auto share = [](Stream& stream) -> Stream& {
    stream.claim.share();
    return stream;
  };
  const std::scoped_lock lock{mutex_};
  for (const auto& stream : std::span{own_.data(), count_.load(std::memory_order_relaxed)}) {
    if (stream->handle() == handle) return share(*stream);
  }
  for (const auto& stream : foreign_) {
    if (stream->handle() == handle && stream->cuda_id == id) return share(*stream);
  }
  auto spare = std::ranges::find_if(foreign_, [](const auto& stream) { return vacate_if_unused(*stream); });
  if (spare == foreign_.end()) {
    spare = foreign_.insert(spare, Ref{new Stream{*this, static_cast<unsigned>(foreign_.size()), true}});
  }
  Stream& stream = **spare;
  stream.bind(handle, Priority::normal);
  stream.cuda_id = id;
  stream.claim.occupy();
  return stream;
}

void StreamPool::warm_up(std::size_t count) {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  auto present = static_cast<std::size_t>(
      std::ranges::count_if(own_, [](const auto& stream) { return stream && !stream->claim.vacant(); }));
  for (; present < std::min(count, own_.size()); ++present) {
    Stream& stream = *find_vacancy();
    create_handle(stream, Priority::normal);
    stream.claim.close();
  }
}

void StreamPool::list(std::vector<Stream*>& streams) const {
  const std::scoped_lock lock{mutex_};
  for (const auto& stream : std::span{own_.data(), count_.load()}) streams.push_back(stream.get());
  for (const auto& stream : foreign_) streams.push_back(stream.get());
}

void StreamPool::collect(std::vector<PoolStats>& stats) const {
  const std::scoped_lock lock{mutex_};
  PoolStats ours{
      .name = "streams", .device = device_, .hits = clock_ - created_on_demand_, .misses = created_};
  for (const auto& stream : std::span{own_.data(), count_.load()}) {
    ours.hits += stream->claim.heirs();
    if (!stream->claim.vacant())
      ++(stream->claim.free() && stream->timeline.idle() ? ours.idle : ours.in_use);
  }
  stats.push_back(std::move(ours));
}

void StreamPool::trim() {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  for (const auto& stream : std::span{own_.data(), count_.load()}) {
    if (stream->timeline.idle()) stream->claim.give_up(stream->timeline.passed());
    destroy_if_unused(*stream);
  }
}

void StreamPool::close() {
  const DeferredReports reports;
  const std::scoped_lock lock{mutex_};
  // Leased ones too: a lease that outlives the runtime keeps only the object.
  for (const auto& stream : std::span{own_.data(), count_.load()}) {
    stream->claim.give_up(stream->timeline.end());
    if (!destroy_if_unused(*stream)) destroy_handle(*stream);
  }
}

bool StreamPool::destroy_if_unused(Stream& stream) noexcept {
  if (!vacate_if_unused(stream)) return false;
  destroy_handle(stream);
  return true;
}

void StreamPool::destroy_handle(Stream& stream) noexcept {
  cudaStream_t handle = stream.handle();
  if (handle == nullptr) return;
  stream.bind(nullptr, Priority::normal);
  health_.clean_up_on(device_, [handle] { check(cudaStreamDestroy(handle), "cudaStreamDestroy"); });
}

}  // namespace sluice::detail
